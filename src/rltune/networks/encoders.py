"""Encoders turn a normalised observation, and a recurrent carry, into features."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

import numpy as np

from rltune.networks import surgery
from rltune.networks.layers import Cost, Layer, Width, apply_layers, init_hidden, trim_layers
from rltune.spaces.observations import Observations
from rltune.trees import Array, Tree


class Encoder(ABC):
    """`apply` must read widths from `params`: encoders that pad alike share one program.

    The inputs are the observation's features, followed by the action where a critic takes one.
    """

    def __init__(self, settings: Any, observations: Observations) -> None:
        self.settings, self.observations = settings, observations

    @abstractmethod
    def init(self, rng: np.random.Generator, inputs: int) -> tuple[Tree, Width]:
        """Parameters as dicts and lists of float32 NumPy arrays, and the features' width."""

    @abstractmethod
    def apply(self, xp: ModuleType, params: Tree, carry: Tree, x: Array) -> tuple[Array, Tree]:
        """Features and the next carry for a batch of observations."""

    def initial_carry(self, batch: int) -> Tree:
        """What a recurrent encoder remembers at the start of an episode."""
        return None

    def trim(self, params: Tree, inputs: int, features: int) -> tuple[Tree, int]:
        """The parameters without padding, and how many of the `features` are real."""
        return params, features

    def layers(self, params: Tree) -> list[Layer]:
        """The dense layers that it ends in. Only those get noise, and have their units revived."""
        return []

    def inherit(self, fresh: Tree, old: Tree, before: Any, rng: np.random.Generator) -> Tree:
        """Parameters like `fresh` that compute about what `old` did in the encoder `before`."""
        return old

    def cost(self, inputs: int) -> tuple[Cost, int]:
        """An estimate for planning, and the features' width."""
        hidden = self.settings.hidden
        return Cost.of_layers(inputs, hidden), hidden[-1] if hidden else inputs


class MLP(Encoder):
    def init(self, rng: np.random.Generator, inputs: int) -> tuple[Tree, Width]:
        return init_hidden(rng, Width.exact(inputs), self.settings.hidden, self.settings.layer_norm)

    def apply(self, xp: ModuleType, params: Tree, carry: Tree, x: Array) -> tuple[Array, Tree]:
        return apply_layers(xp, params or [], x, self.settings.activation), carry

    def trim(self, params: Tree, inputs: int, features: int) -> tuple[Tree, int]:
        return trim_layers(params, inputs)

    def layers(self, params: Tree) -> list[Layer]:
        return list(params)

    def inherit(self, fresh: Tree, old: Tree, before: Any, rng: np.random.Generator) -> Tree:
        surgery.inherit_in_order(fresh, old, rng)
        return fresh
