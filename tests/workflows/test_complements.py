"""What `tune` may choose for itself, and what it then tries."""

from dataclasses import replace

import pytest

import rltune
from rltune.config.search import CHOICES, BudgetSpec
from rltune.workflows.tune import complements
from tests.support import configured, task_of

RATE = "algorithm.learning_rate"
MINUTES = BudgetSpec.parse("2m")


def open_config(env="CartPole-v1", overrides=None):
    search = {"search.choose": list(CHOICES), "search.space": {RATE: [1e-4]}}
    return configured(env, search | (overrides or {}))


@pytest.mark.parametrize(
    ("overrides", "fixed"),
    [
        ({}, ""),
        ({RATE: 1e-4, "search.method": "random"}, ""),
        ({"algorithm.name": "ppo"}, "algorithm"),
        ({"network.encoder": "mlp"}, "memory"),
        ({"algorithm.n_epochs": 4}, "reuse"),
        ({"search.space": {RATE: [1e-4]}}, "algorithm updates reuse"),
        ({"search.space": {"algorithm.gamma": [0.9]}}, "algorithm updates reuse horizon"),
        ({"search.space": {"algorithm.ent_coef": [0.1]}}, "algorithm updates reuse noise"),
        ({"search.space": {"network.hidden": [[8]]}}, "algorithm memory"),
        ({"search.mode": "reward"}, "algorithm memory horizon noise updates reuse"),
        ({"search.choose": ["memory"]}, "algorithm horizon noise updates reuse decay"),
        ({"search.choose": []}, " ".join(CHOICES)),
    ],
    ids=str,
)
def test_what_the_user_names_is_fixed(overrides, fixed):
    report = rltune.check(env="Pendulum-v1", overrides=overrides)
    assert set(CHOICES) - set(report["config"]["search"]["choose"]) == set(fixed.split())


def test_algo_fixes_the_algorithm():
    report = rltune.check(env="Pendulum-v1", algo="ppo")
    assert set(CHOICES) - set(report["config"]["search"]["choose"]) == {"algorithm"}


@pytest.mark.parametrize(
    ("overrides", "eager"),
    [
        ({"search.budget": "1m", "search.choose": []}, False),
        ({"search.method": "dehb"}, True),
        ({"search.max_trials": 9}, True),
        ({"search.space": {RATE: [1e-4]}}, True),
        ({"search.space": {RATE: [1e-4]}, "search.eager": False}, False),
    ],
    ids=str,
)
def test_saying_how_to_search_asks_for_a_search(overrides, eager):
    assert (
        rltune.check(env="Pendulum-v1", overrides=overrides)["config"]["search"]["eager"] is eager
    )


@pytest.mark.parametrize(
    ("env", "given", "other"),
    [("CartPole-v1", "ppo", "dqn"), ("Pendulum-v1", "ppo", "sac"), ("Pendulum-v1", "sac", "ppo")],
)
def test_the_other_algorithm_suits_the_actions_and_keeps_only_the_discount(env, given, other):
    config = open_config(env, {"algorithm.name": given, "algorithm.gamma": 0.9, RATE: 0.123})
    values = complements.other_algorithm(config, task_of(config), MINUTES).values
    algorithm = complements.with_values(config, values).algorithm
    assert (algorithm.name, algorithm.gamma) == (other, 0.9)
    assert algorithm.learning_rate != 0.123


def test_a_dear_simulator_gets_more_updates_and_a_warm_up_that_fits():
    config = open_config("Pendulum-v1")
    task = replace(task_of(config), backend="python", step_seconds=0.05)
    cheap, dear = (
        complements.with_values(config, complements.other_algorithm(config, x, MINUTES).values)
        for x in (task_of(config), task)
    )
    assert dear.algorithm.gradient_steps >= 2 * cheap.algorithm.gradient_steps
    assert dear.algorithm.warm_up <= 0.1 * 120 / 0.05 < cheap.algorithm.warm_up


def test_a_step_budget_too_small_for_a_warm_up_gets_no_replay_learner():
    config = open_config()
    assert complements.other_algorithm(config, task_of(config), BudgetSpec.parse(3000)) is None


def test_changes_in_kind_are_made_only_where_they_change_something():
    def tried(overrides):
        config = open_config(overrides=overrides)
        found = complements.in_kind(config, 500, order=("horizon", "memory"))
        return {key: value for each in found for key, value in each.values.items()}

    assert (tried({})["algorithm.gamma"], tried({})["network.encoder"]) == (0.999, "lstm")
    assert tried({"algorithm.gamma": 0.999, "network.encoder": "lstm"}) == {}
    assert "network.encoder" not in tried({"algorithm.name": "dqn"})


@pytest.mark.parametrize(
    ("env", "episode", "overrides", "tried"),
    [
        ("Pendulum-v1", 200, {}, True),
        ("Pendulum-v1", 200, {"algorithm.name": "sac"}, True),
        ("Pendulum-v1", 50, {}, False),
        ("Pendulum-v1", 200, {"search.choose": ["horizon"]}, False),
        ("Pendulum-v1", 200, {"network.encoder": "lstm"}, False),
        ("CartPole-v1", 500, {}, False),
    ],
    ids=str,
)
def test_linear_policies_are_tried_on_long_episodes_of_continuous_control(
    env, episode, overrides, tried
):
    config = open_config(env, overrides)
    found = complements.undiscounted(config, task_of(config), episode)
    assert bool(found) is tried
    if found:
        linear = complements.with_values(config, found.values)
        assert (linear.algorithm.name, linear.network.hidden) == ("ars", ())
        assert "algorithm.delta_std" in linear.search.space


def test_nothing_is_tried_that_is_not_open():
    config = open_config(overrides={"search.choose": ["decay"]})
    task = task_of(config)
    assert complements.other_algorithm(config, task, MINUTES) is None
    assert not list(complements.in_kind(config, 500, order=("horizon", "noise", "memory")))
    assert not list(complements.variations(config))


@pytest.mark.parametrize("name", ["ppo", "sac", "td3"])
def test_each_variation_changes_one_setting_to_a_valid_value(name):
    config = open_config("Pendulum-v1", {"algorithm.name": name})
    found = [each.values for each in complements.variations(config)]
    assert found
    for values in found:
        assert len(values) == 1
        assert config.with_values(values).values(values) == values != config.values(values)
