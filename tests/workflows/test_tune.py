from collections import Counter

import pytest

import rltune
from rltune.dialects.loading import load_config
from rltune.plugins import load_module
from rltune.search.methods.random import RandomSearch
from rltune.store.runs import Run
from rltune.workflows.tune.confirming import Confirming
from rltune.workflows.tune.search_loop import SearchLoop
from tests.clock import simulate_time
from tests.support import EXAMPLES, events, own, stopped_at

pytestmark = pytest.mark.optimised

RATE = "algorithm.learning_rate"
PLAIN = {"search.choose": ["decay"]}  # any other choice compiles further programs
SMALL = {
    "train.steps": 9216,
    "eval.every": 3072,
    "eval.test_episodes": 16,
    "search.fidelity.min": 1024,
    **PLAIN,
    "search.space": {RATE: {"low": 1e-4, "high": 1e-2, "log": True}},
}


# The default levels off at once, and these rates learn nothing.
HOPELESS = {"search.space": {RATE: {"low": 1e-9, "high": 1e-8}}, "env.max_episode_steps": 50}


def tuned(overrides=None, budget=400_000, env="CartPole-v1", **options):
    return rltune.tune(env=env, budget=budget, overrides={**SMALL, **(overrides or {})}, **options)


def comparable(result):
    return result.score, result.settings, result.test, result.trials, result.env_steps


def seeds_tested(result):
    return {fit["seed"] for fit in events(result.run_dir, "fit") if "-test" in fit["learner"]}


def test_a_poor_default_is_beaten_within_budget_on_seeds_that_the_search_never_saw():
    result = tuned({RATE: 0})
    assert result.test.verdict == "better"
    assert 0 < result.test.interval[0] < result.test.tuned - result.test.default
    assert 6 <= result.test.seeds == len(result.test.tuned_scores)
    assert (result.test.trial, result.test.settings) == (result.winner, result.settings)
    assert result.agent.score == result.score > 5 * result.anchor.score
    assert 0.99 * 400_000 < result.env_steps <= 400_000
    assert load_config(result.config, {})[0].algorithm.learning_rate == result.settings[RATE]

    seeds, steps, lengths = {}, Counter(), {}
    for fit in events(result.run_dir, "fit"):
        stage = fit["learner"].split("-")[2]
        seeds.setdefault(stage, set()).add(fit["seed"])
        steps[stage] += fit["progress"]["steps"]
        lengths[fit["learner"]] = fit["progress"]["steps"]
    assert sum(lengths.values()) == result.env_steps
    assert {x for name, x in lengths.items() if "-test-" in name} == {result.test.steps}
    assert sum(map(len, seeds.values())) == len(set.union(*seeds.values()))
    assert 0 < steps["validation"] + steps["test"] <= 0.35 * 400_000
    assert events(result.run_dir, "ask")[0]["settings"] == {}
    assert len(Run(result.run_dir).learners()) < result.trials / 2
    assert rltune.train(result.config, steps=9216).score > 2 * result.test.default


@pytest.mark.slow
def test_a_step_budget_gives_one_result_on_any_workers_and_compiles_nothing_new():
    first, second = (tuned({"search.seeds": 2}, workers=workers) for workers in (2, 1))
    assert comparable(first) == comparable(second)
    assert second.programs_compiled == 0
    assert {"trial-2-seed-0", "trial-2-seed-1"} < {
        e["learner"] for e in events(first.run_dir, "fit")
    }


@pytest.mark.slow
def test_a_promoted_trial_goes_on_along_its_schedule():
    result = tuned({RATE: {"start": 1e-3, "end": 0}, "search.fidelity.max": 9216})
    asked = events(result.run_dir, "ask")
    trial = Counter(ask["trial"] for ask in asked).most_common(1)[0][0]
    start = next(ask["settings"][RATE] for ask in asked if ask["trial"] == trial)
    rows = [
        r for r in Run(result.run_dir).read_metrics() if r["learner"] == f"trial-{trial}-seed-0"
    ]
    assert [row["steps"] for row in rows[:4]] == [1024, 3072, 6144, 9216]
    for row in rows[:4]:
        assert row["learning_rate"] == pytest.approx(
            start * (1 - (row["steps"] - 1024) / 9216), 1e-4
        )
    assert (
        sum(tell["steps"] for tell in events(result.run_dir, "tell") if tell["trial"] == trial)
        == 9216
    )


