"""Runs a search method: turns its proposals into a study's requests, and tells it their results."""

import math
from collections.abc import Sequence

import numpy as np

from rltune.config.search import METHODS, SearchSettings
from rltune.search.method import Proposal, SearchMethod, StatelessMethod
from rltune.search.model.prior import Source
from rltune.search.space import Point, Space, Values
from rltune.search.study import Evidence, Fitness, Request, Study, Trial
from rltune.seeds import derive

_MAX_PAUSED = 256  # bounds the states on disk; an older trial that is promoted starts again
_MAX_REPEATS = 500  # proposals in a row that were tried already: the space is used up


def resume_sampler(
    settings: SearchSettings,
    space: Space,
    study: Study,
    seed: int,
    base: Values | None = None,
    given: Sequence[Values] | None = None,
    sources: Sequence[Source] = (),
    expected: float = math.inf,
) -> "Sampler":
    """A sampler that goes on from a study, which may be empty.

    A stateless method only reads the study. An ask/tell method has state that only its own calls
    can rebuild, and 0.1.0's studies lack the points, so there the steps are retraced. If the method
    strays from them, a new instance just gets the results.
    """
    start = seed, base, given, sources, expected
    stateless = issubclass(METHODS.implementation(settings.method), StatelessMethod)
    if study.requests and not (stateless and all(request.proposals for request in study.requests)):
        scouts = [Trial(scout.number, scout.values) for scout in study.scouts]
        sampler = Sampler(settings, space, Study(study.rungs, scouts), *start)
        if sampler.retrace(study):
            return sampler
    return Sampler(settings, space, study, *start)


class Sampler:
    """A method at work on a study. What it asks depends on the seed and the results' order.

    `base` lies under every proposal. The `given` values are tried first, at the top rung.
    """

    def __init__(
        self,
        settings: SearchSettings,
        space: Space,
        study: Study,
        seed: int,
        base: Values | None = None,
        given: Sequence[Values] | None = None,
        sources: Sequence[Source] = (),
        expected: float = math.inf,
    ) -> None:
        self.study, self._settings, self._space, self._seed = study, settings, space, seed
        self.method: SearchMethod = METHODS.implementation(settings.method)(
            settings, len(space), study.rungs, self._generator("method")
        )
        self._base = base or {}
        self._given = given or [space.over(self._base, x) for x in [{}, *settings.initial]]
        if isinstance(self.method, StatelessMethod):
            self.method.study, self.method.given = study, self._given
            self.method.sources, self.method.expected = sources, expected
        self.method.begin(space)
        self._unrequested = list(study.scouts or [study.default])
        self._empty_draws = self._steps_read = 0
        self._unanswered: dict[int, Proposal] = {}  # `tell` gets the very object that was asked
        self._paused: dict[Trial, Point] = {}
        for request in study.requests:
            if not request.proposals:
                study.add_proposal(space.encode(request.trial.values), request)
        self._catch_up()

    def ask(self) -> Request | None:
        """The next request, or None if there is nothing new to try until more is told."""
        study = self.study
        for _ in range(_MAX_REPEATS):
            if self._is_full() or not (proposal := self._propose()):
                break
            point, values = proposal.point, proposal.values
            if values is None:
                values = self._space.decode(point)
            if len(study.proposals) >= len(self._given):
                values = self._space.over(self._base, values)
            earlier = None if proposal.repeats else study.find(values, proposal.rung)
            request = earlier or self._add_request(values, proposal)
            self._unanswered[len(study.proposals)] = proposal
            study.add_proposal(point, request)
            self._catch_up()
            if not earlier:
                return request
        study.add_empty_ask()
        return None

    def tell(self, number: int, fitness: Fitness | None, evidence: Evidence | None = None) -> None:
        self.study.finish(number, fitness, evidence or Evidence())
        self._catch_up()

    def may_go_on(self) -> set[Trial]:
        """The trials whose saved state a request needs or may come to need."""
        return {*self._paused, *(request.trial for request in self.study.pending.values())}

    def retrace(self, recorded: Study) -> bool:
        """Takes the steps of a recorded study. Returns whether it made the same requests."""
        for step, number in recorded.timeline:
            if step == "finished":
                request = recorded.requests[number]
                self.tell(number, request.fitness, request.evidence)
            elif step in ("asked", "idle"):
                expected = recorded.requests[number] if step == "asked" else None
                if _identity(self.ask()) != _identity(expected):
                    return False
        return True

    def _is_full(self) -> bool:
        """Whether `max_trials` is reached. A given scout adds no trial, so it may still train."""
        upcoming = self._given[len(self.study.proposals) :]
        if upcoming and any(trial.values == upcoming[0] for trial in self._unrequested):
            return False
        return len(self.study.trials) >= (self._settings.max_trials or math.inf)

    def _propose(self) -> Proposal | None:
        made = len(self.study.proposals)
        if made < len(self._given):
            values = self._given[made]
            return Proposal(self._space.encode(values), len(self.study.rungs) - 1, values)
        draw = 1 + made - len(self._given) + self._empty_draws
        proposal = self.method.ask(self._generator("ask", draw))
        # A stateless method's generator follows from the study alone.
        if not proposal and not isinstance(self.method, StatelessMethod):
            self._empty_draws += 1
        return proposal

    def _add_request(self, values: Values, proposal: Proposal) -> Request:
        rung, repeats = proposal.rung, proposal.repeats
        for trial in [] if repeats else [*self._paused, *self._unrequested]:
            if trial.values == values and trial.rung < rung:
                return self.study.add_request(trial.number, trial.values, rung)
        return self.study.add_request(self.study.next_number, values, rung, repeats)

    def _catch_up(self) -> None:
        """Follows the study's new steps. Those from a journal take the same path as live ones."""
        for step, number in self.study.timeline[self._steps_read :]:
            if step == "asked":
                trial = self.study.requests[number].trial
                self._paused.pop(trial, None)
                self._unrequested = [other for other in self._unrequested if other is not trial]
            elif step == "proposed" and isinstance(self.method, StatelessMethod):
                self.method.read_proposal(number)
            elif step == "answered":
                self._answer(number)
            elif step == "finished":
                self._update_paused(self.study.requests[number])
        self._steps_read = len(self.study.timeline)

    def _answer(self, number: int) -> None:
        point, request = self.study.proposals[number]
        proposal = self._unanswered.pop(number, Proposal(point, request.rung, request.trial.values))
        if isinstance(self.method, StatelessMethod):
            self.method.read_result(number)
        else:
            self.method.observe(proposal, request.evidence)
            self.method.tell(proposal, request.fitness)

    def _update_paused(self, finished: Request) -> None:
        if finished.fitness and finished.rung < len(self.study.rungs) - 1:
            self._paused[finished.trial], _ = self.study.proposals[finished.proposals[0]]
        hopeful = [item for item in self._paused.items() if self.method.may_promote(item[1])]
        self._paused = dict(hopeful[-_MAX_PAUSED:])

    def _generator(self, *purpose: str | int) -> np.random.Generator:
        return np.random.default_rng(derive(self._seed, *purpose))


def _identity(request: Request | None) -> tuple[int, Values, int] | None:
    return (request.trial.number, request.trial.values, request.rung) if request else None
