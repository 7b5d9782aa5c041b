"""The network's settings: an encoder, an optional latent layer, and heads."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from rltune.config.fields import Integer, Section
from rltune.plugins import Registry

ENCODERS = Registry(
    "network.encoder",
    {"mlp": ("rltune.networks.encoders:MLP", "rltune.config.network:NetworkSettings")},
    methods=("init", "apply", "initial_carry", "trim"),
)

Width: TypeAlias = Annotated[Integer, Field(ge=1, le=8192)]
Widths: TypeAlias = Annotated[tuple[Width, ...], Field(max_length=16)]
Activation: TypeAlias = Literal["tanh", "relu", "leaky_relu", "elu", "gelu", "silu"]


class NetworkSettings(Section):
    """Subclass this to give an encoder settings of its own."""

    encoder: str = "mlp"
    hidden: Widths = (64, 64)
    latent: Width | None = None
    head_hidden: Widths = ()
    activation: Activation = "tanh"
    layer_norm: bool = False
    head_activation: Activation | None = None  # null: as in the trunk
    head_layer_norm: bool | None = None
    output_vanish: bool | None = None  # null: the algorithm sets its output layers' first scale
    shared: bool = False  # one encoder for actor and critic

    @property
    def widths(self) -> tuple[tuple[int, ...], int | None, tuple[int, ...]]:
        return self.hidden, self.latent, self.head_hidden
