"""A table of numbers with a label for each row, in a column or in a file of their own."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rltune.errors import InputError, suggest
from rltune.tables.numbers import decimal_mark, number, numbers
from rltune.tables.table import Table, read_table

FEWEST_ROWS, MAX_LABELS = 10, 1000
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # as pandas writes one
_FLAGS = {"true": 1.0, "false": 0.0}
_NO_LABEL = ("", "nan", "n/a", "#n/a")
_LARGEST = float(np.finfo(np.float32).max) ** 0.5  # their squares must stay finite


class Labelled(NamedTuple):
    features: NDArray[np.float32]
    arms: NDArray[np.int64]  # places in `labels`
    labels: list[str]  # sorted
    heading: str


def read_labelled(
    path: Path, own_file: Path | None, label: str | None, ignore: Sequence[str], decimal: str | None
) -> Labelled:
    table = _opened(path, label, (2, 1) if own_file else (2,))
    source = _opened(own_file, label, (1,)) if own_file else table
    if len(source.rows) != len(table.rows):
        raise InputError(
            f"{source.path}: has {len(source.rows):,} labels, and {path} has {len(table.rows):,} "
            "rows. Give each row one label."
        )
    column = _column(source, label, "label") if label else _likely_label(source)
    left_out = {_column(table, name, "ignore") for name in ignore} | {-1 if own_file else column}
    used = [index for index in _named(table) if index not in left_out]
    if not used or len(table.rows) < FEWEST_ROWS:
        raise InputError(
            f"{path}: has {len(table.rows)} rows of {len(used)} features. It takes at least "
            f"{FEWEST_ROWS} rows, and a feature."
        )
    mark = decimal or decimal_mark(table, used, "env.kwargs.decimal")
    features = np.column_stack([_feature(table, index, mark) for index in used])
    return Labelled(
        features.astype(np.float32), *_labels(source, column, mark), source.header[column]
    )


def _opened(path: Path, label: str | None, widths: Sequence[int]) -> Table:
    """A header of one cell is the last resort, since a title looks the same."""

    def is_header(fewest: int, cells: Sequence[str]) -> bool:
        names = [cell for cell in cells if not _INDEX.fullmatch(cell)]
        numeric = [x for x in names if any(number(x, mark) is not None for mark in ".,")]
        counted = numeric == [str(index) for index in range(len(numeric))]  # pandas's, for no names
        return len(names) >= fewest and (counted or label in names)

    for fewest in widths[:-1]:
        with suppress(InputError):
            return read_table(path, partial(is_header, fewest), "the columns")
    return read_table(path, partial(is_header, widths[-1]), "the columns")


def _named(table: Table) -> list[int]:
    return [index for index, name in enumerate(table.header) if not _INDEX.fullmatch(name)]


def _likely_label(table: Table) -> int:
    """The only column of words, or else the last."""

    def is_word(cell: str) -> bool:
        return cell.lower() not in _FLAGS and any(map(str.isalpha, cell)) and not number(cell, ".")

    words = [x for x in _named(table) if table.rows and all(is_word(r[x]) for r in table.rows)]
    return words[0] if len(words) == 1 else _named(table)[-1]


def _column(table: Table, name: str, field: str) -> int:
    if name not in table.header:
        fix = suggest(name, table.header)
        raise InputError(f"env.kwargs.{field}: {table.path} has no column {name!r}. {fix}")
    return table.header.index(name)


def _feature(table: Table, column: int, mark: str) -> NDArray[np.float64]:
    cells = table.cells(column)
    if all(cell.lower() in _FLAGS for cell in set(cells)):
        return np.array([_FLAGS[cell.lower()] for cell in cells])
    values = numbers(table, column, mark)
    if (huge := np.flatnonzero(abs(values) > _LARGEST)).size:
        raise table.mistake(int(huge[0]), column, "which is too large. Rescale the column.")
    return values


def _labels(table: Table, column: int, mark: str) -> tuple[NDArray[np.int64], list[str]]:
    cells = table.cells(column)
    distinct = dict.fromkeys(cells)
    if missing := [cell for cell in distinct if cell.lower() in _NO_LABEL]:
        raise table.mistake(cells.index(missing[0]), column, "not a label. Fill it in.")
    values = {cell: x for cell in distinct if (x := number(cell, mark)) is not None}
    if len(values) == len(distinct):  # so 1.0 is 1, and 2 comes before 10
        names = {cell: f"{values[cell]:.15g}" for cell in sorted(values, key=values.__getitem__)}
    else:
        names = {cell: cell for cell in sorted(distinct)}
    arms = {name: arm for arm, name in enumerate(dict.fromkeys(names.values()))}
    if not 2 <= len(arms) <= MAX_LABELS:
        raise InputError(
            f"{table.path}: {table.header[column]} has {len(arms):,} distinct labels, and it takes "
            f"2 to {MAX_LABELS:,}. Name another column in env.kwargs.label."
        )
    return np.array([arms[names[cell]] for cell in cells]), list(arms)
