"""Where a config comes from: a preset, a file or a mapping, and then overrides."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from rltune.config import agilerl, zoo
from rltune.config.algorithm import ALGORITHMS
from rltune.config.experiment import Config, parse_config
from rltune.config.overrides import lookup, with_overrides
from rltune.config.yaml import read_yaml
from rltune.errors import InputError, brief, suggest
from rltune.plugins import source_file

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

_PRESETS = Path(__file__).parent / "presets"


def load_config(source: Source, overrides: Mapping[str, Any]) -> tuple[Config, list[str]]:
    """The validated config, and notes for the user on how it was read."""
    source, entry = _file_and_entry(source)
    data, notes = _read(source)
    path = Path(source) if isinstance(source, str | os.PathLike) else Path.cwd() / "config"
    if zoo.is_zoo_file(data):
        overrides = dict(overrides)
        entry, algo = entry or overrides.get("env.id"), overrides.pop("algorithm.name", None)
        data, notes = zoo.translate(data, path, entry, algo)
    elif entry:
        raise InputError(f"CONFIG: {path} is one config, with no entry {entry!r}. Leave that out.")
    elif agilerl.is_manifest(data):
        data, notes = agilerl.translate(data, path.parent)
    config = parse_config(_anchored(with_overrides(data, overrides), Path.cwd()))
    defaults = dict(config.algorithm.defaults)
    if cap := config.env.max_instances:
        defaults["env.n_envs"] = min(cap, defaults.get("env.n_envs", config.env.n_envs))
    return config.with_defaults(defaults), notes


def presets() -> dict[str, Path]:
    files = sorted(_PRESETS.rglob("*.yaml"))
    stems = (file.relative_to(_PRESETS).with_suffix("").as_posix() for file in files)
    return {":".join(stem.rsplit(".", 1)): file for stem, file in zip(stems, files, strict=True)}


def references(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each dotted key that may point at a user's code, with its value."""
    wrappers = lookup(data, "env.wrappers")
    count = len(wrappers) if isinstance(wrappers, list) else 0
    keys = ["env.id", "algorithm.name", "network.encoder", "score.function"]
    keys += ["search.method", "population.method"]
    for key in keys + [f"env.wrappers.{index}.id" for index in range(count)]:
        if isinstance(value := lookup(data, key), str):
            yield key, value


def _file_and_entry(source: Source) -> tuple[Source, str | None]:
    """Splits FILE:ENTRY. An environment's id may hold colons and slashes too."""
    if isinstance(source, str | os.PathLike) and not os.path.exists(source):  # noqa: PTH110
        parts = re.fullmatch(r"(.+?\.(?:ya?ml|json)):(.+)", os.fspath(source))
        return (parts[1], parts[2]) if parts else (source, None)
    return source, None


def _read(source: Source) -> tuple[Mapping[str, Any], list[str]]:
    if source is None or isinstance(source, Mapping):
        return source or {}, []
    name = os.fspath(source)
    if source_file(name) or name.endswith(".py"):
        example = name if source_file(name) else f"{name}:Name"
        raise InputError(f"CONFIG: {name} is code, not a config. Pass it as --env {example}.")
    if os.path.exists(name):  # noqa: PTH110 - unlike Path.exists, never raises
        return _read_file(Path(name)), []
    if name in presets():
        return _read_file(presets()[name]), []
    env, _, algorithm = name.rpartition(":")
    if env and algorithm in ALGORITHMS.built_in:
        note = f"There is no tuned preset {name}; starting from general defaults."
        return {"env": {"id": env}, "algorithm": {"name": algorithm}}, [note]
    if name.endswith((".yaml", ".yml", ".json")):
        raise InputError(f"CONFIG: there is no file {name}. Check the path.")
    raise InputError(
        f"CONFIG: {name!r} is neither a file nor a preset. {suggest(name, presets())} "
        "For any other environment, pass --env."
    )


def _read_file(path: Path) -> dict[str, Any]:
    data = read_yaml(path)
    if not isinstance(data, dict):
        found = "is empty" if data is None else f"holds {brief(data)}, not settings"
        raise InputError(f"{path}: {found}. The smallest config is `env: {{id: CartPole-v1}}`.")
    return _anchored(data, path.parent)


def _anchored(data: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Makes paths to code absolute, so that the run resumes from any directory."""
    absolute = {
        key: f"{(folder / file).resolve()}:{reference.rpartition(':')[2]}"
        for key, reference in references(data)
        if (file := source_file(reference)) and (folder / file).is_file()
    }
    return with_overrides(data, absolute)
