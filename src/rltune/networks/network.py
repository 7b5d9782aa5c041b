"""A network is a trunk (an encoder, then an optional latent layer) with heads on top."""

from collections.abc import Hashable
from types import ModuleType

import numpy as np

from rltune.config.network import ENCODERS, NetworkSettings
from rltune.networks.encoders import Encoder
from rltune.networks.layers import Layer, Width, apply_layers, init_hidden, init_linear, trim_layers
from rltune.trees import Array, Tree


class Network:
    def __init__(self, settings: NetworkSettings) -> None:
        self.settings = settings
        self.encoder: Encoder = ENCODERS.implementation(settings.encoder)(settings)

    @property
    def shape(self) -> Hashable:
        """What a program fixes besides the parameters' shapes, which already hold the widths."""
        return self.settings.model_dump_json(exclude={"hidden", "latent", "head_hidden"})

    def init_trunk(self, rng: np.random.Generator, inputs: int) -> tuple[Tree, Width]:
        encoder, features = self.encoder.init(rng, inputs)
        sizes = [self.settings.latent] if self.settings.latent else []
        latent, features = init_hidden(rng, features, sizes, self.settings.layer_norm)
        return {"encoder": encoder, "latent": latent}, features

    def init_head(
        self, rng: np.random.Generator, features: Width, outputs: int, gain: float
    ) -> list[Layer]:
        hidden, width = init_hidden(
            rng, features, self.settings.head_hidden, self.settings.layer_norm
        )
        return [*hidden, init_linear(rng, width, Width.exact(outputs), gain)]

    def trunk(self, xp: ModuleType, params: Tree, carry: Tree, x: Array) -> tuple[Array, Tree]:
        # A stored policy has no entry for a part without arrays.
        features, carry = self.encoder.apply(xp, params.get("encoder"), carry, x)
        return apply_layers(xp, params.get("latent", []), features, self.settings.activation), carry

    def head(self, xp: ModuleType, params: list[Layer], features: Array) -> Array:
        return apply_layers(xp, params, features, self.settings.activation)

    def trim(self, trunk: Tree, head: list[Layer], inputs: int) -> tuple[Tree, list[Layer]]:
        """A trunk and a head without their padding."""
        features = len([*trunk["latent"], *head][0]["weights"])
        encoder, width = self.encoder.trim(trunk["encoder"], inputs, features)
        latent, width = trim_layers(trunk["latent"], width)
        return {"encoder": encoder, "latent": latent}, trim_layers(head, width)[0]
