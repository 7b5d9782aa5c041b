"""What the entry points' arguments have in common."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Overrides: TypeAlias = Mapping[str, Any] | None


def merged(overrides: Overrides, options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that were given win."""
    return {**(overrides or {}), **{k: v for k, v in options.items() if v is not None}}
