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


class NetworkSettings(Section):
    """Subclass this to give an encoder settings of its own."""

    encoder: str = "mlp"
    hidden: Widths = (64, 64)
    latent: Width | None = None
    head_hidden: Widths = ()
    activation: Literal["tanh", "relu", "elu", "gelu", "silu"] = "tanh"
    layer_norm: bool = False
    shared: bool = False  # one encoder for actor and critic
