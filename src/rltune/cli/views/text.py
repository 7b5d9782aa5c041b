"""Cells, tables and phrases that the views share."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from rltune.workflows.display import duration, quantity

Data: TypeAlias = dict[str, Any]


def cell(value: Any) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def near(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path


def work(data: Data) -> str:
    seconds = data["seconds"]
    return (
        f"{quantity(data['env_steps'])} steps in {duration(seconds['total'])}, of which "
        f"{duration(seconds['compile'])} preparing programs"
    )
