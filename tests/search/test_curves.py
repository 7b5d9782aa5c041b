"""Reading learning curves, and sharing cores by them, on curves whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from rltune.search.curves import Curve, Floor, Series
from rltune.search.scouting import Field, Scout

FLOOR = Floor(mean=0, error=1, spread=4)
SEEDS = range(200)


def flat(cost):
    return 0 * cost


def straight(cost):
    return cost


def level_from(cost, height=100):
    return lambda costs: height * np.minimum(costs / cost, 1)


def curve(shape, until=100, noise=0.0, seed=0, returns=None):
    costs = np.linspace(0, until, 21)[1:]
    values = shape(costs) + np.random.default_rng(seed).normal(0, noise, len(costs))
    trained = Series(list(costs), list(returns(costs))) if returns else Series([], [])
    return Curve(Series(list(costs), list(values)), trained, noise, FLOOR)


def share(holds, shape, noise=5):
    return np.mean([holds(curve(shape, noise=noise, seed=seed)) for seed in SEEDS])


def scout(name, shape, until=100, family=None, judged_from=10):
    return Scout(name, until, judged_from, curve(shape, until), family or name)


def early(name, shape):
    return replace(scout(name, shape), is_early=True)


def names(scouts):
    return "".join(each.name for each in scouts)


def test_a_series_has_a_value_for_any_stretch():
    series = Series([1, 2, 4, 8], [10, 20, 40, 80])
    assert list(series.between(1, 4)) == [20, 40]
    assert list(series.between(5, 7)) == [40]
    assert list(series.between(0, 0.5)) == [10]
    assert series.level(100) == 80


def test_noise_is_measured_around_the_trend():
    assert curve(straight).scores.noise == pytest.approx(0, abs=1e-9)
    found = [curve(straight, noise=5, seed=seed).scores.noise for seed in SEEDS]
    assert np.mean(found) == pytest.approx(5, rel=0.15)


def test_noise_is_seldom_taken_for_learning_and_learning_is_never_missed():
    assert share(lambda x: x.has_learned, flat) <= 0.05
    assert share(lambda x: x.has_learned, level_from(20, height=25)) == 1


def test_a_rise_is_told_from_a_plateau_under_noise():
    assert share(Curve.is_rising, straight) == 1
    assert share(Curve.is_rising, level_from(20)) <= 0.02


def test_the_training_return_shows_a_rise_that_the_score_hides():
    assert not curve(flat, returns=flat).is_rising()
    assert curve(flat, returns=straight).is_rising()


def test_too_short_a_curve_may_still_rise_and_has_not_levelled_off():
    short = Curve(Series([1, 2, 3], [50, 50, 50]), Series([], []), 0, FLOOR)
    assert (short.is_rising(), short.levelled_at()) == (True, None)


@pytest.mark.parametrize("cost", [10, 20, 40])
def test_a_curve_has_levelled_off_at_twice_the_cost_of_its_rise(cost):
    assert 2 * cost <= curve(level_from(cost)).levelled_at() <= 2.3 * cost


def test_a_curve_that_still_gains_has_not_levelled_off_unless_others_dwarf_its_gain():
    assert share(lambda x: x.levelled_at() is None, straight) == 1
    assert curve(straight).levelled_at(scale=10_000) is not None


def test_a_straight_line_is_hoped_to_go_on_and_needs_the_most_doublings():
    line, fading = curve(straight), curve(lambda cost: 100 * cost**2 / (cost**2 + 300))
    assert line.reach(100) == pytest.approx(2 * line.level, rel=0.05)
    assert (line.further_doublings(), fading.further_doublings()) == (2, 1)


def test_a_young_scout_gets_its_chance_before_the_leader():
    field = Field([scout("a", straight), scout("b", flat, until=5)], left=100)
    assert (field.leader.name, names(field.worth_a_core(2))) == ("a", "ba")


@pytest.mark.parametrize(("left", "expected"), [(10, "a"), (1000, "ab")])
def test_a_slower_scout_keeps_its_core_while_it_could_catch_up(left, expected):
    field = Field([scout("a", straight), scout("b", lambda cost: cost / 2)], left)
    assert names(field.worth_a_core(2)) == expected


def test_a_fork_that_is_clearly_behind_its_parent_is_given_up_however_much_is_left():
    field = Field([scout("a", straight), scout("b", lambda cost: cost / 2, family="a")], 1000)
    assert names(field.contenders()) == "a"


@pytest.mark.parametrize(("cost", "expected"), [(20, "ba"), (50, "ab")])
def test_on_one_core_a_contender_gets_a_part_of_what_the_leader_has_had(cost, expected):
    field = Field([scout("a", straight), scout("b", straight, until=cost)], 1000)
    assert names(field.worth_a_core(1)) == expected


def test_a_settled_leader_frees_its_core():
    field = Field([scout("a", level_from(10))], 1000)
    assert (field.has_settled, field.is_rising, field.worth_a_core(2)) == (True, False, [])


def test_while_nothing_learns_the_anchor_gets_as_much_as_all_others():
    others = [scout("b", flat, until=40), scout("c", flat, until=40)]
    assert names(Field([scout("a", flat, until=70), *others], 100).worth_a_core(1)) == "a"
    assert not Field([scout("a", flat, until=90), *others], 100).worth_a_core(1)


def test_only_unrelated_learners_with_one_solving_score_make_a_ceiling():
    def at_ceiling(other, threshold=95):
        return Field([scout("a", level_from(10)), other], 100).is_at_ceiling(threshold)

    assert at_ceiling(scout("b", level_from(20)))
    assert not at_ceiling(scout("b", level_from(20)), threshold=101)
    assert not at_ceiling(scout("b", level_from(20), family="a"))
    assert not at_ceiling(scout("b", level_from(20, height=99)))
    assert not at_ceiling(scout("b", level_from(80)))


def test_a_field_whose_scouts_all_failed_has_no_leader():
    field = Field([], 100)
    assert (field.leader, field.has_learned, field.worth_a_core(1)) == (None, False, [])


def test_noise_does_not_keep_a_core_for_a_learner_that_is_no_better_than_random():
    assert share(lambda x: x.has_stopped(3), flat, noise=20) >= 0.95
    assert not curve(flat, returns=straight).has_stopped(3)


def test_a_rise_that_noise_could_hide_is_not_taken_for_a_stop():
    def slow(cost):
        return 60 + 0.4 * cost

    hidden = share(lambda x: not x.is_rising(3), slow, noise=20)
    assert share(lambda x: x.has_stopped(3), slow, noise=20) <= hidden / 2
    assert share(lambda x: x.has_stopped(3), level_from(10), noise=5) >= 0.9


def test_an_untrained_policy_that_beats_random_actions_has_not_risen():
    still = curve(lambda cost: 50 + 0 * cost)
    assert (still.has_learned, still.has_risen, curve(straight).has_risen) == (True, False, True)


@pytest.mark.parametrize(("height", "expected"), [(102, "a"), (120, "b")])
def test_a_change_is_favoured_only_if_it_clearly_gains(height, expected):
    field = Field([scout("a", level_from(10)), scout("b", level_from(10, height))], 100)
    assert (field.leader.name, field.favourite.name) == ("b", expected)


def test_a_field_has_stalled_once_the_runners_up_only_creep():
    def creeping(cost):
        return 70 + 0.28 * cost

    anchor = scout("a", creeping)
    field = Field([anchor, scout("b", creeping)], 1000)
    assert (field.is_rising, field.has_stalled) == (True, True)
    assert Field([anchor, scout("b", lambda cost: 1.5 * cost)], 1000).has_stalled
    field = Field([anchor, scout("b", creeping), scout("c", lambda cost: cost / 2)], 1000)
    assert (field.has_stalled, names(field.worth_a_core(2))) == (False, "acb")
    assert not Field([anchor, scout("b", creeping, until=5)], 1000).has_stalled


@pytest.mark.parametrize(("height", "expected"), [(120, "a"), (150, "b")])
def test_a_change_in_kind_is_tried_on_the_anchor_unless_that_is_far_behind(height, expected):
    field = Field([scout("a", level_from(10)), scout("b", level_from(10, height))], 100)
    assert field.testbed.name == expected


def test_only_a_very_long_plateau_is_believed_before_the_steps_of_plain_training():
    def wobbling(until):
        return lambda costs: level_from(until)(costs) + np.cos(costs)

    field = Field([early("a", wobbling(10)), scout("b", level_from(10, height=120))], 1000)
    assert names(field.worth_a_core(2)) == "a"
    for shape in (wobbling(5), level_from(10)):  # very long, or at a cap
        assert not Field([early("a", shape)], 1000).worth_a_core(2)


@pytest.mark.parametrize("shape", [flat, lambda cost: cost / 10], ids=["blank", "far behind"])
def test_plain_training_keeps_its_core_for_as_long_as_the_leader_gains(shape):
    newcomer = scout("c", lambda cost: 0.95 * cost)
    field = Field([scout("a", straight), early("b", shape), newcomer], 20)
    assert (names(field.contenders()), names(field.worth_a_core(2))) == ("ac", "abc")
    assert names(field.worth_a_core(1)) == "ac"  # there the leader would pay for it
    assert not Field([scout("a", level_from(10)), early("b", shape)], 20).worth_a_core(2)
    assert names(Field([scout("a", straight), scout("b", shape)], 20).worth_a_core(2)) == "a"


@pytest.mark.parametrize(("returns", "expected"), [(straight, "ab"), (flat, "a")])
def test_while_nothing_scores_a_rising_training_return_keeps_both_algorithms(returns, expected):
    anchor = replace(early("a", flat), curve=curve(flat, returns=returns))
    assert names(Field([anchor, early("b", flat)], 100).worth_a_core(2)) == expected


@pytest.mark.parametrize(
    ("leader", "returns", "expected"),
    [(level_from(10), flat, True), (level_from(10), straight, False), (straight, flat, False)],
    ids=["both flat", "it trains better", "the leader gains"],
)
def test_plain_training_lends_its_core_only_where_all_is_flat(leader, returns, expected):
    second = replace(early("b", flat), curve=curve(level_from(10, 60), returns=returns))
    assert Field([early("a", leader), second], 1000).has_stalled == expected


@pytest.mark.parametrize(
    ("height", "until", "expected"),
    [(150, 100, "cb"), (100, 100, "cb"), (50, 100, "abc"), (50, 15, "cb")],
    ids=["ahead", "level", "behind", "too young to tell"],
)
def test_a_successor_has_its_parents_place_unless_it_falls_clearly_behind(height, until, expected):
    fork = scout("c", level_from(10, height), until, family="a", judged_from=20)
    entered = [scout("a", level_from(10), 15), scout("b", straight), replace(fork, succeeds="a")]
    field = Field(entered, 100)
    assert (names(field.scouts), names(field.entered)) == (expected, "abc")
    assert sorted(names(field.ranked)) == sorted(expected)
    assert (field.heir_of("a"), field.heir_of("b")) == (expected[0], "b")


def test_a_parent_that_has_trained_past_its_successor_keeps_its_place():
    fork = replace(scout("c", level_from(10), 50, family="a"), succeeds="a")
    assert names(Field([scout("a", level_from(10)), fork], 100).scouts) == "ac"


def test_a_rising_leader_keeps_its_rates_only_if_one_of_its_line_cools():
    def steady(shape, family, finishers="ab"):
        return Field([scout("a", shape), scout("b", shape, family=family)], 100).steady(finishers)

    assert steady(straight, "a") == ["a"]
    assert not steady(straight, "b")
    assert not steady(straight, "a", finishers="a")
    assert not steady(level_from(10), "a")


def test_plain_training_is_cooled_only_once_it_has_stopped_rising():
    field = Field([early("a", straight), early("b", level_from(10)), early("c", straight)], 100)
    assert (field.steady("abc"), field.steady("bc")) == (["a", "c"], ["c"])
