"""Finds the data and the modules that a config names, relative to where it is."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rltune.config.overrides import lookup, with_overrides
from rltune.config.references import references
from rltune.own_code import is_installed, module_file
from rltune.plugins import source_file

_ARGUMENTS = {"kwargs", "test_kwargs", "reset_options"}  # the keys of what a user's code is handed
_OF_A_PLACE = re.compile(r"(.*_)?(path|file|filename|dir|directory|folder|root)s?", re.IGNORECASE)
_LONGEST = 4096


def with_data_found(data: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Makes the paths among priors and arguments (an environment's, a wrapper's) absolute.

    Those that only the working directory has are taken from there.
    """

    def visit(value: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(value, dict):  # whose keys may be dotted, as in a search's space
            return {key: visit(x, (*keys, *str(key).split("."))) for key, x in value.items()}
        if isinstance(value, list | tuple):
            return [visit(item, keys) for item in value]
        if _ARGUMENTS.isdisjoint(keys) and keys != ("search", "priors"):
            return value
        if isinstance(value, os.PathLike):
            return str(folder.resolve() / Path(value).expanduser())
        return located(value, keys, folder) if isinstance(value, str) else value

    found: dict[str, Any] = visit(dict(data), ())
    if isinstance(own := lookup(found, "env.folder"), str) and own:
        return with_overrides(found, {"env.folder": _joined(folder, own).rstrip(os.sep) or os.sep})
    return found


def located(text: str, keys: tuple[str, ...], folder: Path) -> str:
    """The absolute path, if the text is one that is relative. Other text stays as it is.

    A plain word such as `train` is a path only under a name like `data_dir`, whatever exists.
    """
    is_spelled = re.search(r"[/\\]|\w\.\w", text)
    if not (is_spelled or any(map(_OF_A_PLACE.fullmatch, keys))):
        return text
    if not 0 < len(text) < _LONGEST or not text.isprintable() or Path(text).is_absolute():
        return text
    for base in (folder, Path.cwd()):
        if os.path.lexists(path := _joined(base, text)):
            return path
        if "*" in text and _has_matches(base, text):
            return path
    # A file that is yet to be written, a pattern of the user's own, or a misspelt name.
    within = re.match(r"\.\.?/(.*/)?(?!\.+/)[^/]+/", text)
    return _joined(folder, text) if within and os.path.isdir(_joined(folder, within[0])) else text  # noqa: PTH112


def with_modules_found(data: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Names by its file each module in `folder` that would not be imported by its name."""
    found = {}
    for key, reference in references(data):
        module, _, name = reference.rpartition(":")
        if source_file(reference) or not all(map(str.isidentifier, parts := module.split("."))):
            continue
        if not (file := module_file(module, [folder])):
            continue
        is_elsewhere = folder.resolve() != Path.cwd() and not is_installed(parts[0])
        if is_elsewhere or parts[0] in sys.stdlib_module_names:
            found[key] = f"{file.resolve()}:{name}"
    return with_overrides(data, found)


def _has_matches(folder: Path, pattern: str) -> bool:
    with suppress(OSError, ValueError):
        return any(folder.glob(pattern))
    return False


def _joined(folder: Path, text: str) -> str:
    """It keeps a last slash, which the user's code may count on to add a name."""
    path = os.path.normpath(folder.resolve() / os.path.expanduser(text))  # noqa: PTH111
    return path.rstrip(os.sep) + os.sep if text.endswith(("/", os.sep)) else path
