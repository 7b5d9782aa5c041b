"""A search's history as plain data: its trials, with their curves, costs and states."""

import json
import math
from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from rltune import names
from rltune.search.space import Point, Values


class Fitness(NamedTuple):
    """A trial's rank. More is better, whichever way the task score points, field by field."""

    score: float
    curve: float = 0.0  # the learning curve's mean, so that the faster learner wins a tie

    @property
    def is_feasible(self) -> bool:
        return self.score > _INFEASIBLE


def breaking(breach: float, score: float = 0.0) -> Fitness:
    """Below all that meet the constraints, for any method. It is a rank, and never a score."""
    return Fitness(_INFEASIBLE * (1 + math.log1p(breach)), score)


_INFEASIBLE = -1e30
WORST = Fitness(-math.inf, -math.inf)
# What happened: to a proposal for the last two, and otherwise to a request. `idle` made none.
Step = Literal["asked", "idle", "finished", "proposed", "answered"]


@dataclass(frozen=True)
class Evidence:
    """What a trial showed besides its fitness. Costs are shares of the search's budget."""

    cost: float = 0.0  # compiling included
    spent: float = 0.0  # by all trials so far
    left: float = field(default=0.0, kw_only=True)  # for the search to spend
    # The rest is for the goal `time` only.
    rerun_cost: float = 0.0  # of all its seeds again, without compiling
    seeds: int = 0
    solved: int = 0
    seconds: float = 0.0  # a seed's mean, until it solved the task or was stopped
    steps: float = 0.0
    progress: float = 0.0  # `steps` as a share of those that schedules span
    learning_share: float = 0.0  # of the time that was not the simulator's training steps
    findings: tuple[str, ...] = ()  # of the diagnostics, on at least half of the seeds

    @property
    def all_solved(self) -> bool:
        return self.solved == self.seeds


@dataclass(eq=False)
class Trial:
    """One config under test. It is `paused` between rungs, and `complete` at the last."""

    number: int
    values: Values
    state: Literal["running", "paused", "complete", "failed"] = "running"
    curve: dict[int, Fitness | None] = field(default_factory=dict)  # by rung; None is a failure
    cost: float = 0.0  # as a share of the search's budget
    repeats: int | None = None  # the trial whose config it trains on other seeds. It never leads

    @property
    def rung(self) -> int:
        """The highest rung with a result, or -1."""
        return max(self.curve, default=-1)

    @property
    def fitness(self) -> Fitness | None:
        return self.curve.get(self.rung)

    def learner(self, seed: int) -> str:
        return names.of_trial(self.number, seed)


@dataclass(eq=False)
class Request:
    """A stretch of a trial's training up to `rung`, and its result once it has finished."""

    number: int
    trial: Trial
    rung: int
    paused_at: int | None  # the rung that it goes on from
    proposals: list[int] = field(default_factory=list)  # all that it answers
    fitness: Fitness | None = None
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def rank(self) -> Fitness:
        return self.fitness or WORST


class Study:
    """Everything that a search has asked for and found. It makes no decisions.

    `scouts` are trials that trained before the search, the default first.
    """

    def __init__(self, rungs: Sequence[int], scouts: Sequence[Trial] = ()) -> None:
        self.rungs, self.scouts = rungs, list(scouts)
        self.default = scouts[0] if scouts else Trial(1, {})  # the config as given
        self.trials = {trial.number: trial for trial in scouts}
        self.next_number = max(self.trials, default=1) + 1
        self.requests: list[Request] = []
        self.pending: dict[int, Request] = {}
        self.finished: list[Request] = []  # in the order of their results
        self.proposals: list[tuple[Point, Request]] = []  # in the order they were made
        self.timeline: list[tuple[Step, int]] = []  # with the request's or proposal's number
        self._by_values: dict[tuple[str, int], Request] = {}
        self.highest: Request | None = None  # the best result, at whichever rung
        self._ranked: list[Trial] = []  # those with a fitness, the best last

    def add_scout(self, trial: Trial) -> None:
        self.scouts.append(trial)
        self.trials[trial.number] = trial
        self.next_number = max(self.next_number, trial.number + 1)

    def add_request(
        self, trial_number: int, values: Values, rung: int, repeats: int | None = None
    ) -> Request:
        """Starts a new trial, or promotes the one that has this number."""
        new = self.default if trial_number == 1 else Trial(trial_number, values, repeats=repeats)
        trial = self.trials.setdefault(trial_number, new)
        self.next_number = max(self.next_number, trial_number + 1)
        trial.state = "running"
        request = Request(len(self.requests), trial, rung, trial.rung if trial.fitness else None)
        self.requests.append(request)
        self.timeline.append(("asked", request.number))
        self.pending[request.number] = request
        if not repeats:
            self._by_values[json.dumps(values), rung] = request
        return request

    def add_empty_ask(self) -> None:
        self.timeline.append(("idle", len(self.requests)))

    def add_proposal(self, point: Point, request: Request) -> None:
        """Several points may stand for the same settings, and so share a request."""
        request.proposals.append(number := len(self.proposals))
        self.timeline.append(("proposed", number))
        self.proposals.append((point, request))
        if request.number not in self.pending:
            self.timeline.append(("answered", number))

    def finish(self, number: int, fitness: Fitness | None, evidence: Evidence) -> Request:
        """Stores a request's result. A fitness of None means that it failed."""
        request = self.pending.pop(number)
        request.fitness, request.evidence = fitness, evidence
        self.finished.append(request)
        self.timeline += [("answered", proposal) for proposal in request.proposals]
        self.timeline.append(("finished", number))
        trial = request.trial
        if fitness and not trial.repeats and (not self.highest or fitness > self.highest.rank):
            self.highest = request
        if trial.fitness:
            del self._ranked[bisect_left(self._ranked, _standing(trial), key=_standing)]
        trial.curve[request.rung] = fitness
        trial.cost += evidence.cost
        if fitness:
            trial.state = "complete" if request.rung == len(self.rungs) - 1 else "paused"
        else:
            trial.state = "failed"
        if fitness and not trial.repeats:
            insort(self._ranked, trial, key=_standing)
        return request

    def find(self, values: Values, rung: int) -> Request | None:
        return self._by_values.get((json.dumps(values), rung))

    def leaders(self, count: int | None = None) -> list[Trial]:
        """The best trials. Longer training outranks any score, so a lucky short run cannot lead."""
        return list(islice(reversed(self._ranked), count))

    @property
    def no_signal(self) -> bool:
        """Whether several results came in, and all with the same score."""
        scores = [request.fitness.score for request in self.finished if request.fitness]
        return len(scores) > 1 and len(set(scores)) == 1


def _standing(trial: Trial) -> tuple[int, Fitness, int]:
    return trial.rung, trial.fitness or WORST, -trial.number
