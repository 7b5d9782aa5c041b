"""Where and how each kind of config file writes a setting."""

from typing import Any, NamedTuple

from rltune.config import agilerl, solver, zoo
from rltune.config.experiment import Config
from rltune.config.overrides import lookup, split_key
from rltune.config.solver.tunables import MODELS, NAMES, spelled
from rltune.config.sources import Found

_THEIR_NAMES = {ours: theirs for theirs, ours in NAMES.items()}


class Entry(NamedTuple):
    path: list[str]
    value: Any


def spell(found: Found, config: Config, key: str) -> Entry | None:
    """The config's value at a dotted key, as this file would hold it. None if it cannot."""
    value = lookup(config.to_dict(), key)
    if solver.is_solver_file(found.data):
        return _for_solver(found.entry or next(iter(solver.variants(found.data))), config, key)
    if zoo.is_zoo_file(found.data):
        name = key.partition(".")[2]
        linear = isinstance(value, dict) and value == {**value, "end": 0} and len(value) == 2
        named_alike = key == "env.n_envs" or (
            key.startswith("algorithm.") and name in zoo.settings_of(config.algorithm.name)
        )
        if (
            config.env.id not in found.data
            or not named_alike
            or (isinstance(value, dict) and not linear)
        ):
            return None
        return Entry([config.env.id, name], f"lin_{value['start']}" if linear else value)
    return None if agilerl.is_manifest(found.data) else Entry(split_key(key), value)


def _for_solver(variant: str, config: Config, key: str) -> Entry | None:
    if key == "network.hidden":
        layers = {"encoder": "mlp", "hidden": list(config.network.hidden)}
        return next(
            (Entry([variant, "model_id"], k) for k, x in MODELS.items() if x == layers), None
        )
    if key in ("eval.every", "eval.after"):  # there they count rollouts
        name, steps = (
            ("freq", config.eval.every) if key == "eval.every" else ("warmup", config.eval.after)
        )
        epochs = max(1, round(steps / config.rollout_steps)) if steps else None
        return Entry([variant, f"eval_{name}_epochs"], epochs) if epochs else None
    theirs = _THEIR_NAMES.get(key)
    return Entry([variant, theirs], spelled(config)[theirs]) if theirs else None
