"""Maps the unit cube, where methods search, to settings."""

import math
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

import numpy as np

from rltune.config.search import Dimension
from rltune.errors import InputError
from rltune.trees import Array

Point: TypeAlias = tuple[float, ...]
Values: TypeAlias = dict[str, Any]  # by dotted key

_DIGITS = 4  # enough for any setting, and few enough to read
_TINY = 1e-12


class Space:
    """The searched dimensions. `defaults` has the config's values of them and their conditions."""

    def __init__(
        self,
        dimensions: Mapping[str, Dimension],
        defaults: Mapping[str, Any],
        integers: Collection[str] = (),
    ) -> None:
        self.dimensions, self.defaults, self._integers = dict(dimensions), defaults, integers
        self._parents_first = parents_first(dimensions)

    def __len__(self) -> int:
        return len(self.dimensions)

    def with_dimensions(
        self, dimensions: Mapping[str, Dimension], defaults: Mapping[str, Any]
    ) -> "Space":
        """The same settings on other scales."""
        return Space(dimensions, defaults, self._integers)

    def are_active(self, points: Array) -> Array:
        """Whether each dimension's conditions hold at each point."""
        places = {key: index for index, key in enumerate(self.dimensions)}
        active = np.ones(points.shape, bool)
        for key in filter(places.__contains__, self._parents_first):
            for parent, wanted in self.dimensions[key].when.items():
                if parent not in places:
                    active[:, places[key]] &= matches(self.defaults[parent], wanted)
                    continue
                met = self._meets(parent, points[:, places[parent]], wanted)
                active[:, places[key]] &= active[:, places[parent]] & met
        return active

    def _meets(self, key: str, units: Array, wanted: Any) -> Array:
        dimension, integer = self.dimensions[key], key in self._integers
        if choices := dimension.choices:
            met = np.array([matches(choice, wanted) for choice in choices])
            return met[np.minimum((units * len(choices)).astype(int), len(choices) - 1)]
        return np.array([matches(_decode(dimension, x, integer), wanted) for x in units.tolist()])

    def decode(self, point: Sequence[float]) -> Values:
        """The active dimensions' values; the others keep the config's."""
        units, active = dict(zip(self.dimensions, point, strict=True)), {}
        for key in self._parents_first:
            if key not in units:
                active[key] = self.defaults[key]
            elif all(
                parent in active and matches(active[parent], wanted)
                for parent, wanted in self.dimensions[key].when.items()
            ):
                active[key] = _decode(self.dimensions[key], units[key], key in self._integers)
        return {key: active[key] for key in self.dimensions if key in active}

    def encode(self, values: Mapping[str, Any]) -> Point:
        """The point nearest to the config with `values` applied."""
        return tuple(
            _encode(dimension, values.get(key, self.defaults[key]), key in self._integers)
            for key, dimension in self.dimensions.items()
        )

    def over(self, base: Mapping[str, Any], values: Mapping[str, Any]) -> Values:
        """`values` on top of `base`, less those of `base` whose conditions they undo."""
        merged = {**base, **values}
        for key in self._parents_first:
            conditions = self.dimensions[key].when if key in self.dimensions else {}
            undone = (
                (parent in merged and not matches(merged[parent], wanted))
                or (parent in base and parent not in merged)
                for parent, wanted in conditions.items()
            )
            if key not in values and any(undone):
                merged.pop(key, None)
        return merged

    def scaled(self, key: str, value: Any, factor: float) -> Any:
        """The allowed value nearest to `factor` times `value`, unless that goes the other way."""
        dimension, integer = self.dimensions[key], key in self._integers
        if not (size := _size(dimension, value)):
            return value
        if dimension.choices:
            options = dimension.choices
        else:
            aim = 1 - 1 / (size * factor) if dimension.log == "complement" else size * factor
            options = [_decode(dimension, _encode(dimension, aim, integer), integer)]
        ratios = [(math.log((_size(dimension, x) or size) / size), x) for x in options]
        onward = [
            (abs(ratio - math.log(factor)), x) for ratio, x in ratios if ratio * (factor - 1) > 0
        ]
        return min(onward, key=lambda pair: pair[0], default=(0, value))[1]


def parents_first(dimensions: Mapping[str, Dimension]) -> list[str]:
    """The keys of the dimensions and of their conditions, each after those that it depends on."""
    conditions = {key: dimension.when for key, dimension in dimensions.items()}
    try:
        return list(TopologicalSorter(conditions).static_order())
    except CycleError as error:
        raise InputError(
            f"search.space: the conditions of {' and '.join(error.args[1][1:])} form a loop. "
            "Remove one `when`."
        ) from None


def _size(dimension: Dimension, value: Any) -> float | None:
    """What a factor multiplies: a number, the units of layers, or the horizon of a discount."""
    value = sum(value) if isinstance(value, list) else value
    if not isinstance(value, int | float) or value < 0:
        return None
    return 1 / max(1 - value, _TINY) if dimension.log == "complement" else max(value, _TINY)


def matches(value: Any, wanted: Any) -> bool:
    return value == wanted or (isinstance(wanted, list) and value in wanted)


def _decode(dimension: Dimension, unit: float, integer: bool) -> Any:
    if choices := dimension.choices:
        return choices[min(int(unit * len(choices)), len(choices) - 1)]
    start, end = _warped_range(dimension, integer)
    warped = start + unit * (end - start)
    if dimension.log == "complement":
        value = round(1 - float(f"{math.exp(-warped):.{_DIGITS}g}"), 15)
    elif dimension.log:
        value = math.exp(warped) if integer else float(f"{math.exp(warped):.{_DIGITS}g}")
    else:
        value = warped if integer else round(warped, _DIGITS - math.ceil(math.log10(end - start)))
    low, high = dimension.bounds
    value = min(max(value, low), high)
    return round(value) if integer else value


def _encode(dimension: Dimension, value: Any, integer: bool) -> float:
    if choices := dimension.choices:
        return (choices.index(value) + 0.5) / len(choices) if value in choices else 0.5
    value = value.get("start") if isinstance(value, dict) else value
    if not isinstance(value, int | float):
        return 0.5
    (low, high), (start, end) = dimension.bounds, _warped_range(dimension, integer)
    return (_warp(dimension, min(max(value, low), high)) - start) / (end - start)


def _warped_range(dimension: Dimension, integer: bool) -> tuple[float, float]:
    low, high = dimension.bounds
    margin = 0.5 if integer else 0  # so that the end values get a whole bin, like the others
    return _warp(dimension, low - margin), _warp(dimension, high + margin)


def _warp(dimension: Dimension, value: float) -> float:
    if dimension.log == "complement":
        return -math.log(1 - value)
    return math.log(value) if dimension.log else value
