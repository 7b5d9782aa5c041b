"""Spaces over `algorithm.name` and `network.encoder`."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rltune
from rltune.config.experiment import parse_config
from rltune.dialects.loading import load_config
from rltune.runner.feasibility import require_feasible
from rltune.workflows.tune.candidates import build_space
from tests.support import configured, task_of

NAME, ENCODER = "algorithm.name", "network.encoder"
SPACE = {
    NAME: ["ppo", "dqn", "pqn"],
    ENCODER: ["mlp", "lstm"],
    "algorithm.learning_rate": {"low": 1e-4, "high": 1e-2, "log": True},
    "algorithm.n_epochs": {"low": 1, "high": 4},
    "algorithm.target_update_interval": {"low": 50, "high": 500, "when": {NAME: "dqn"}},
    "network.lstm_hidden_size": [16, 32],
}


def resolved(space, **settings):
    checked = rltune.check(env="CartPole-v1", overrides={"search.space": space, **settings})
    return parse_config(checked["config"])


def test_a_dimension_is_searched_for_the_kinds_that_have_it():
    conditions = {key: x.when for key, x in resolved(SPACE).search.space.items()}
    assert conditions[ENCODER] == {NAME: ["ppo"]}
    assert conditions["algorithm.n_epochs"] == {NAME: ["ppo", "pqn"]}
    assert conditions["network.lstm_hidden_size"][ENCODER] == ["lstm"]
    assert conditions["algorithm.learning_rate"] == conditions[NAME] == {}


@pytest.mark.parametrize("given_algorithm", ["ppo", "dqn"])
def test_every_point_can_train_also_on_top_of_another(given_algorithm):
    config = resolved(SPACE, **{NAME: given_algorithm})
    space, task = build_space(config), task_of(config)
    points = st.lists(st.floats(0, 1), min_size=len(space), max_size=len(space))

    @given(points, points)
    def check(first, second):
        values = space.over(space.decode(first), space.decode(second))
        assert values == space.decode(second)
        require_feasible(trial := config.with_values(values), task)
        assert trial.values(values) == values

    check()


def test_another_algorithm_keeps_the_settings_that_mean_the_same_to_it():
    own = {"gamma": 0.9, "n_steps": 512, "clip_range": 0.3}
    config = configured("CartPole-v1", {"algorithm": own, "network.hidden": [32]})
    pqn, dqn = (config.with_values({NAME: name}) for name in ("pqn", "dqn"))
    assert (pqn.algorithm.gamma, pqn.algorithm.n_steps, pqn.algorithm.gae_lambda) == (0.9, 512, 0.8)
    assert (dqn.algorithm.gamma, dqn.algorithm.n_steps, dqn.network.activation) == (0.9, 1, "relu")
    lstm = config.with_values({ENCODER: "lstm"}).network
    assert (lstm.hidden, lstm.shared, lstm.head_hidden) == ((32,), True, (64,))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search.space": {NAME: ["ppo", "sac"]}}, "sac cannot handle discrete actions"),
        ({"search.space": {NAME: ["ppo", "dqm"]}}, "Did you mean dqn"),
        ({"search.space": {NAME: ["ppo", 3]}}, "algorithm.name: 3 is not a name"),
        ({"search.space": {NAME: {"low": 0, "high": 1}}}, "a name has no range"),
        ({"search.space": {NAME: ["ppo", "dqn"], "algorithm.ta": [1]}}, "algorithm.ta: unknown"),
        ({"search.space": {NAME: ["ppo", "dqn"]}, "search.goal": "time"}, "method: bayes"),
        (
            {
                "search.space": {NAME: ["ppo", "dqn"]},
                "train.changes": [{"at": 9, "set": {"algorithm.clip_range": 0.1}}],
            },
            "train.changes.0.set.algorithm.clip_range: unknown",
        ),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_kind_is_refused_before_a_run_exists(settings, message, runs):
    with pytest.raises(rltune.InputError, match=message):
        rltune.tune(env="CartPole-v1", overrides=settings)
    assert not runs.exists()


def test_a_file_that_could_not_hold_the_winner_is_refused_at_once():
    Path("mine.yaml").write_text("env: {id: CartPole-v1}\nalgorithm: {clip_range: 0.3}\n")
    with pytest.raises(rltune.InputError, match=r"do not go with algorithm\.name: dqn"):
        rltune.tune("mine.yaml", write=True, overrides={"search.space": {NAME: ["ppo", "dqn"]}})


def test_a_plug_in_among_the_choices_is_found_beside_the_config():
    Path("project").mkdir()
    Path("project/own.py").touch()
    text = "env: {id: CartPole-v1}\nsearch: {space: {network.encoder: [mlp, './own.py:Own']}}"
    Path("project/mine.yaml").write_text(text)
    choices = load_config("project/mine.yaml", {})[0].search.space[ENCODER].choices
    assert choices == ["mlp", f"{Path('project/own.py').resolve()}:Own"]
