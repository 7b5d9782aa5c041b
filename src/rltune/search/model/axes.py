"""The coordinates in which the model sees a space, where near means alike.

A row has one number from 0 to 1 for each dimension, as a point of the space does. It differs from
the point in two ways: numeric choices lie in order, and a reward weight has a logarithmic scale.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rltune.config.experiment import varied
from rltune.config.search import Dimension
from rltune.search.space import Space, Values
from rltune.trees import Array

WEIGHT_RANGE = 10  # a weight is drawn from a tenth of its value to ten times
_LEFT_OUT = 1.8  # the scale goes on below the tenth by this factor, and all of that is zero
_INACTIVE = 0.5
_UNLIKE = 0.5  # each of two choices without an order lies so far along an axis of its own


class Axes:
    def __init__(self, space: Space) -> None:
        self.keys = list(space.dimensions)
        self._given = space.dimensions
        self._defaults = self._varied(space.defaults)
        self._weights = {
            key: value
            for key, dimension in space.dimensions.items()
            if _is_a_weight(key, dimension, value := self._defaults[key])
        }
        scales = {key: self._scale(key) for key in self.keys}
        self._space = space.with_dimensions(scales, self._unsigned(self._defaults))
        self._unordered = {
            index: len(dimension.choices)
            for index, dimension in enumerate(scales.values())
            if dimension.choices and not _are_numbers(dimension.choices)
        }
        widths = [self._unordered.get(index, 1) for index in range(len(self.keys))]
        self.owners = np.repeat(np.arange(len(self.keys)), widths)  # each feature's dimension
        self.base = self.row({})

    def __len__(self) -> int:
        return len(self.keys)

    def row(self, values: Mapping[str, Any]) -> Array:
        """Where the config with `values` applied lies, or else the nearest one in the space."""
        own = self._unsigned(self._varied(values))
        for key, dimension in self._space.dimensions.items():
            value, choices = own.get(key, self._space.defaults[key]), dimension.choices
            if choices and _are_numbers([*choices, value]):
                own[key] = choices[int(np.abs(np.subtract(choices, value, dtype=float)).argmin())]
        return np.array(self._space.encode(own))

    def values(self, row: Array) -> Values:
        values = self._space.decode(row.tolist())
        for key in self._weights.keys() & values.keys():
            weight, (low, high) = self._weights[key], self._given[key].bounds
            size = values[key] if values[key] >= abs(weight) / WEIGHT_RANGE else 0.0
            values[key] = min(max(math.copysign(size, weight) + 0.0, low), high)
        return values

    def holds(self, values: Mapping[str, Any]) -> bool:
        """Whether the config lies in the space, so that its row is not just the nearest."""
        whole = self._defaults | self._varied(values)
        active = self._space.decode(self.row(values).tolist())
        return all(self._given[key].holds(whole[key]) for key in active)

    def identity(self, values: Mapping[str, Any]) -> str:
        """The same for all ways of writing one config, with or without its defaults."""
        active = self._space.decode(self.row(values).tolist())
        whole = self._defaults | dict(values)
        return repr([(key, _plain(whole[key])) for key in active])

    def features(self, rows: Array) -> Array:
        """Rows as vectors whose distances mean something: [rows, len(owners)]."""
        active, columns = self._space.are_active(rows), []
        for index, dimension in enumerate(self._space.dimensions.values()):
            column, count = rows[:, index], len(dimension.choices or ())
            chosen = np.minimum((column * count).astype(int), count - 1)
            if index in self._unordered:
                columns.append(_UNLIKE * (chosen[:, None] == np.arange(count)) * active[:, [index]])
            else:
                column = (chosen + 0.5) / count if count else column
                columns.append(np.where(active[:, index], column, _INACTIVE)[:, None])
        return np.hstack(columns)

    def among(self, keys: Iterable[str]) -> Array:
        """A mask of the dimensions."""
        return np.isin(self.keys, list(keys))

    def _scale(self, key: str) -> Dimension:
        dimension = self._given[key]
        if dimension.choices and _are_numbers(dimension.choices):
            return dimension.model_copy(update={"choices": sorted(dimension.choices)})
        if key not in self._weights:
            return dimension
        near, far = sorted(map(abs, dimension.bounds))
        least = abs(self._weights[key]) / WEIGHT_RANGE
        low = near if near >= least else least / _LEFT_OUT
        return dimension.model_copy(update={"low": low, "high": far, "log": True})

    def _unsigned(self, values: Mapping[str, Any]) -> Values:
        weights = {key for key in self._weights if _are_numbers([values.get(key)])}
        return {key: abs(x) if key in weights else x for key, x in values.items()}

    def _varied(self, values: Mapping[str, Any]) -> Values:
        """A schedule counts by its start, unless it is itself one of the choices."""
        choices = {key: dimension.choices or () for key, dimension in self._given.items()}
        return {
            key: x if x in choices.get(key, ()) else varied(key, x) for key, x in values.items()
        }


def _is_a_weight(key: str, dimension: Dimension, value: Any) -> bool:
    """Whether it is a plain range of one sign around a reward weight's value."""
    (low, high), is_plain = dimension.bounds, not (dimension.choices or dimension.log)
    if not (key.startswith("reward.weights.") and is_plain and _are_numbers([value])):
        return False
    return bool(value and low * high >= 0 and low <= value <= high and not dimension.integer)


def _are_numbers(values: Iterable[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, int | float) else value
