"""The default method, on functions whose best point is known."""

from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.config.search import Dimension, SearchSettings
from rltune.search.model import beliefs
from rltune.search.sampler import Sampler
from rltune.search.space import Space
from rltune.search.study import Evidence, Fitness, Study
from tests.search.test_methods import CUBE
from tests.search.test_model import source

WEIGHTS = [f"reward.weights.{name}" for name in "xyz"]
OTHERS = [f"algorithm.{name}" for name in ("learning_rate", "gamma", "clip_range", "vf_coef")]
JOINT = Space(
    dict.fromkeys(WEIGHTS, Dimension(low=0, high=10))
    | dict.fromkeys(OTHERS, Dimension(low=0, high=1)),
    dict.fromkeys(WEIGHTS, 1.0) | dict.fromkeys(OTHERS, 0.5),
)


def searched(score, budget, seed=0, space=CUBE, rungs=(3,), sources=(), noise=0.0, **settings):
    """The sampler after so many whole trainings. A score of None is a failure."""
    sampler = Sampler(SearchSettings(**settings), space, Study(rungs), seed, sources=sources)
    rng, left = np.random.default_rng([seed, 1]), budget * rungs[-1]
    while left > 0 and (request := sampler.ask()):
        cost = rungs[request.rung] - (0 if request.paused_at is None else rungs[request.paused_at])
        left, value = left - cost, score(space.defaults | request.trial.values)
        fitness = None if value is None else Fitness(rng.normal(value, noise))
        sampler.tell(request.number, fitness, Evidence(cost, left=max(left, 0)))
    return sampler


def winner(sampler):
    best = sampler.method.rank(sampler.study.leaders(sampler.method.contenders))[0]
    return sampler.method.space.defaults | best.values


def mean_score(score, budget, seeds=24, **options):
    return fmean(score(winner(searched(score, budget, seed, **options))) for seed in range(seeds))


def cone(values):
    return -np.hypot(values["a"] - 0.8, values["b"] - 0.3)


def test_it_is_the_default_and_beats_random_search_under_noise():
    assert SearchSettings().method == "bayes"
    at_random = mean_score(cone, 30, 100, noise=0.05, method="random")
    assert mean_score(cone, 30, noise=0.05) > 0.7 * at_random


def test_a_like_task_helps_and_a_misleading_one_is_overruled():
    like = source([0.8, 0.3])
    reversed_ = like._replace(scores=[-score for score in like.scores])
    assert mean_score(cone, 4, sources=[source([0.1, 0.9]), like]) > 0.7 * mean_score(cone, 4)
    at_random = mean_score(cone, 30, 100, method="random")
    assert mean_score(cone, 30, sources=[reversed_]) > 0.6 * at_random


def test_it_finds_the_best_choice_and_the_setting_that_only_that_has():
    dimensions = {
        "kind": Dimension(choices=["a", "b", "c"]),
        "x": Dimension(low=0, high=1, when={"kind": "b"}),
        "y": Dimension(low=0, high=1, when={"kind": "c"}),
    }
    space = Space(dimensions, {"kind": "a", "x": 0.0, "y": 0.0})
    sampler = searched(lambda v: (v["kind"] == "b") * (1 - abs(v["x"] - 0.7)), 25, space=space)
    assert winner(sampler) == {"kind": "b", "x": pytest.approx(0.7, abs=0.05), "y": 0}
    for trial in list(sampler.study.trials.values())[1:]:
        assert set(trial.values) == {"kind", *{"b": "x", "c": "y"}[trial.values["kind"]]}


@pytest.mark.parametrize(("budget", "repeated"), [(20, 0), (48, 12)])
def test_a_long_search_spends_its_last_quarter_on_its_leaders_seeds(budget, repeated):
    study = searched(cone, budget, noise=0.1).study
    repeats = [trial for trial in study.trials.values() if trial.repeats]
    assert repeats == list(study.trials.values())[budget - repeated :]
    assert all(trial.values == study.trials[trial.repeats].values for trial in repeats)
    assert not set(repeats) & set(study.leaders())


def test_one_lucky_run_does_not_win():
    runs = iter(range(100))
    sampler = searched(lambda x: 9 if next(runs) == 0 else cone(x), 48, noise=0.02)
    assert sampler.study.leaders(1) == [sampler.study.default]
    assert cone(winner(sampler)) > -0.1


