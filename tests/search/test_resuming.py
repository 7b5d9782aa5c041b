"""A sampler that goes on from a study."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from rltune.config.search import METHODS, Dimension, GuidedSettings, SearchSettings
from rltune.search.method import Proposal, SearchMethod
from rltune.search.methods.remedies import RATE
from rltune.search.sampler import Sampler, resume_sampler
from rltune.search.space import Space
from rltune.search.study import Evidence, Fitness, Study, Trial
from tests.search.test_guided_and_costs import SPACE

RUNGS = (1, 3, 9)
# So few configs that proposals repeat.
GRID = Space({key: Dimension(choices=[0, 1, 2, 3, 4]) for key in "ab"}, {"a": 0, "b": 0})


class Unrepeatable(SearchMethod):
    def begin(self, space):
        self.told = []

    def ask(self, rng):
        return Proposal(tuple(np.random.default_rng().random(2).tolist()), 2)

    def tell(self, proposal, fitness):
        self.told.append(fitness)


def advance(sampler, results):
    """Keeps up to three requests under way. Returns all requests so far."""
    study = sampler.study
    while len(study.finished) < results:
        while len(study.pending) < 3 and sampler.ask():
            pass
        request = next(iter(study.pending.values()))
        fitness = None if request.number == 4 else Fitness(sum(request.trial.values.values()))
        sampler.tell(request.number, fitness, Evidence(0.02, 0.02 * len(study.finished)))
    return [(x.trial.number, x.trial.values, x.rung, x.paused_at) for x in study.requests]


def step(sampler, seed):
    """Asks or tells, by chance. Results come in any order, tie, and sometimes fail."""
    study = sampler.study
    rng = np.random.default_rng([seed, len(study.timeline)])
    if not study.pending or rng.random() < 0.7 - 0.1 * len(study.pending):
        sampler.ask()
    else:
        number, seconds = int(rng.choice(list(study.pending))), float(rng.integers(1, 9))
        fitness = None if number and rng.random() < 0.15 else Fitness(-seconds)
        evidence = Evidence(0.02, 0.02 * len(study.finished), 0.1, 2, 2, seconds, 1000, 0.1, 0.5)
        sampler.tell(number, fitness, replace(evidence, left=max(0.4 - evidence.spent, 0)))
    return state(sampler)


def state(sampler):
    return (
        [(x.trial.number, x.trial.values, x.rung, x.paused_at) for x in sampler.study.requests],
        [(point, request.number) for point, request in sampler.study.proposals],
        {trial.number for trial in sampler.may_go_on()},
        list(sampler.method.iterations),
    )


def reread(study, points=True):
    """The study from its steps alone, as a journal gives it. Those of 0.1.0 have no points."""
    copy = Study(study.rungs)
    for what, number in study.timeline:
        if what == "asked":
            request = study.requests[number]
            trial = request.trial
            copy.add_request(trial.number, trial.values, request.rung, trial.repeats)
        elif what == "idle":
            copy.add_empty_ask()
        elif what == "finished":
            copy.finish(number, study.requests[number].fitness, study.requests[number].evidence)
        elif what == "proposed" and points:
            point, request = study.proposals[number]
            copy.add_proposal(point, copy.requests[request.number])
    return copy


def search_of(method):
    if method == "guided":
        return GuidedSettings(goal="time", method=method, initial=[{RATE: 1e-3}]), SPACE
    return METHODS.settings(method)(method=method, initial=[{"a": 1}]), GRID


@pytest.mark.parametrize("points", [True, False], ids=["with-points", "without"])
@pytest.mark.parametrize(
    ("method", "seeds", "steps"),
    [
        ("bayes", 1, 50),
        ("dehb", 4, 90),
        ("guided", 3, 90),
        ("random", 2, 40),
        pytest.param("optuna", 1, 30, marks=pytest.mark.slow),
    ],
)
def test_a_search_that_is_resumed_at_every_step_equals_an_unbroken_one(
    method, seeds, steps, points, monkeypatch
):
    monkeypatch.setattr("rltune.search.sampler._MAX_REPEATS", 5)  # each may fit a model
    settings, space = search_of(method)
    for seed in range(seeds):
        unbroken, resumed = (Sampler(settings, space, Study(RUNGS), seed) for _ in range(2))
        for _ in range(steps):
            resumed = resume_sampler(settings, space, reread(resumed.study, points), seed)
            assert state(resumed) == state(unbroken)
            assert step(resumed, seed) == step(unbroken, seed)
        repeated = len(unbroken.study.proposals) > len(unbroken.study.requests)
        eventful = {"guided": unbroken.method.iterations, "bayes": unbroken.study.highest}
        assert eventful.get(method, repeated)


@pytest.mark.parametrize("method", ["bayes", "dehb", "guided", "random"])
def test_resuming_asks_nothing_again(method, monkeypatch):
    settings, space = search_of(method)
    sampler = Sampler(settings, space, Study(RUNGS), 0)
    states = [step(sampler, 0) for _ in range(14)]
    monkeypatch.setattr(type(sampler.method), "ask", lambda *_: pytest.fail("asked again"))
    assert state(resume_sampler(settings, space, reread(sampler.study), 0)) == states[-1]


@pytest.mark.parametrize("points", [True, False], ids=["with-points", "without"])
@pytest.mark.parametrize("method", ["dehb", "guided"])
def test_a_method_goes_on_from_proposals_that_it_would_not_have_made(method, points):
    settings, space = search_of(method)
    sampler = Sampler(settings, space, Study(RUNGS), 0)
    before, *_ = [step(sampler, 0) for _ in range(20)][-1]
    resumed = resume_sampler(settings, space, reread(sampler.study, points), seed=1)
    after, *_ = [step(resumed, 0) for _ in range(20)][-1]
    assert after[: len(before)] == before
    assert len(after) > len(before)


def test_a_method_that_does_not_repeat_itself_is_told_the_results_and_goes_on():
    settings = SearchSettings(method=f"{__name__}:Unrepeatable")
    before = advance(sampler := Sampler(settings, GRID, Study(RUNGS), 0), 8)
    resumed = resume_sampler(settings, GRID, deepcopy(sampler.study), 0)
    assert resumed.method.told == sampler.method.told
    assert advance(resumed, 14)[: len(before)] == before


def test_a_trial_has_its_curve_cost_and_state():
    study = Study(RUNGS)
    states = []
    for rung, fitness in enumerate([Fitness(1), Fitness(2), None]):
        request = study.add_request(1, {}, rung)
        states.append(request.trial.state)
        states.append(study.finish(request.number, fitness, Evidence(0.25)).trial.state)
    assert states == ["running", "paused", "running", "paused", "running", "failed"]
    assert (study.default.curve, study.default.cost) == ({0: (1, 0), 1: (2, 0), 2: None}, 0.75)
    assert study.leaders() == []


@pytest.mark.parametrize("method", ["dehb", "random"])
def test_a_search_varies_its_base_and_numbers_its_trials_after_the_scouts(method):
    settings = METHODS.settings(method)(method=method, max_trials=9)
    base = {"c": 7, "a": 2}
    start = {"base": base, "given": [base, {"b": 3}]}
    scouts = [Trial(1, {}), Trial(2, {"c": 6}), Trial(5, base)]
    sampler = resume_sampler(settings, GRID, Study(RUNGS, scouts), 0, **start)
    advance(sampler, 2)
    resumed = resume_sampler(settings, GRID, deepcopy(sampler.study), 0, **start)
    requests = advance(resumed, 7)
    assert requests == advance(sampler, 7)
    assert sampler.study.requests[0].trial is scouts[2]
    assert requests[:2] == [(5, base, 2, None), (6, {"b": 3}, 2, None)]
    assert {values["c"] for _, values, _, _ in requests[2:]} == {7}
    assert list(resumed.study.trials) == [1, 2, 5, 6, 7, 8, 9, 10, 11]
    assert not resumed.study.default.curve


def test_a_given_scout_trains_though_the_scouts_fill_max_trials():
    scouts = [Trial(1, {}), Trial(2, {"c": 6})]
    settings = SearchSettings(method="random", max_trials=1)
    sampler = resume_sampler(settings, GRID, Study(RUNGS, scouts), 0, base={"c": 6})
    assert sampler.ask().trial is scouts[1]
    assert sampler.ask() is None
