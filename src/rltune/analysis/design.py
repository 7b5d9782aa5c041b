"""Configurations as rows of numbers, with the settings that depend on each other grouped."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

INACTIVE = -1.0
_FEW = 8  # distinct values, up to which numbers count as choices
_DIGITS = 3


@dataclass(frozen=True)
class Setting:
    name: str
    values: Sequence[Any]  # wherever it is active
    parent: str | None = None
    when: Sequence[Any] = ()  # the parent's values that make it active

    @cached_property
    def choices(self) -> list[Any]:
        distinct = {_text(value): value for value in self.values}
        return sorted(distinct.values(), key=None if self.is_numeric else _text)

    @cached_property
    def is_numeric(self) -> bool:
        return all(map(_is_number, self.values))

    @cached_property
    def is_logarithmic(self) -> bool:
        """Whether the median is nearer to the middle of the range on that scale."""
        if not self.is_numeric or (low := self.choices[0]) <= 0 or self.choices[-1] < 10 * low:
            return False
        high, middle = self.choices[-1], median_low(self.values)
        linear = (middle - low) / (high - low)
        return bool(abs(math.log(middle / low, high / low) - 0.5) < abs(linear - 0.5))

    @cached_property
    def typical(self) -> Any:
        if self.is_numeric:
            return median_low(self.values)
        return json.loads(Counter(map(_text, self.values)).most_common(1)[0][0])

    def knows(self, value: Any) -> bool:
        return _is_number(value) if self.is_numeric else _text(value) in self._places

    def encode(self, value: Any) -> float:
        """The value's place in [0, 1]."""
        if not self.is_numeric:
            return self._places[_text(value)] / len(self._places)
        low, high = self.choices[0], self.choices[-1]
        value = min(max(value, low), high)
        if self.is_logarithmic:
            return math.log(value / low, high / low)
        return float((value - low) / (high - low or 1))

    def dimension(self) -> dict[str, Any]:
        """The values that were seen, as an entry of `search.space`."""
        when = {"when": {self.parent: list(self.when)}} if self.parent else {}
        if not self.is_numeric or len(self.choices) <= _FEW:
            return {"choices": self.choices, **when}
        ends = [self.choices[0], self.choices[-1]]
        rounded = [x if isinstance(x, int) else float(f"{x:.{_DIGITS}g}") for x in ends]
        low, high = rounded if rounded[0] < rounded[1] else ends
        return {"low": low, "high": high, "log": self.is_logarithmic, **when}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {_text(value): place for place, value in enumerate(self.choices)}


class Design:
    """A design matrix. A player is a setting together with those that it switches on."""

    def __init__(self, configs: Sequence[Mapping[str, Any]], defaults: Mapping[str, Any]) -> None:
        names = dict.fromkeys(name for config in configs for name in config)
        found = [_setting(name, configs) for name in names]
        self.settings = [x for x in found if len(x.choices) > 1 or len(x.values) < len(configs)]
        self.constants = {x.name: x.values[0] for x in found if x not in self.settings}
        self.players = [x.name for x in self.settings if not x.parent]
        self.owners = np.array([self.players.index(x.parent or x.name) for x in self.settings], int)
        self.rows = np.array([self.encode(config) for config in configs], np.float32)
        known = (x.name for x in self.settings if x.name in defaults and x.knows(defaults[x.name]))
        start = {x.name: x.typical for x in self.settings} | {k: defaults[k] for k in known}
        active = (x for x in self.settings if not x.parent or start[x.parent] in x.when)
        self.baseline = {x.name: start[x.name] for x in active}

    def encode(self, config: Mapping[str, Any]) -> NDArray[np.float32]:
        codes = [x.encode(config[x.name]) if x.name in config else INACTIVE for x in self.settings]
        return np.array(codes, np.float32)

    def sample(self, count: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """Random rows. Each player's values come from one real row, so that all are valid."""
        picks = rng.integers(len(self.rows), size=(count, len(self.players)))
        return np.take_along_axis(self.rows, picks[:, self.owners], 0)

    def of_players(self, players: Sequence[str]) -> list[Setting]:
        return [x for x in self.settings if (x.parent or x.name) in players]


def _setting(name: str, configs: Sequence[Mapping[str, Any]]) -> Setting:
    """The setting, whose parent is the first with few values that decides where it is active."""
    values = [config[name] for config in configs if name in config]
    if len(values) == len(configs):
        return Setting(name, values)
    for parent in configs[0]:
        if all(parent in config for config in configs):
            on = {_text(config[parent]) for config in configs if name in config}
            off = {_text(config[parent]) for config in configs if name not in config}
            if not on & off and len(on | off) <= _FEW:
                return Setting(name, values, parent, [json.loads(x) for x in sorted(on)])
    return Setting(name, values)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _text(value: Any) -> str:
    return repr(value) if _is_number(value) else json.dumps(value, sort_keys=True)
