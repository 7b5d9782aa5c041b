"""Where a config comes from: a preset, a file or a mapping, and then overrides."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from rltune.config import agilerl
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
    data, notes = _read(source)
    if agilerl.is_manifest(data):
        folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path.cwd()
        data, notes = agilerl.translate(data, folder)
    return parse_config(_anchored(with_overrides(data, overrides), Path.cwd())), notes


def presets() -> dict[str, Path]:
    files = sorted(_PRESETS.glob("*.yaml"))
    return {":".join(file.stem.rsplit(".", 1)): file for file in files}


def references(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each dotted key that may point at a user's code, with its value."""
    wrappers = lookup(data, "env.wrappers")
    count = len(wrappers) if isinstance(wrappers, list) else 0
    keys = ["env.id", "algorithm.name", "network.encoder", "score.function"]
    keys += ["search.method", "population.method"]
    for key in keys + [f"env.wrappers.{index}.id" for index in range(count)]:
        if isinstance(value := lookup(data, key), str):
            yield key, value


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
