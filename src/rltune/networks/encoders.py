"""Encoders turn a normalised observation, and a recurrent carry, into features."""

from abc import ABC, abstractmethod
from types import ModuleType

import numpy as np

from rltune.config.network import NetworkSettings
from rltune.networks.layers import Layer, Width, apply_layers, init_hidden, trim_layers
from rltune.trees import Array, Tree


class Encoder(ABC):
    """`apply` must read widths from `params`: encoders that pad alike share one program."""

    def __init__(self, settings: NetworkSettings) -> None:
        self.settings = settings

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
        """Its dense layers, if it consists of nothing else. Mutations change only those."""
        return []


class MLP(Encoder):
    def init(self, rng: np.random.Generator, inputs: int) -> tuple[Tree, Width]:
        return init_hidden(rng, Width.exact(inputs), self.settings.hidden, self.settings.layer_norm)

    def apply(self, xp: ModuleType, params: Tree, carry: Tree, x: Array) -> tuple[Array, Tree]:
        return apply_layers(xp, params or [], x, self.settings.activation), carry

    def trim(self, params: Tree, inputs: int, features: int) -> tuple[Tree, int]:
        return trim_layers(params, inputs)

    def layers(self, params: Tree) -> list[Layer]:
        return list(params)
