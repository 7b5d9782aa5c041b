"""Shortens the time to a threshold as a person would: diagnose, change a little, compare."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rltune.config.search import GuidedSettings
from rltune.search.method import Iteration, Proposal, StatelessMethod
from rltune.search.methods.doses import Doses
from rltune.search.methods.remedies import (
    ELSEWHERE,
    RESHAPING,
    UNTRIED,
    Hypothesis,
    ranked_hypotheses,
)
from rltune.search.model.beliefs import Beliefs
from rltune.search.space import Space, Values
from rltune.search.study import Request, Trial

BRIEF_SLACK = 1.25  # a brief try is noisy, so it may be this much slower and still go on

_PROMOTED, _RESHAPERS = 2, 2
_POOL = 32  # of a hypothesis's doses, among which the model chooses
_ENOUGH_FOR_THE_MODEL = 16  # results, before it may have a hypothesis of its own
_SUPPORT, _REFUTED = 0.5, 3.0  # in normal scores: for one finding, and against a failed iteration
_CANDIDATES = 2, 16
_ITERATION_SHARE = 0.09  # of the budget, for an iteration's brief tries


@dataclass
class _Round:
    hypothesis: Hypothesis
    because: str
    candidates: int
    brief: list[Request] = field(default_factory=list)  # once some of them have gone on


class Guided(StatelessMethod):
    """Each iteration tries several doses of one hypothesis briefly, and the best ones in full.

    The diagnostics and the model choose the hypothesis together, and the model its doses.
    """

    settings: GuidedSettings

    def begin(self, space: Space) -> None:
        super().begin(space)
        self._plan: list[Proposal] = []  # follows from the results, and matches `study.proposals`
        self._answered = 0
        self._results: list[Request] = []  # of the stage under way, without failures
        self._round: _Round | None = None
        self._refuted: list[Hypothesis] = []  # since the last real gain
        self._seen: set[str] = set()
        self._beliefs = Beliefs(space, self.study, self.sources, self.given[0])
        self._propose(self.given, len(self.rungs) - 1)

    def ask(self, rng: np.random.Generator) -> Proposal | None:
        made = len(self.study.proposals)
        return self._plan[made] if made < len(self._plan) else None

    def rank(self, trials: Sequence[Trial]) -> list[Trial]:
        return self._beliefs.rank(trials)

    def read_proposal(self, number: int) -> None:
        self._beliefs.expect(number)

    def read_result(self, number: int) -> None:
        _, request = self.study.proposals[number]
        self._beliefs.learn(request)
        self._answered += 1
        if request.fitness:
            self._results.append(request)
        if self._answered != len(self._plan) or not (self._round or self._results):
            return
        now, results, self._results = self._round, self._results, []
        if not now:
            self._incumbent = max(results, key=lambda tried: tried.rank)
        elif not now.brief and (hopeful := self._hopeful(results)):
            now.brief = results
            self._propose([tried.trial.values for tried in hopeful], len(self.rungs) - 1)
            return
        else:
            self._conclude(now, results)
        self._begin_round()

    def _begin_round(self) -> None:
        self._round, incumbent = None, self._incumbent
        if len(self._refuted) >= self.settings.patience:
            return
        brief_cost = incumbent.evidence.rerun_cost * self.rungs[0] / self.rungs[-1]
        count = int(np.clip(_ITERATION_SHARE / max(brief_cost, 1e-9), *_CANDIDATES))
        rounds = []
        for hypothesis, because, support, changes in self._hypotheses():
            candidates, promise = self._most_promising(changes, count)
            if candidates:
                support -= _REFUTED * self._refuted.count(hypothesis)
                rounds.append((promise + support, hypothesis, because, candidates))
        if rounds:
            _, hypothesis, because, candidates = max(rounds, key=lambda each: each[0])
            self._round = _Round(hypothesis, because, len(candidates))
            self._seen.update(map(repr, candidates))
            self._propose(candidates, 0)

    def _hypotheses(self) -> Iterator[tuple[Hypothesis, str, float, Iterable[Values]]]:
        """Each with what speaks for it, how strongly in normal scores, and its possible doses."""
        beliefs, incumbent, rng = self._beliefs, self._incumbent, self._rng
        doses = Doses(self.space, beliefs.axes, incumbent, schedules=self.settings.schedules)
        for hypothesis, because, strength in ranked_hypotheses(incumbent.evidence):
            yield hypothesis, because, _SUPPORT * strength, doses.remedies(hypothesis, _POOL, rng)
        if portfolio := beliefs.prior.portfolio:
            # Once the trials can speak, the model alone says what other tasks are worth.
            support = 0.0 if self.iterations else math.inf
            yield ELSEWHERE, "the prior", support, map(doses.towards, portfolio)
        if self._answered >= _ENOUGH_FOR_THE_MODEL:
            because = f"the model of {self._answered} results"
            yield UNTRIED, because, 0.0, doses.nearby(2 * _POOL, rng)

    def _most_promising(self, changes: Iterable[Values], count: int) -> tuple[list[Values], float]:
        """The untried candidates that the model would try, and their mean upper bound."""
        now, beliefs = self._incumbent.trial.values, self._beliefs
        whole = (dict(sorted(self.space.over(now, own).items())) for own in changes if own)
        pool = list({repr(x): x for x in whole if repr(x) not in self._seen}.values())
        promise = np.zeros(len(pool))
        if pool and beliefs.has_signal:
            mean, deviation = beliefs.predict(np.array([beliefs.axes.row(x) for x in pool]))
            # Each gets a bound of its own, or all would crowd around one guess.
            promise = mean + deviation * self._rng.exponential(size=len(pool)).clip(max=2)
        chosen: list[int] = []
        reshapers = 0
        for index in np.argsort(-promise, kind="stable"):
            reshapes = any(pool[index].get(key) != now.get(key) for key in RESHAPING)
            reshapers += reshapes
            if len(chosen) < count and (not reshapes or reshapers <= _RESHAPERS):
                chosen.append(index)
        return [pool[index] for index in chosen], float(promise[chosen].mean()) if chosen else 0

    def _hopeful(self, brief: list[Request]) -> list[Request]:
        best = self._incumbent.rank

        def promises(tried: Request) -> bool:
            close = tried.evidence.all_solved and tried.rank.score > BRIEF_SLACK * best.score
            return tried.rank > best or close

        return sorted(filter(promises, brief), key=lambda x: x.rank, reverse=True)[:_PROMOTED]

    def _conclude(self, now: _Round, results: list[Request]) -> None:
        before, gain = self._incumbent, 0.0
        best = max(results or now.brief, key=lambda tried: tried.rank, default=None)
        adopted = bool(best and now.brief and results and best.rank > before.rank)
        if best and adopted:
            self._incumbent = best
            unsolved = not before.evidence.all_solved
            gain = 1.0 if unsolved else 1 - best.rank.score / before.rank.score
        self._refuted = [] if gain >= self.settings.min_gain else [*self._refuted, now.hypothesis]
        after, first = (best or before).trial, self.study.requests[0]
        pairs = {key: (self._value(before, key), value) for key, value in after.values.items()}
        self.iterations.append(
            Iteration(
                len(self.iterations) + 1,
                f"{now.hypothesis.name} ({now.because}): {now.hypothesis.claim}",
                now.candidates,
                {key: pair for key, pair in pairs.items() if pair[0] != pair[1]},
                best.evidence if best else None,
                before.evidence,
                (first if first.fitness else before).evidence,
                adopted,
            )
        )

    def _propose(self, candidates: Sequence[Values], rung: int) -> None:
        self._plan += [Proposal(self.space.encode(each), rung, each) for each in candidates]

    def _value(self, tried: Request, key: str) -> Any:
        return tried.trial.values.get(key, self.space.defaults[key])
