"""Results as IPython and Jupyter show them: what the command would print, as text or as HTML."""

from collections.abc import Iterator
from typing import Any

from rltune import plugins
from rltune.errors import hidden
from rltune.phrases import counted
from rltune.registry import WORKFLOWS
from rltune.reporting.html.markup import fragment
from rltune.reporting.text import runs
from rltune.reporting.text.blocks import Block, Table, cell, lines
from rltune.results.trials import Trials

_VIEWS = {
    "Evaluation": "runs:evaluation",
    "Recording": "runs:recording",
    "Explanation": "studies:explanation",
    "Subset": "studies:subset",
}
_MOST_ROWS = 50
_STYLE = (
    "<style>.rltune td,.rltune th{text-align:left!important;vertical-align:top}"
    ".rltune .table{overflow-x:auto}.rltune .facts td:first-child{font-weight:bold}</style>"
)


def as_text(result: Any) -> str:
    return hidden("\n".join(lines(_blocks(result))))


def as_html(result: Any) -> str:
    # These classes keep MathJax from reading the text between two dollar signs as a formula.
    opening = '<div class="rltune tex2jax_ignore mathjax_ignore">'
    return f"{opening}{_STYLE}{hidden(fragment(_blocks(result)))}</div>"


def _blocks(result: Any) -> Iterator[Block]:
    name = type(result).__name__
    if isinstance(result, Trials):
        yield from _trials(result)
    elif name in _VIEWS:
        yield from plugins.load(f"rltune.reporting.text.{_VIEWS[name]}", "view")(result.to_dict())
    else:
        workflows = (key for key, x in WORKFLOWS.items() if x.result.endswith(f":{name}"))
        yield from runs.result(result.to_dict(), next(workflows, None))


def _trials(trials: Trials) -> Iterator[Block]:
    shown = trials[:_MOST_ROWS]
    yield counted(int(trials), "trial") + (
        f"; the first {len(shown)}:" if trials[len(shown) :] else ""
    )
    if shown:
        yield Table([list(shown[0]), *([cell(value) for value in row.values()] for row in shown)])