@pytest.mark.slow
def test_the_default_is_never_tested_against_itself_and_trains_on_those_steps_instead():
    result = tuned(HOPELESS)
    assert (result.winner, result.settings, result.agent) == (1, {}, result.anchor)
    assert (result.test.verdict, result.test.seeds) == ("unconfirmed", 0)
    assert "No finalist beat the default" in result.notes[0]
    assert not [fit for fit in events(result.run_dir, "fit") if "-test-" in fit["learner"]]
    assert 0.99 * 400_000 < result.env_steps <= 400_000


@pytest.mark.slow
def test_a_winner_that_tests_worse_is_not_returned(monkeypatch):
    monkeypatch.setattr(Confirming, "_validate", lambda self, rivals, *_: rivals[0])  # by bad luck
    settings = {"env.max_episode_steps": 120, "search.finalists": 1, "search.validation_seeds": 1}
    result = tuned(HOPELESS | settings, budget=500_000)
    assert (result.test.verdict, result.settings) == ("worse", {})
    assert (result.winner, result.agent) == (1, result.anchor)
    assert load_config(result.config, {})[0].algorithm.learning_rate == 1e-3


@pytest.mark.slow
def test_equal_scores_name_no_winner():
    result = tuned({"env.max_episode_steps": 3})
    assert (result.winner, result.settings, result.score) == (None, {}, 3)
    assert "no signal" in result.notes[0]


@pytest.mark.slow
def test_a_diverged_trial_fails_alone():
    result = tuned({RATE: 0, "search.space": {RATE: [1e38, 2e-3, 4e-3]}})
    failed = [tell for tell in events(result.run_dir, "tell") if tell["error"]]
    assert result.failed_trials == len(failed) > 0
    assert all("diverged" in tell["error"] and tell["fitness"] is None for tell in failed)
    assert result.settings.get(RATE) != 1e38
    assert result.test.verdict != "unconfirmed"


def test_a_search_in_which_everything_fails_ends_early():
    with pytest.raises(rltune.RunError, match="first 8 trials all failed"):
        tuned({RATE: 1e38, "search.space": {RATE: {"low": 1e37, "high": 1e38}}})


def test_a_small_budget_still_returns_an_agent_and_says_unconfirmed():
    result = rltune.tune(env="CartPole-v1", budget=3000)
    assert (result.test.verdict, result.test.seeds) == ("unconfirmed", 0)
    assert [scout.parent for scout in result.scouts] == [None, 1]  # one line has all the steps
    assert 0.95 * 3000 < result.env_steps <= 3000
    assert result.score > 8


@pytest.mark.slow
def test_a_finished_search_is_extended_with_new_trials_and_new_test_seeds():
    first = tuned({RATE: 0})
    with pytest.raises(rltune.InputError, match="new total"):
        rltune.resume(budget=300_000)
    second = rltune.resume(budget=900_000)
    assert (first.test.look, second.test.look) == (1, 2)
    assert first.test.confidence < second.test.confidence
    assert second.trials > first.trials
    assert first.env_steps < second.env_steps <= 900_000
    fits = [(x["learner"], x["until"], x["test_seed"]) for x in events(first.run_dir, "fit")]
    assert len(fits) == len(set(fits))
    assert len(seeds_tested(second)) == first.test.seeds + second.test.seeds
    assert rltune.resume(budget=910_000).test == second.test  # too little more to confirm anew


@pytest.mark.slow
def test_another_search_is_no_second_chance_on_the_same_test_seeds():
    settings = {RATE: 0, "search.fidelity.max": 4096, "eval.every": 1024, "search.finalists": 1}
    first, second = (
        seeds_tested(tuned(settings | {"search.max_trials": n}, 180_000)) for n in (3, 4)
    )
    assert len(first) == len(second) >= 6
    assert not first & second


@pytest.mark.slow
def test_a_stateless_method_resumes_from_the_journal_without_being_asked_again(monkeypatch):
    settings = {"search.method": "random", "search.max_trials": 6, "search.window": 2}
    expected = tuned(settings, 150_000)
    with stopped_at(3, SearchLoop, "_tell"):  # with four trials asked for
        tuned(settings, 150_000)
    asks, ask = [], RandomSearch.ask
    monkeypatch.setattr(RandomSearch, "ask", lambda *args: asks.append(args) or ask(*args))
    assert comparable(rltune.resume()) == comparable(expected)
    assert len(asks) == 2


