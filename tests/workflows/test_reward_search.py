import numpy as np
import pytest

import rltune
from rltune.store.runs import Run
from tests.support import EXAMPLES, events, own

SHORT = {
    "train.steps": 2048,
    "algorithm.learning_rate": 5e-3,
    "eval": {"episodes": 100, "test_episodes": 100},
    "search.fidelity": {"min": 2048, "max": 2048},
    "search.choose": ["decay"],
    "search.validation_seeds": 1,
}


def searched(mode, env="Pendulum-v1", **overrides):
    report = rltune.check(env=env, overrides={"search.mode": mode, **overrides})
    return {key.rpartition(".")[2] for key in report["config"]["search"]["space"]}, report["notes"]


def test_modes_pick_the_halves_of_the_space():
    hyperparameters, weights = searched("hyperparameters")[0], searched("reward")[0]
    assert searched(None) == (hyperparameters, [])
    assert weights == {"angle", "velocity", "torque"}
    assert searched("joint")[0] == hyperparameters | weights > weights
    given = {"search.space": {"algorithm.gamma": [0.9], "reward.scale": [1, 2]}}
    assert searched("joint", **given)[0] == {"gamma", "scale"}
    space, notes = searched("reward", **given)
    assert space == {"scale"}
    assert "leaves out algorithm.gamma" in notes[0]
    assert "cancels reward.scale" in notes[1]
    with pytest.raises(rltune.InputError, match="has only 'alive'"):
        searched("reward", "CartPole-v1")


def test_searching_weights_for_the_hand_weighted_return_gets_a_note():
    assert "hand-weighted" in searched("joint")[1][0]
    assert searched("joint", own("Terms"), score={"info": "took"})[1] == []


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_a_reward_search_finds_the_weights_that_serve_the_task_and_compiles_nothing_for_them():
    rltune.train(env=own("Terms"), steps=1)
    settings = {
        **SHORT,
        "score": {"info": "took"},
        "search.mode": "reward",
        "search.method": "random",
        "search.max_trials": 20,
    }
    result = rltune.tune(env=own("Terms"), budget=200_000, overrides=settings)
    assert (result.test.default, result.test.tuned, result.test.verdict) == (0, 1, "better")
    assert result.settings["reward.weights.gain"] > 2 * result.settings["reward.weights.cost"]
    assert result.programs_compiled == 0


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("penalty", "gambles"), [(0, True), (1, False)])
@pytest.mark.slow
def test_the_variance_penalty_prefers_the_steady_end_of_the_pareto_front(penalty, gambles):
    settings = {
        **SHORT,
        "eval": {"episodes": 400, "test_episodes": 400},
        "score": {"info": "paid"},
        "reward.weights.thrill": -30 if gambles else 30,
        "search.space": {"reward.weights.thrill": [30 if gambles else -30]},
        "search.variance_penalty": penalty,
    }
    result = rltune.tune(env=own("Gamble"), budget=60_000, overrides=settings)
    assert result.winner == 2
    assert (result.evaluation.std > 5) == gambles
    front = [(point.mean, point.std) for point in result.pareto]
    np.testing.assert_allclose(front, [(2, 6), (1, 0)], atol=0.8)


@pytest.mark.optimised
def test_the_seed_penalty_subtracts_the_spread_over_seeds():
    settings = {**SHORT, "search.seed_penalty": 3, "search.seeds": 2, "search.max_trials": 1}
    result = rltune.tune(env="CartPole-v1", budget=60_000, overrides=settings)
    rows = Run(result.run_dir).read_metrics()
    means = [row["score"] for row in rows if row["steps"] == 2048]
    assert len(means) == 2
    assert np.std(means) > 0
    fitness = events(result.run_dir, "tell")[0]["fitness"][0]
    assert fitness == pytest.approx(np.mean(means) - 3 * np.std(means))


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_each_terms_weighted_share_is_logged():
    weights = {"reward.weights": {"gain": 3, "cost": 0.5}}
    result = rltune.train(env=own("Terms"), steps=1, overrides=weights)
    [row] = Run(result.run_dir).read_metrics()
    assert row["terms"] == pytest.approx({"gain": 1.5, "cost": -0.5}, rel=0.1)
    assert row["shaped_return"] == pytest.approx(sum(row["terms"].values()), abs=1e-4)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_reward_that_works_against_the_task_gets_a_warning():
    def warned(weight):
        start = {"algorithm.learning_rate": 1e-4, "eval.every": 2048}
        settings = {**start, "reward.weights.alive": weight}
        result = rltune.train(init_from=good.run_id, steps=60_000, overrides=settings)
        return any("shaped return rose" in note for note in result.notes)

    good = rltune.train(env="CartPole-v1", steps=6000)
    assert warned(-1)
    assert not warned(2)


@pytest.mark.slow
def test_the_example_runs():
    result = rltune.tune(
        EXAMPLES / "thermostat.yaml", budget=150_000, overrides={"search.choose": []}
    )
    _, first, *later = (ask["settings"] for ask in events(result.run_dir, "ask"))
    assert {key.partition(".")[0] for key in first} == {"reward"}
    assert any({"reward.weights.energy", "algorithm.gamma"} < tried.keys() for tried in later)
    assert result.score > 8
