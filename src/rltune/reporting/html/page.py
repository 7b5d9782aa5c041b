"""What a page is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from rltune.reporting.html.charts import Chart
from rltune.reporting.text.blocks import Table


class Code(NamedTuple):
    text: str


class Link(NamedTuple):
    text: str
    address: str


class Download(NamedTuple):
    """A CSV file."""

    name: str
    columns: Mapping[str, Sequence[Any]]


class Film(NamedTuple):
    kind: str  # mp4 or gif
    content: bytes
    description: str


class Choice(NamedTuple):
    """A box that puts a run into a comparison."""

    run_id: str


class Quantity(NamedTuple):
    """A cell that sorts by its value."""

    text: str
    value: float | None


Item: TypeAlias = str | Table | Chart | Code | Link | Download | Film


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Item]
    brief: bool = False  # one of the answers that the page opens with


@dataclass(frozen=True)
class Page:
    title: str
    answer: str
    sections: Sequence[Section]
    compares: bool = False  # its tables hold a `Choice` for each run
    censor: Callable[[str], str] = str  # for all of its text