@pytest.mark.slow
def test_a_plugin_method_searches_a_conditional_space():
    space = {
        "algorithm.normalize_rewards": [True, False],
        "algorithm.vf_coef": {
            "low": 0.1,
            "high": 1,
            "when": {"algorithm.normalize_rewards": False},
        },
    }
    method = {"search.method": f"{EXAMPLES}/plugins.py:HillClimb", "search.step": 0.4}
    result = tuned({**method, "search.space": space, "search.max_trials": 9})
    tried = [ask["settings"] for ask in events(result.run_dir, "ask")[1:] if ask["settings"]]
    assert result.trials == 9
    assert {len(settings) for settings in tried} == {1, 2}
    assert all(("algorithm.vf_coef" in s) != s["algorithm.normalize_rewards"] for s in tried)


@pytest.mark.optimised(wanted=False)
@pytest.mark.slow
def test_simulators_never_outnumber_max_instances(tmp_path):
    (seats := tmp_path / "seats").mkdir()
    settings = {"env.max_instances": 16, "env.kwargs": {"folder": str(seats), "seats": 16}}
    result = tuned(settings, budget=40_000, env=own("Licensed"), workers=2)
    assert (result.score, result.backend) == (1, "python")
    assert list(seats.iterdir()) == []


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"search.space": {"algorithm.gama": [0.9]}}, "algorithm.gama.*Did you mean gamma"),
        ({"search.space": {"algorithm.gamma": {"low": 0.5, "high": 2}}}, "algorithm.gamma: 2"),
        ({"search.space": {"reward.weights.aliv": [1]}}, "no such term.*alive"),
        ({"search.space": {"train.steps": [1, 2]}}, "train.steps: cannot be searched"),
        ({"search.space": {RATE: {"choices": [1], "when": {"a.b": 1}}}}, "'a.b' is not a setting"),
        ({"search.initial": [{RATE: -1}]}, "search.initial.0: algorithm.learning_rate: -1"),
        ({"search.method": "dheb"}, "Did you mean dehb"),
        ({"env.n_envs": 65_536, "algorithm.n_steps": 65_536}, "env.n_envs: .*GB"),
        ({"env.n_envs": 8, "env.max_instances": 4}, "env.n_envs: 8 is more than"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_search_is_refused_before_anything_is_created(overrides, message, runs):
    with pytest.raises(rltune.InputError, match=message):
        tuned(overrides)
    assert not runs.exists()


@pytest.mark.slow
def test_a_time_budget_is_planned_and_confirmed(monkeypatch):
    simulate_time(monkeypatch, step_seconds=4e-5)
    result = tuned({RATE: 0}, budget="20s", workers=1)
    assert (result.test.verdict, result.test.seeds >= 6) == ("better", True)
    assert result.trials > 5
    assert 19 < result.seconds.total <= 20


@pytest.mark.optimised(wanted=False)
@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_a_slow_simulator_searches_less_and_still_returns_an_agent(monkeypatch):
    clock = simulate_time(monkeypatch, step_seconds=0)
    monkeypatch.setattr(load_module(own("Slow"), "env.id"), "time", clock)
    result = rltune.tune(env=own("Slow"), algo="ppo", budget="25s", workers=1, overrides=PLAIN)
    assert (result.test.verdict, result.trials, result.score) == ("unconfirmed", 1, 1)
    assert 0.95 * 25 <= result.seconds.total <= 1.05 * 25


@pytest.mark.optimised(wanted=False)
@pytest.mark.slow
def test_box2d():
    result = tuned({"env.backend": "python", "eval.episodes": 4}, 60_000, "LunarLander-v3")
    assert result.trials > 1
    assert result.evaluation.mean_length > 40


@pytest.mark.slow
def test_a_method_that_is_retraced_in_the_test_stage_still_knows_the_default(runs):
    with stopped_at(1, Confirming, "_validate"):
        tuned(HOPELESS | {"search.method": "optuna"})
    result = rltune.resume()
    assert "No finalist beat the default" in result.notes[0]
    assert not seeds_tested(result)
