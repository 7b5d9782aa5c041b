"""Cells, tables and phrases that the views share."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from rich.cells import cell_len

from rltune.phrases import duration, number, printable, quantity, spread


class Sketch(str):
    """A picture in characters. A page leaves it out, and draws its own."""


class Table(NamedTuple):
    rows: Sequence[Sequence[Any]]
    headed: bool = True  # by its first row


Data: TypeAlias = dict[str, Any]
Block: TypeAlias = str | Table


def cell(value: Any) -> str:
    if value is None:
        return "-"
    return number(value) if isinstance(value, float) else str(value)


def lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Renders the blocks for standard output. Headings are bold if that is a terminal."""
    for block in blocks:
        if isinstance(block, Table):
            yield from _table_lines(block)
        else:
            yield printable(block)


def _table_lines(table: Table) -> Iterator[str]:
    rows = [
        line
        for row in table.rows
        for line in zip_longest(*(printable(x).expandtabs().split("\n") for x in row), fillvalue="")
    ]
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
    bold = "\x1b[1m{}\x1b[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else "{}"
    for index, row in enumerate(rows):
        cells = [x + " " * (width - cell_len(x)) for x, width in zip(row, widths, strict=False)]
        if not table.headed:
            cells[0] = bold.format(cells[0])
        line = "  ".join(cells).rstrip(" ")
        yield bold.format(line) if table.headed and not index else line


def labelled(label: str, texts: Iterable[str]) -> list[tuple[str, str]]:
    """Rows of a table, of which the first has the label."""
    return [("" if index else label, text) for index, text in enumerate(texts)]


def settings_lines(settings: Data, unchanged: str) -> list[str]:
    return [
        f"{key} = {number(value, 12) if type(value) is float else value}"
        for key, value in settings.items()
    ] or [unchanged]


def with_spread(mean: float, std: float) -> str:
    deviation = spread(std, mean)
    return number(mean) if deviation == "0" else f"{number(mean)} +/- {deviation}"


def in_twin(scored: Data) -> str:
    return " in the twin" if scored.get("twin") else ""


def near(path: str) -> str:
    """The path relative to the working directory, if it lies within that."""
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path


def work(data: Data) -> str:
    seconds = data["seconds"]
    return (
        f"{quantity(data['env_steps'])} steps in {duration(seconds['total'])}, of which "
        f"{duration(seconds['compile'])} preparing programs"
    )
