"""The changes to an incumbent that would put a hypothesis to the test."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rltune.config.experiment import varied
from rltune.search.methods.remedies import DECAY, RESHAPING, Hypothesis
from rltune.search.model import draws
from rltune.search.model.axes import Axes
from rltune.search.space import Space, Values
from rltune.search.study import Request
from rltune.trees import Array

_MOST_CHANGES = 3
_FIRST_DOSE, _DOSES = 3.0, (1.4, 4.0)


class Doses:
    def __init__(self, space: Space, axes: Axes, incumbent: Request, *, schedules: bool) -> None:
        self._space, self._axes, self._incumbent = space, axes, incumbent
        self._schedules, self._row = schedules, axes.row(incumbent.trial.values)

    def remedies(
        self, hypothesis: Hypothesis, count: int, rng: np.random.Generator
    ) -> Iterator[Values]:
        """The textbook remedy, then others at random."""
        for attempt in range(count):
            moves, size, dose = list(hypothesis.moves), _MOST_CHANGES, _FIRST_DOSE
            if attempt:
                moves = [moves[index] for index in rng.permutation(len(moves))]
                size = int(rng.integers(1, _MOST_CHANGES + 1))
                dose = math.exp(rng.uniform(*np.log(_DOSES)))
            changes: Values = {}
            for key, direction in moves:
                if len(changes) < size and key in self._space.dimensions and key not in changes:
                    changes |= self._moved(key, direction, dose)
            yield changes

    def nearby(self, count: int, rng: np.random.Generator) -> Iterator[Values]:
        """Moves in any direction, that compile nothing."""
        rows = draws.nearby(self._row[None], ~self._axes.among(RESHAPING), count, rng)
        return (x for x in map(self.towards, rows) if len(x) <= _MOST_CHANGES)

    def towards(self, row: Array) -> Values:
        """The changes that lead to a row of the model, without a new shape."""
        moved = dict(zip(self._axes.keys, row != self._row, strict=True))
        changes: Values = {}
        for key, value in self._axes.values(row).items():
            if moved[key] and key not in RESHAPING:
                changes |= self._starting_at(key, value)
        return changes

    def _moved(self, key: str, direction: int, dose: float) -> Values:
        start = varied(key, self._now(key))
        if direction == DECAY:
            # To a tenth, some time after a run would usually have ended.
            until = min(1.0, float(f"{dose * self._incumbent.evidence.progress:.2g}"))
            decays = self._schedules and until and start
            return {key: {"start": start, "end": start / 10, "until": until}} if decays else {}
        return self._starting_at(key, self._space.scaled(key, start, dose**direction))

    def _starting_at(self, key: str, value: Any) -> Values:
        if value == varied(key, now := self._now(key)):
            return {}
        return {key: now | {"start": value} if isinstance(now, dict) else value}

    def _now(self, key: str) -> Any:
        return self._incumbent.trial.values.get(key, self._space.defaults[key])
