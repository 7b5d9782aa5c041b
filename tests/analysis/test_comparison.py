import numpy as np
import pytest
from scipy import stats

from rltune.analysis.comparison import compare_pairs


def test_the_interval_is_scipys():
    a, b = [3.0, 5.5, 4.0, 9.0], [1.0, 2.0, 4.5, 3.0]
    assert compare_pairs(a, b)[0] == pytest.approx(stats.ttest_rel(a, b).confidence_interval())


@pytest.mark.parametrize(
    ("gap", "sign", "verdict"),
    [(5, 1, "better"), (-5, 1, "worse"), (5, -1, "worse"), (-5, -1, "better")],
)
def test_the_verdict_follows_the_scores_direction(gap, sign, verdict):
    assert compare_pairs([gap, 10 + gap, 21 + gap], [0, 10, 20], sign)[1] == verdict


def test_equal_configs_are_told_apart_one_time_in_twenty():
    samples = np.random.default_rng(0).normal(size=(2000, 2, 3)).tolist()
    claims = [compare_pairs(*pair)[1] != "no clear difference" for pair in samples]
    assert np.mean(claims) == pytest.approx(0.05, abs=0.015)
    assert compare_pairs([500] * 3, [500] * 3) == ((0, 0), "no clear difference")
