"""A manifest's `algorithm` block, and the ranges in which its settings mutate."""

import math
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from rltune.config.agilerl.reader import REQUIRED, Block
from rltune.config.fields import Fraction, Integer, NonNegative, Number, Steps
from rltune.errors import InputError, suggest


class Setting(NamedTuple):
    ours: str
    default: Any
    kind: Any = NonNegative


PPO_SETTINGS = {
    "lr": Setting("algorithm.learning_rate", 1e-4),
    "batch_size": Setting("algorithm.batch_size", 64, Steps),
    "learn_step": Setting("algorithm.n_steps", 4096, Steps),
    "update_epochs": Setting("algorithm.n_epochs", 4, Steps),
    "gamma": Setting("algorithm.gamma", 0.99, Fraction),
    "gae_lambda": Setting("algorithm.gae_lambda", 0.95, Fraction),
    "clip_coef": Setting("algorithm.clip_range", 0.2, Fraction),
    "ent_coef": Setting("algorithm.ent_coef", 0.01, Fraction),
    "vf_coef": Setting("algorithm.vf_coef", 0.5, Fraction),
    "max_grad_norm": Setting("algorithm.max_grad_norm", 0.5),
    "target_kl": Setting("algorithm.target_kl", None),
    "action_std_init": Setting("algorithm.log_std_init", 0.6, Number),
}

_VALUE_LOSS_FACTOR = 0.5  # AgileRL halves the squared error


def ours(name: str, value: Any, n_envs: int) -> Any:
    if name == "learn_step":  # it counts the steps of all environments together
        return max(1, math.ceil(value / n_envs))
    return value * _VALUE_LOSS_FACTOR if name == "vf_coef" else value


def theirs(name: str, value: Any, n_envs: int) -> Any:
    if name == "learn_step":
        return value * n_envs
    return value / _VALUE_LOSS_FACTOR if name == "vf_coef" else value


def read_algorithm(block: Block, n_envs: int) -> None:
    block.get("name", REQUIRED)
    block.only("name", "PPO", fix="rltune runs manifests for PPO.")
    block.only("recurrent", False, fix="rltune's PPO has no recurrent encoder.")
    for name, setting in PPO_SETTINGS.items():
        value = block.get(name, setting.default, setting.kind)
        block.out.put(setting.ours, ours(name, value, n_envs), block.name(name))
    block.put("share_encoders", "network.shared", True)
    if (own := block.get("num_envs", n_envs, Integer)) != n_envs:
        block.invalid("num_envs", own, f"make it equal environment.num_envs, which is {n_envs}")
    block.ignore("normalize_images", "max_seq_len", "bptt_sequence_type", "rollout_buffer_config")


def read_ranges(ranges: Block, n_envs: int) -> None:
    mutable = [name for name in PPO_SETTINGS if name != "action_std_init"]
    for name in ranges:
        if name not in mutable:
            fix = suggest(name, mutable)
            raise InputError(f"{ranges.name(name)}: not a number that PPO can mutate. {fix}")
        block, setting = ranges.block(name, REQUIRED), PPO_SETTINGS[name]
        low, high = (block.get(end, REQUIRED, setting.kind) for end in ("min", "max"))
        if low > high:
            block.invalid("min", low, f"make it at most max, which is {high}")
        span = {
            "low": ours(name, low, n_envs),
            "high": ours(name, high, n_envs),
            "shrink": block.get("shrink_factor", 0.8, Fraction),
            "grow": block.get("grow_factor", 1.2, Annotated[Number, Field(ge=1)]),
        }
        ranges.out.put(f"population.space.{setting.ours}", span, block.path)
