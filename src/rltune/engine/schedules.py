"""Settings as data: a table of curves that the compiled program evaluates at each update."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from rltune.algorithms.base import Settings
from rltune.config.experiment import Config
from rltune.config.fields import Schedule
from rltune.trees import Tree

Fields: TypeAlias = tuple[tuple[str, str], ...]  # each setting's name and dtype

_KINDS = ("linear", "cosine", "exponential", "decay")


class Controls(NamedTuple):
    """Everything about a learner that changes without compiling."""

    curves: Tree  # [setting, (start, end, kind, after, until, warmup)]
    reward_weights: Tree
    horizon: Tree  # the steps that schedules span
    rollout_length: Tree

    @classmethod
    def of(cls, config: Config, terms: tuple[str, ...]) -> "Controls":
        data = config.algorithm.data()
        return cls(
            np.array([_curve(data[name]) for name in sorted(data)], np.float32),
            np.array(config.reward.multipliers(terms), np.float32),
            np.float32(config.train.steps),
            np.int32(config.algorithm.rollout_length),
        )

    def settings(self, fields: Fields, steps: Array) -> Settings:
        start, end, kind, after, until, warmup = self.curves.T
        progress = jnp.clip((steps / self.horizon - after) / (until - after), 0, 1)
        warming, rising = progress < warmup, end + (start - end) * progress / warmup
        progress = (progress - warmup) / (1 - warmup)
        eased = jnp.where(kind == 1, (1 - jnp.cos(jnp.pi * progress)) / 2, progress)
        eased = jnp.where(kind == 3, jnp.expm1(-2 * progress) / np.expm1(-2), eased)
        values = jnp.where(
            kind == 2, start * (end / start) ** progress, start + (end - start) * eased
        )
        values = jnp.where(warming, rising, values)
        named = {name: values[row].astype(dtype) for row, (name, dtype) in enumerate(fields)}
        return {**named, "steps": steps}


def fields_of(data: Mapping[str, float | Schedule]) -> Fields:
    dtypes: dict[type, str] = {bool: "bool", int: "int32"}
    return tuple((name, dtypes.get(type(data[name]), "float32")) for name in sorted(data))


def _curve(value: float | Schedule) -> tuple[float, ...]:
    if isinstance(value, Schedule):
        return (
            value.start,
            value.end,
            _KINDS.index(value.kind),
            value.after,
            value.until,
            value.warmup,
        )
    return value, value, 0, 0, 1, 0
