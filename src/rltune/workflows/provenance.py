"""What a run was made from, so that resuming notices when that has changed."""

import platform
import sys
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rltune.config.experiment import Config
from rltune.config.sources import references
from rltune.errors import InputError
from rltune.plugins import source_file
from rltune.store.runs import Run

_PACKAGES = ("rltune", "jax", "jaxlib", "optax", "numpy", "gymnasium")


def manifest(workflow: str, config: Config) -> dict[str, Any]:
    files = (_code_file(reference) for _, reference in references(config.to_dict()))
    return {
        "workflow": workflow,
        "command": sys.argv,
        "platform": platform.platform(terse=True),
        "versions": {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        "code": {str(file): _digest(file) for file in files if file},
    }


def require_unchanged(run: Run) -> None:
    for name, digest in run.read_manifest()["code"].items():
        if _digest(Path(name)) != digest:
            raise InputError(
                f"RUN: {name} has changed since {run.id} started, so its results may no longer "
                "apply. Restore the file, or pass --allow-changed."
            )


def _code_file(reference: str) -> Path | None:
    """Finds a module's file without importing it."""
    if ":" not in reference:
        return None
    if file := source_file(reference):
        return file
    stem = reference.rpartition(":")[0].replace(".", "/")
    names = f"{stem}.py", f"{stem}/__init__.py"
    candidates = (Path(folder, name).absolute() for folder in (*sys.path, ".") for name in names)
    return next((file for file in candidates if file.is_file()), None)


def _digest(file: Path) -> str | None:
    return sha256(file.read_bytes()).hexdigest() if file.is_file() else None
