"""The contract of an environment that is pure JAX and fuses with its learner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from jax import Array

from rltune.spaces.layout import Spaces
from rltune.trees import Tree


class Outcome(NamedTuple):
    terms: dict[str, Array | float]  # they sum to the environment's own reward
    terminated: Array | bool
    info: Mapping[str, Array] = {}  # has the `info_keys`; a dict, so that JAX can map over it


class CompiledEnv(ABC):
    """One environment; the engine batches it, limits its episodes and resets it.

    Subclasses are frozen dataclasses whose fields are the keyword arguments they reproduce.
    """

    terms: ClassVar[tuple[str, ...]]
    info_keys: ClassVar[tuple[str, ...]] = ()
    max_episode_steps: ClassVar[int]
    threshold: ClassVar[float | None] = None
    step_seconds: ClassVar[float] = 2e-7  # roughly, for planning

    @property
    @abstractmethod
    def spaces(self) -> Spaces: ...

    @abstractmethod
    def reset(self, key: Array) -> Tree: ...

    @abstractmethod
    def observe(self, state: Tree) -> Array: ...

    @abstractmethod
    def step(self, state: Tree, action: Array, key: Array) -> tuple[Tree, Outcome]:
        """`action` is in the environment's own space."""
