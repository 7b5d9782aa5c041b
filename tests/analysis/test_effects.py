import numpy as np
import pytest
from scipy import stats

from rltune.analysis.effects import effect, seeds_needed

ARM, BASELINE = [5.1, 7.9, 4.2, 9.0, 6.5], [4.0, 6.1, 4.0, 7.2, 5.1]


def test_the_tests_agree_with_scipys():
    found, paired = effect(ARM, BASELINE, 1, 1), stats.ttest_rel(ARM, BASELINE)
    assert (found.p_paired, *found.interval) == pytest.approx(
        (paired.pvalue, *paired.confidence_interval())
    )
    assert found.p_welch == pytest.approx(stats.ttest_ind(ARM, BASELINE, equal_var=False).pvalue)
    assert found.cohens_d == pytest.approx(stats.ttest_ind(ARM, BASELINE).statistic * 0.4**0.5)
    assert (found.verdict, effect(ARM, BASELINE, -1, 1).verdict) == ("better", "worse")


def test_several_comparisons_need_more_evidence():
    found = effect(ARM, BASELINE, 1, 6)
    assert (found.verdict, found.p_adjusted) == ("inconclusive", 6 * found.p_paired)
    assert found.interval[0] < 0
    assert found.seeds_needed > 5


def test_seeds_needed_match_power_tables():
    assert [seeds_needed(size, 0.05) for size in (1, 0.5, 0.2, 0.001)] == [10, 34, 199, None]


def test_equal_arms_rarely_differ():
    noise = np.random.default_rng(0).normal(size=(300, 2, 5))
    wrong = sum(effect(*pair.tolist(), 1, 1).verdict != "inconclusive" for pair in noise)
    assert 5 < wrong < 28


def test_no_spread_and_failures():
    assert effect([1, 2], [1, 2], 1, 1).verdict == "identical"
    assert effect([2, 2], [1, 1], 1, 1).seeds_needed == 6
    assert [effect([2] * n, [1] * n, 1, 1).verdict for n in (5, 6)] == ["inconclusive", "better"]
    assert effect([*ARM, None], [*BASELINE, 1], 1, 1).verdict == "inconclusive"
    assert effect([*ARM, 1], [*BASELINE, None], 1, 1).verdict == "better"
    assert effect([None, 1], [1, 1], 1, 1).difference is None