@pytest.mark.parametrize("given", [{"a": -3.0}, {"elsewhere": 1}], ids=str)
def test_a_config_outside_the_space_keeps_the_lead_that_it_earned(given):
    def score(values):
        return 500 if given.items() <= values.items() else cone(values)

    assert given.items() <= winner(searched(score, 20, initial=[given])).items()


def test_weights_alone_leave_a_base_that_is_outside_the_space_as_it_is():
    space = Space(JOINT.dimensions, JOINT.defaults | {OTHERS[0]: 7.0})
    study = searched(lambda x: x[WEIGHTS[0]], 20, space=space).study
    assert {key for number in range(1, 12) for key in study.trials[number].values} == set(WEIGHTS)


def test_the_better_third_of_short_trials_goes_on():
    study = searched(cone, 12, rungs=(1, 3)).study
    went_on, stayed = (
        [cone(x.values) for x in study.trials.values() if 0 in x.curve and x.rung == rung]
        for rung in (1, 0)
    )
    assert len(stayed) > len(went_on) > 3
    assert fmean(went_on) > fmean(stayed)


@pytest.mark.parametrize("score", [1.0, None], ids=["constant", "failing"])
def test_without_a_signal_it_is_a_random_search(score):
    study = searched(lambda _: score, 60).study
    points = np.array([list(trial.values.values()) for trial in list(study.trials.values())[1:]])
    assert len(np.unique(points, axis=0)) == 59
    np.testing.assert_allclose(points.mean(0), 0.5, atol=0.15)


def test_it_learns_to_keep_away_from_failures():
    study = searched(lambda x: None if x["c"] > 0.5 else cone(x), 36).study
    assert sum(trial.state == "failed" for trial in list(study.trials.values())[16:]) <= 4


def test_trials_under_way_spread_the_next_ones():
    sampler = searched(cone, 12, max_trials=30)
    sampler.method._left = 100
    asked = np.array([list(sampler.ask().trial.values.values()) for _ in range(8)])
    gaps = np.linalg.norm(asked[:, None] - asked, axis=2) + np.eye(8)
    assert gaps.min() > 0.05


def test_the_model_stays_small_and_keeps_the_best(monkeypatch):
    sizes, fit = [], beliefs.Mixture
    monkeypatch.setattr(beliefs, "Mixture", lambda *x: sizes.append(len(x[1].scores)) or fit(*x))
    study = searched(cone, 3000, method="random").study
    resumed = Sampler(SearchSettings(max_trials=6000), CUBE, study, 0)
    assert cone(winner(resumed)) > -0.03
    assert resumed.ask()
    assert 0 < max(sizes) <= 80


def test_a_joint_search_moves_the_weights_first():
    sampler = searched(lambda x: -abs(x[WEIGHTS[0]] - 0.3) + x[OTHERS[0]], 30, space=JOINT)
    tried = [JOINT.defaults | trial.values for trial in sampler.study.trials.values()]
    moved = [sum(values[key] != 0.5 for key in OTHERS) for values in tried]
    assert not any(moved[:18])
    assert 1 <= moved[18] <= 2


@pytest.mark.parametrize("half", [WEIGHTS, OTHERS], ids=["weights", "hyperparameters"])
def test_a_joint_search_gains_most_of_what_the_half_that_matters_does_alone(half):
    def score(values):
        first, second = (values[key] / JOINT.defaults[key] for key in half[:2])
        return -abs(first - 0.3) - abs(second - 1.6)

    alone = Space({key: JOINT.dimensions[key] for key in half}, JOINT.defaults)
    joint, own = (mean_score(score, 36, space=x, noise=0.05) for x in (JOINT, alone))
    assert joint - score(JOINT.defaults) > 0.75 * (own - score(JOINT.defaults))


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([(9,), (3, 9), (1, 3, 9)]))
def test_in_any_order_no_trial_runs_twice_at_once_or_after_failing(seed, window, rungs):
    rng, sampler = np.random.default_rng(seed), Sampler(SearchSettings(), CUBE, Study(rungs), 0)
    pending, failed = sampler.study.pending, set()
    for left in range(12, 0, -1):
        while len(pending) < window:
            assert sampler.ask().trial not in failed
        assert len({request.trial for request in pending.values()}) == window
        request, fails = pending[rng.choice(list(pending))], rng.random() < 0.3
        failed |= {request.trial} if fails else set()
        sampler.tell(
            request.number, None if fails else Fitness(rng.random()), Evidence(1, left=left)
        )
    assert not failed & set(sampler.study.leaders())
