"""Follows a study's results, and predicts scores and costs from a bounded number of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rltune.search.model.axes import Axes
from rltune.search.model.mixture import Mixture, Prediction, Runs, normal_scores
from rltune.search.model.prior import Prior, Source
from rltune.search.space import Space, Values
from rltune.search.study import Request, Study, Trial
from rltune.seeds import derive
from rltune.trees import Array

_MOST_RESULTS, _MOST_PENDING = 80, 16
_BEST_KEPT, _FIRST_KEPT = 32, 16  # the first are spread over the whole space
_RIDGE = 0.1
_REACH = 0.4


class _Seen(NamedTuple):
    request: Request
    row: Array
    features: Array
    others: Array  # other tasks' predictions
    merit: tuple[float, ...]
    lot: int  # of those that may be forgotten, the lowest goes


class Beliefs:
    def __init__(self, space: Space, study: Study, sources: Sequence[Source], base: Values) -> None:
        """`base` has the values that all trials of the search start from."""
        self.axes, self._study, self._base = Axes(space), study, base
        self.prior = Prior(self.axes, sources)
        self._pending: dict[int, _Seen] = {}
        self._results: list[_Seen] = []
        self._mixture: Mixture | None = None

    def expect(self, proposal: int) -> None:
        """Takes in the request that one of the study's proposals made, if it made one."""
        _, request = self._study.proposals[proposal]
        if request.proposals[0] != proposal:
            return
        row = self.axes.row(request.trial.values)
        features = self.axes.features(row[None])
        others, lot = self.prior.predict(features), derive(request.number, "forgetting")
        self._pending[request.number] = _Seen(request, row, features[0], others[0], (), lot)
        self._mixture = None

    def learn(self, request: Request) -> None:
        """Takes in the result of a request that was expected, once."""
        if not (seen := self._pending.pop(request.number, None)):
            return
        results, self._mixture = self._results, None
        results.append(seen._replace(merit=merit(request)))
        if len(results) > _MOST_RESULTS:
            later = sorted(range(_FIRST_KEPT, len(results)), key=lambda x: results[x].merit)
            del results[min(later[:-_BEST_KEPT], key=lambda x: results[x].lot)]

    @property
    def has_signal(self) -> bool:
        return len({seen.merit for seen in self._results}) > 1

    @property
    def is_noise(self) -> bool:
        """Whether seeds, more likely than not, explain the results as much as settings do."""
        return bool(self._fitted().weights[:, -1].sum() > 0.5)

    def predict(self, rows: Array) -> Prediction:
        features = self.axes.features(rows)
        return self._fitted().predict(features, self.prior.predict(features))

    def of_trials(self, trials: Sequence[Trial]) -> Prediction:
        return self.predict(np.array([self.axes.row(trial.values) for trial in trials]))

    def rank(self, trials: Sequence[Trial]) -> list[Trial]:
        """Best first. Longer training and met constraints outrank any expected score.

        The model cannot tell a config outside the space from its neighbours inside, so such a
        trial keeps the place that its own score gave it.
        """
        if not (trials and self.has_signal):
            return list(trials)
        means = dict(zip(trials, self.of_trials(trials).mean, strict=True))

        def standing(trial: Trial) -> tuple[int, bool, float]:
            return trial.rung, bool(trial.fitness and trial.fitness.is_feasible), means[trial]

        placed = list(filter(self._is_in_the_space, trials))
        ranked = iter(sorted(placed, key=standing, reverse=True))
        return [next(ranked) if trial in placed else trial for trial in trials]

    def leading_rows(self, count: int) -> Array:
        """The tried configs with the best expected scores."""
        features, others = self._stacked(self._results)
        best = np.argsort(-self._fitted().predict(features, others).mean, kind="stable")
        return np.array([self._results[index].row for index in best[:count]])

    def crowding(self, rows: Array) -> Array:
        """1 at a config that was asked for, and 0 from about the usual gap between such on."""
        seen, _ = self._stacked(self._known())
        own = self.axes.features(rows)
        squares = (own * own).sum(1)[:, None] + (seen * seen).sum(1) - 2 * own @ seen.T
        # The dimensions that count are those in which the configs have spread.
        spread = np.bincount(self.axes.owners, seen.var(0)) + 1e-9
        reach = _REACH * len(seen) ** -((spread**2).sum() / spread.sum() ** 2)
        return np.exp(-squares.min(1) / reach**2)

    def log_costs(self, rows: Array) -> Array:
        """Of training these, less the mean of all so far. Costs multiply, so a plane fits them."""
        # A scout had done some of its training before the search.
        tried = [x for x in self._results if x.request.trial not in self._study.scouts]
        tried = [x for x in tried if x.request.evidence.cost > 0]
        if not tried:
            return np.zeros(len(rows))
        features, _ = self._stacked(tried)
        centre, centred = features.mean(0), features - features.mean(0)
        costs = np.array([self._log_cost(seen.request) for seen in tried])
        ridge = centred.T @ centred + _RIDGE * np.eye(len(centre))
        return (self.axes.features(rows) - centre) @ np.linalg.solve(ridge, centred.T @ costs)

    def _is_in_the_space(self, trial: Trial) -> bool:
        others = (trial.values.keys() | self._base.keys()) - set(self.axes.keys)
        alike = all(trial.values.get(key) == self._base.get(key) for key in others)
        return alike and self.axes.holds(trial.values)

    def _log_cost(self, request: Request) -> float:
        rungs = self._study.rungs
        before = 0 if request.paused_at is None else rungs[request.paused_at]
        return math.log(request.evidence.cost / (rungs[request.rung] - before))

    def _fitted(self) -> Mixture:
        if not self._mixture:
            results = self._results
            seen = self._known()
            features, others = self._stacked(seen)
            scores = normal_scores([each.merit for each in results])
            rungs = np.array([len(self._study.rungs) - 1 - x.request.rung for x in seen])
            learners = np.array([each.request.trial.number for each in seen])
            processes = self.prior.processes(features[: len(results)], scores)
            self._mixture = Mixture(processes, Runs(features, rungs, learners, scores), others)
        return self._mixture

    def _known(self) -> list[_Seen]:
        return [*self._results, *list(self._pending.values())[-_MOST_PENDING:]]

    @staticmethod
    def _stacked(seen: Sequence[_Seen]) -> tuple[Array, Array]:
        return np.array([x.features for x in seen]), np.array([x.others for x in seen])


def merit(request: Request) -> tuple[float, ...]:
    """What ranks a result for the model. A failure is last.

    A timed seed that was stopped is censored, and how soon depends on the leader of that moment.
    Seconds for each solved seed put such trials on one scale with the rest.
    """
    evidence = request.evidence
    if not (request.fitness and evidence.seeds):
        return request.rank
    if not evidence.solved:
        return -math.inf, request.fitness.curve
    return -evidence.seconds * evidence.seeds / evidence.solved, request.fitness.curve
