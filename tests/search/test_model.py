"""The search's model: its mathematics, its coordinates, and what it takes from other tasks."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.gaussian_process.kernels import Matern

from rltune.config.search import Dimension
from rltune.search.model import mixture
from rltune.search.model.axes import Axes
from rltune.search.model.beliefs import merit
from rltune.search.model.mixture import NOISES, Mixture, Processes, Runs, normal_scores
from rltune.search.model.prior import Prior, Source
from rltune.search.space import Space
from rltune.search.study import Evidence, Fitness, Study
from tests.search.test_methods import CUBE

WEIGHT = "reward.weights.speed"


def test_normal_scores_are_quantiles_of_ranks_and_ties_share_one():
    expected = stats.norm.ppf([7 / 8, 1 / 8, 1 / 2, 1 / 2])
    np.testing.assert_allclose(normal_scores([1e30, -math.inf, 3, 3]), expected, atol=1e-12)


def fitted(features, scores, rungs=None):
    size, scales = len(features), np.array([[0.3, 1.5]])
    blank = np.zeros((1, 0)), np.zeros((1, 0, 0))
    processes = Processes(scales, np.zeros(1, int), np.ones(1), *blank, np.ones(1))
    rungs = np.zeros(size, int) if rungs is None else np.array(rungs)
    model = Mixture(processes, Runs(features, rungs, np.arange(size), scores), np.zeros((size, 0)))
    return model, lambda points: model.predict(points, np.zeros((len(points), 0)))


def test_weights_and_predictions_are_those_of_the_textbook(monkeypatch):
    monkeypatch.setattr(mixture, "_DRAWS", 100_000)
    rng, kernel = np.random.default_rng(0), Matern([0.3, 1.5], nu=2.5)
    seen, new = rng.random((12, 2)), rng.random((5, 2))
    scores = np.sin(5 * seen[:, 0]) + rng.normal(0, 0.5, 12)
    covariances = [0.9 * kernel(seen) + 1 + (0.1 + noise) * np.eye(12) for noise in NOISES]
    weights = np.array([stats.multivariate_normal(cov=x).pdf(scores) for x in covariances])
    weights /= weights.sum()
    cross = 0.9 * kernel(new, seen)
    means = np.array([cross @ np.linalg.solve(x, scores) for x in covariances])
    doubts = np.array([1 - np.diag(cross @ np.linalg.solve(x, cross.T)) for x in covariances])
    model, predict = fitted(seen, scores)
    mean, deviation = predict(new)
    np.testing.assert_allclose(model.weights[0], weights, 1e-6)
    np.testing.assert_allclose(mean, weights @ means, atol=1e-4)
    np.testing.assert_allclose(deviation**2, weights @ (doubts + (means - mean) ** 2), atol=1e-4)


def test_a_run_under_way_narrows_the_doubt_and_moves_no_mean():
    points, scores = np.array([[0.1, 0.1], [0.3, 0.2], [0.9, 0.9]]), np.array([-1.0, 1.0])
    before, after = (fitted(seen, scores)[1](points[2:]) for seen in (points[:2], points))
    assert after.mean == pytest.approx(before.mean)
    assert after.deviation < 0.9 * before.deviation


def test_a_partial_curve_counts_for_less_than_a_whole_one():
    points, scores = np.array([[0.1, 0.5], [0.9, 0.5]]), np.array([-1.0, 1.0])
    whole, partial = (fitted(points, scores, [x, x])[1](points).mean[1] for x in (0, 1))
    assert 0 < partial < 0.9 * whole


def test_a_stopped_trial_ranks_by_its_seconds_for_each_solved_seed():
    def timed(solved, seconds, score=0.0):
        study, evidence = Study((4,)), Evidence(seeds=4, solved=solved, seconds=seconds)
        study.add_request(1, {}, 0)
        return merit(study.finish(0, Fitness(-seconds if solved == 4 else -99, score), evidence))

    assert timed(4, 1) > timed(3, 1) > timed(4, 10) > timed(0, 1, score=5) > timed(0, 9, score=2)


@pytest.mark.parametrize("value", [2.0, -0.5])
def test_weights_are_drawn_around_their_value_and_sometimes_left_out(value):
    low, high = sorted([0, 10 * value])
    axes = Axes(Space({WEIGHT: Dimension(low=low, high=high)}, {WEIGHT: value}))
    factors = np.array([axes.values(row)[WEIGHT] for row in np.linspace([0], [1], 1000)]) / value
    kept = factors[factors != 0]
    assert 0.05 < 1 - len(kept) / 1000 < 0.15
    np.testing.assert_allclose(np.quantile(kept, [0, 0.5, 1]), [0.1, 1, 10], 0.02)
    assert axes.values(axes.base) == {WEIGHT: pytest.approx(value, 1e-3)}


@given(st.floats(-50, 50), st.floats(0.01, 50), st.floats(-60, 60), st.floats(0, 1))
def test_a_weight_stays_in_its_range(low, width, value, unit):
    axes = Axes(Space({WEIGHT: Dimension(low=low, high=low + width)}, {WEIGHT: value}))
    assert low <= axes.values(np.array([unit]))[WEIGHT] <= low + width


def test_numbers_lie_in_order_names_equally_far_apart_and_inactive_settings_nowhere():
    dimensions = {
        "size": Dimension(choices=[256, 16, 64]),
        "kind": Dimension(choices=["a", "b", "c"]),
        "rate": Dimension(low=0, high=1, when={"kind": "a"}),
    }
    axes = Axes(Space(dimensions, {"size": 2048, "kind": "b", "rate": 0.5}))

    def distance(first, second):
        return np.linalg.norm(
            np.subtract(*axes.features(np.array([*map(axes.row, (first, second))])))
        )

    assert distance({"size": 16}, {"size": 256}) == 2 * distance({"size": 16}, {"size": 64})
    assert distance({}, {"size": 256}) == 0
    assert distance({"kind": "a"}, {"kind": "c"}) == distance({"kind": "b"}, {"kind": "c"}) > 0
    assert distance({"rate": 0.1}, {"rate": 0.9}) == 0
    assert distance({"kind": "a", "rate": 0.1}, {"kind": "a", "rate": 0.9}) == pytest.approx(0.8)
    assert axes.identity({}) == axes.identity({"kind": "b"}) != axes.identity({"size": 256})


def test_schedules_as_choices_are_told_apart_and_text_for_a_weight_is_midway():
    choices = [{"start": 1, "end": 0}, {"start": 1, "end": 1}, {"start": 3, "end": 0}]
    dimensions = {"rate": Dimension(choices=choices), WEIGHT: Dimension(low=0, high=10)}
    axes = Axes(Space(dimensions, {"rate": choices[0], WEIGHT: 1}))
    assert [axes.values(axes.row({"rate": x}))["rate"] for x in choices] == choices
    assert axes.row({WEIGHT: "n/a"})[1] == 0.5


def source(optimum, keys="abcd", count=64):
    """Only `a` and `b` matter."""
    points = np.random.default_rng(0).random((count, len(keys)))
    scores = -((points[:, :2] - optimum) ** 2).sum(1)
    return Source([dict(zip(keys, x, strict=True)) for x in points], scores.tolist())


def test_the_portfolio_covers_every_kind_of_task_before_it_repeats_one():
    prior = Prior(Axes(CUBE), [source([0.2, 0.2]), source([0.22, 0.2]), source([0.8, 0.8])])
    first = np.array(prior.portfolio[:3])[:, :2]
    for optimum in (0.2, 0.8):
        assert np.abs(first - optimum).max(1).min() < 0.2


def test_a_source_says_nothing_about_what_it_did_not_vary():
    prior = Prior(axes := Axes(CUBE), [source([0.8, 0.8], "abz")])
    assert {tuple(row[2:]) for row in prior.portfolio} == {(0, 0)}
    rows = np.array([[0.8, 0.8, 0, 0], [0.8, 0.8, 1, 1], [0.1, 0.1, 0, 0]])
    best, same, worst = prior.predict(axes.features(rows))[:, 0]
    assert best == pytest.approx(same)
    assert best > worst + 2


def test_sources_that_tell_nothing_are_left_out():
    flat = source([0.5, 0.5])._replace(scores=[1.0] * 64)
    prior = Prior(Axes(CUBE), [flat, source([0.5, 0.5], "xyz"), source([0.5, 0.5], count=3)])
    assert prior.portfolio == []
    assert prior.predict(np.zeros((2, 4))).shape == (2, 0)
