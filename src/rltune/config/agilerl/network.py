"""A manifest's `network` block, with the limits that `mutation.network` adds to it."""

from typing import Any

from rltune.config.agilerl.reader import REQUIRED, Block
from rltune.config.fields import Integer
from rltune.config.network import Widths

ACTIVATIONS = {
    "Tanh": "tanh",
    "ReLU": "relu",
    "LeakyReLU": "leaky_relu",
    "ELU": "elu",
    "GELU": "gelu",
}
_OTHER_ENCODERS = (
    "channel_size",
    "hidden_state_size",
    "num_blocks",
    "mlp_config",
    "cnn_config",
    "vector_space_mlp",
)
_ONLY_MLP = "rltune runs manifests with MLP encoders."
_LIMITS = "population.mutation.limits"


def read_network(network: Block, beneath: Block, *, evolves: bool) -> None:
    """`beneath` holds the limits that apply where `network` gives none."""
    encoder, head = network.block("encoder_config"), network.block("head_config")
    for block in (network, encoder):
        block.only("arch", "mlp", fix=_ONLY_MLP)
    head.only("arch", "mlp", fix="A head is an MLP.")
    for key in _OTHER_ENCODERS:
        if key in encoder:
            encoder.refuse(key, _ONLY_MLP)
    network.only("simba", False, fix=_ONLY_MLP)
    network.only("squash_output", False, fix="rltune's PPO clips actions to their bounds.")
    network.ignore("random_seed", "has_evolvable_encoder")

    stated = network.get("arch") or encoder.get("arch")
    latent = network.put("latent_dim", "network.latent", 128 if stated else 32, Integer)
    hidden = _read_layers(encoder, "network.", [64, 64])
    head_hidden = _read_layers(head, "network.head_", [64])
    head.put("output_vanish", "network.output_vanish", True)
    head.only("output_activation", fix="A head's outputs are used as they are.")
    encoder.only(
        "output_activation", encoder.get("activation", "ReLU"), fix="Make it equal activation."
    )
    encoder.ignore("output_vanish", "min_hidden_layers", "max_hidden_layers")

    below_encoder, below_head = beneath.block("encoder"), beneath.block("head_net")
    below_encoder.ignore("min_hidden_layers", "max_hidden_layers")
    for own, below, what, part, defaults, sizes in (
        (network, beneath, "latent_dim", "latent", (16 if stated else 8, 128), [latent]),
        (encoder, below_encoder, "mlp_nodes", "hidden", (8, 256), hidden),
        (head, below_head, "mlp_nodes", "head_hidden", (8, 256), head_hidden),
        (head, below_head, "hidden_layers", "head_layers", (1, 6), [len(head_hidden)]),
    ):
        if not evolves:
            own.ignore(f"min_{what}", f"max_{what}")
            continue
        for end, prefix, default in zip(("low", "high"), ("min", "max"), defaults, strict=True):
            key = f"{prefix}_{what}"
            limit = own.put(
                key, f"{_LIMITS}.{part}.{end}", below.get(key, default, Integer), Integer
            )
            if outside := [x for x in sizes if (x < limit if end == "low" else x > limit)]:
                own.invalid(key, limit, f"the network starts at {outside[0]}, so widen the limit")


def activation_of(block: Block, key: str, name: Any) -> str:
    if not isinstance(name, str) or name not in ACTIVATIONS:
        block.refuse(key, f"Choose from: {', '.join(ACTIVATIONS)}.")
    return ACTIVATIONS[name]


def _read_layers(block: Block, prefix: str, default: list[int]) -> list[int]:
    sizes = list(block.get("hidden_size", REQUIRED if block.given else default, Widths))
    block.out.put(f"{prefix}hidden", sizes, block.name("hidden_size"))
    activation = activation_of(block, "activation", block.get("activation", "ReLU"))
    block.out.put(f"{prefix}activation", activation, block.name("activation"))
    block.put("layer_norm", f"{prefix}layer_norm", True)
    if block.get("init_layers", True, bool) is False:
        block.out.idle.append(block.name("init_layers"))  # weights always start orthogonal
    return sizes
