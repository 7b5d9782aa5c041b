"""Bayesian optimisation in stages: an opening, new configs by upper bound, then further seeds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import ClassVar

import numpy as np

from rltune.search.method import Proposal, StatelessMethod
from rltune.search.model import draws
from rltune.search.model.beliefs import Beliefs, merit
from rltune.search.space import Point, Space, Values
from rltune.search.study import Request, Trial
from rltune.trees import Array

# Shares of the search, at which a stage ends.
_OPENING, _WEIGHTS_ALONE, _EXPLORING = 0.3, 0.6, 0.75
_LONGEST_OPENING = 24  # results
_REPEATS_FROM = 40  # trainings in all, below which new configs are worth more
_MOST_SEEDS = 5
_CANDIDATES, _CENTRES = 96, 5
_CROWDING = 1.0  # in normal scores, against a candidate that is all but a tried config
_MOST_PAUSED = 4  # at each rung


class Bayes(StatelessMethod):
    contenders: ClassVar[int] = 6
    # In normal scores, for a cost e times as high. It falls to 0 as the search runs out.
    thrift: ClassVar[float] = 0.15

    def begin(self, space: Space) -> None:
        super().begin(space)
        self.beliefs = Beliefs(space, self.study, self.sources, self.given[0])
        self._axes, self._top = self.beliefs.axes, len(self.rungs) - 1
        self._weights = draws.weights_of(self._axes)
        self._tried: set[int] = set()
        self._paused: list[list[Request]] = [[] for _ in self.rungs]  # the best last
        self._told, self._promoted, self._repeats = Counter[int](), Counter[int](), Counter[int]()
        self._spent, self._left = 0.0, 0.0

    def read_proposal(self, number: int) -> None:
        _, request = self.study.proposals[number]
        if request.proposals[0] != number:
            return
        trial = request.trial
        self.beliefs.expect(number)
        self._tried.add(hash(self._axes.identity(trial.values)))
        if trial.repeats:
            self._repeats[trial.repeats] += 1
        if (rung := request.paused_at) is not None:
            self._promoted[rung] += 1
            self._paused[rung] = [x for x in self._paused[rung] if x.trial is not trial]

    def read_result(self, number: int) -> None:
        _, request = self.study.proposals[number]
        if request.proposals[0] != number:
            return
        self.beliefs.learn(request)
        self._told[request.rung] += 1
        self._spent, self._left = self._spent + request.evidence.cost, request.evidence.left
        if request.fitness and request.rung < self._top:
            paused = sorted([*self._paused[request.rung], request], key=merit)
            self._paused[request.rung] = paused[-_MOST_PAUSED:]

    def ask(self, rng: np.random.Generator) -> Proposal | None:
        return self._promotion(self._is_owed) or self._repeat() or self._new(rng) or self._rest()

    def may_promote(self, point: Point) -> bool:
        paused = (request for own in self._paused for request in own)
        return any(self.study.proposals[x.proposals[0]][0] == point for x in paused)

    def rank(self, trials: Sequence[Trial]) -> list[Trial]:
        return self.beliefs.rank(trials)

    def candidates(self, centres: Array, rng: np.random.Generator) -> Array:
        """Rows all over the space and around the centres. A joint search moves fewer settings."""
        weights, everything = self._weights, np.ones(self.dimensions, bool)
        if weights is None or (self._progress() < _WEIGHTS_ALONE and not self.beliefs.is_noise):
            free = everything if weights is None else weights
            kinds = draws.anywhere, draws.nearby
            return np.vstack([kind(centres, free, _CANDIDATES, rng) for kind in kinds])
        few = draws.few_hyperparameters(self._axes, weights, _CANDIDATES, rng)
        suggested = [np.where(weights, centres[0], row) for row in self.beliefs.prior.portfolio]
        alone = draws.anywhere(centres, few, _CANDIDATES, rng)
        with_weights = (draws.nearby(x, weights, _CANDIDATES, rng) for x in (alone, centres))
        return np.vstack([alone, *with_weights, *suggested])

    def opening(self, rng: np.random.Generator) -> Iterator[Array]:
        # A short search may have to ask for all of its trials before any cost is known.
        progress = max(self._progress(), len(self.study.requests) / self.expected)
        weights = self._weights if progress < _WEIGHTS_ALONE else None
        if weights is None:
            yield from self.suggestions()
        free = np.ones(self.dimensions, bool) if weights is None else weights
        rows = draws.anywhere(self._axes.base[None], free, _CANDIDATES, rng)
        # A row's odds are its cost to the power of minus twice the thrift.
        price = 2 * self.thrift * self.beliefs.log_costs(rows) - rng.gumbel(size=len(rows))
        yield from rows[np.argsort(price)]

    def suggestions(self) -> list[Array]:
        """The portfolio, on every other turn."""
        return self.beliefs.prior.portfolio if len(self.study.trials) % 2 else []

    def _progress(self) -> float:
        """The share of the search that is done or under way."""
        done, pending = len(self.study.finished), len(self.study.pending)
        by_cost = self._spent * (1 + pending / max(done, 1)) / (self._spent + self._left or 1)
        most = self.settings.max_trials
        return min(1.0, max(by_cost, len(self.study.trials) / most if most else 0))

    def _new(self, rng: np.random.Generator) -> Proposal | None:
        progress, beliefs = self._progress(), self.beliefs
        opens = progress < _OPENING and len(self.study.finished) < _LONGEST_OPENING
        if opens or not beliefs.has_signal:
            rows: Iterable[Array] = self.opening(rng)
        else:
            candidates = self.candidates(beliefs.leading_rows(_CENTRES), rng)
            mean, deviation = beliefs.predict(candidates)
            price = self.thrift * (1 - progress) * beliefs.log_costs(candidates)
            price += _CROWDING * beliefs.crowding(candidates)
            rows = candidates[np.argsort(price - mean - deviation, kind="stable")]
        return self._first_untried(rows) or self._first_untried(self._whole_space(rng))

    def _whole_space(self, rng: np.random.Generator) -> Iterator[Array]:
        """For a small space, where the usual draws find nothing new."""
        yield from rng.random((5 * _CANDIDATES, self.dimensions))

    def _first_untried(self, rows: Iterable[Array]) -> Proposal | None:
        for row in rows:
            values = self._values(row)
            if hash(self._axes.identity(values)) not in self._tried:
                return self._proposal(values, 0 if self._progress() < _EXPLORING else self._top)
        return None

    def _values(self, row: Array) -> Values:
        """Where only weights move, the rest stay the base's, even if that is outside the space."""
        axes, weights, values = self._axes, self._weights, self._axes.values(row)
        if weights is None or (row != axes.base)[~weights].any():
            return values
        return {key: values[key] for key in compress(axes.keys, weights) if key in values}

    def _is_owed(self, rung: int) -> bool:
        """Whether a rung's best third has yet to go on. Near the end, it is the better half."""
        eta = self.settings.fidelity.eta if self._progress() < _EXPLORING else 2
        return (self._promoted[rung] + 1) * eta <= self._told[rung]

    def _rest(self) -> Proposal | None:
        """Once the space is used up, the best trial still gets its full length."""
        return None if self.study.pending else self._promotion(lambda x: not self._promoted[x])

    def _promotion(self, is_due: Callable[[int], bool]) -> Proposal | None:
        for rung in reversed(range(self._top)):
            if self._paused[rung] and is_due(rung):
                best = self._most_promising([x.trial for x in reversed(self._paused[rung])])
                return self._proposal(best.values, rung + 1)
        return None

    def _repeat(self) -> Proposal | None:
        progress, study = self._progress(), self.study
        if progress < _EXPLORING or len(study.requests) < _REPEATS_FROM * progress:
            return None
        whole = [x for x in study.leaders(self.contenders) if x.rung == self._top]
        unsure = [x for x in whole if 1 + self._repeats[x.number] < _MOST_SEEDS]
        if not (unsure and self.beliefs.has_signal):
            return None
        best = self._most_promising(unsure)
        return self._proposal(best.values, self._top, best.number)

    def _most_promising(self, trials: Sequence[Trial]) -> Trial:
        if not self.beliefs.has_signal:
            return trials[0]
        mean, deviation = self.beliefs.of_trials(trials)
        return trials[int((mean + deviation).argmax())]

    def _proposal(self, values: Values, rung: int, repeats: int | None = None) -> Proposal:
        return Proposal(self.space.encode(values), rung, values, repeats)
