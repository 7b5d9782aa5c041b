import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.config.search import SearchSettings
from rltune.search import confirmation
from rltune.search.plan import Workload, make_plan, rungs_between

powers = st.floats(0, 10).map(lambda power: 10**power)
workloads = st.builds(
    Workload,
    steps=powers,
    length=powers,
    longest=st.integers(1, 10**8),
    rollout=st.just(1024),
    largest_rollout=st.sampled_from([1024, 4096, 65_536]),
    evaluation=st.floats(0, 1e5),
    warm_up=st.sampled_from([0, 5000]),
)


@given(workloads, st.booleans())
def test_any_plan_fits_its_room_and_has_no_trial_too_short_to_mean_something(work, eager):
    if plan := make_plan(SearchSettings(method="random", eager=eager), work):
        assert list(plan.rungs) == sorted(set(plan.rungs))
        assert len(plan.rungs) <= 2
        assert plan.rungs[0] >= 0.998 * work.informative
        assert plan.seeds * plan.rungs[-1] <= work.steps
        assert (plan.trials - 0.5) * plan.seeds * plan.rungs[-1] <= work.steps
    else:
        length = max(work.length, work.informative) + work.largest_rollout
        assert work.steps < 4 * length


@given(workloads)
def test_unasked_a_search_does_not_shorten_its_trials_to_fit(work):
    if plan := make_plan(SearchSettings(), work):
        assert plan.rungs[-1] > work.length - 3 * work.largest_rollout - 1
        assert work.steps >= 4 * plan.rungs[-1]


def test_more_room_buys_a_search_then_longer_trials_then_seeds():
    def plan(steps, **settings):
        return make_plan(SearchSettings(**settings), Workload(steps, 49_152, 10**6, 1024, 4096))

    assert plan(1.5e5) is None
    assert plan(1.5e5, eager=True).rungs == (18_750,)
    assert plan(4e5).rungs == plan(1e6, method="dehb").rungs == (16_384, 49_152)
    assert (plan(1e6).rungs, plan(1e6).seeds) == ((49_152,), 1)
    assert (plan(1e7).rungs[-1], plan(1e7).seeds) == (221_184, 1)
    assert (plan(1e9).rungs[-1], plan(1e9, method="dehb").seeds) == (8 * 49_152, 3)
    assert plan(1e9).seeds == 1  # the model gives further seeds only to its leaders


def test_what_the_config_sets_is_kept():
    settings = SearchSettings(fidelity={"min": 100, "max": 2700}, seeds=2, max_trials=5)
    plan = make_plan(settings, Workload(1e7, 10**5, 10**6, 16, 16))
    assert (plan.rungs, plan.seeds, plan.trials) == ((100, 300, 900, 2700), 2, 5)
    settings = SearchSettings(finalists=4, validation_seeds=3, test_seeds=7)
    assert set(confirmation.options(settings, 6)) == {confirmation.Confirmation(4, 3, 7)}


def test_rounding_loses_no_rung():
    assert len(rungs_between(1, 243, 3)) == 6
    assert len(rungs_between(1e6 / 9, 10**6, 3)) == 3


def test_confirmation_counts_idle_workers():
    smallest = confirmation.Confirmation(1, 1, 3)
    assert smallest.cost([2], 1, workers=1) == 3 + 9
    assert smallest.cost([2], 1, workers=16) == 2 + 2


@pytest.mark.parametrize("asked", [None, 3])
@pytest.mark.parametrize("fewest", [6, 9])
def test_no_test_has_fewer_seeds_than_a_verdict_takes(asked, fewest):
    sizes = confirmation.options(SearchSettings(test_seeds=asked), fewest)
    assert min(size.test_seeds for size in sizes) == fewest
    assert all(size.validation_seeds for size in sizes if size.finalists > 1)


@given(st.floats(0.1, 10), st.integers(1, 8), st.floats(0, 400))
def test_the_most_thorough_confirmation_that_fits_is_chosen(rival, workers, allowance):
    sizes = confirmation.options(SearchSettings(), 6)
    fitting = [size for size in sizes if size.cost(rival, 1, workers) <= allowance]
    chosen = confirmation.affordable(sizes, rival, 1, workers, allowance)
    assert chosen == max(fitting, key=lambda size: size.cost(rival, 1, 1), default=None)
