"""The table of all of a search's trials, the failed ones too, and the same as CSV."""

import math
from collections.abc import Iterator
from typing import Any

from rltune.config.credentials import shareable
from rltune.config.overrides import split_key
from rltune.phrases import duration, quantity
from rltune.reporting.html.page import Download, Item, Quantity
from rltune.reporting.text.blocks import Table, cell
from rltune.results.trials import Row, TrialTable
from rltune.store.stored import Stored

_MOST_ROWS, _MOST_SETTINGS = 1000, 16
_HEADINGS = "Trial", "Outcome", "Score", "Steps", "Time", "Why"
_NOTE = (
    "Score is a trial's best validation, which is partly luck, and trials differ in length. So the "
    "agent was chosen on other episodes, and need not be the highest here."
)


def section(stored: Stored) -> Iterator[Item]:
    rows = TrialTable(stored.config, stored.journal).rows()
    if len(rows) < 2:
        return
    keys = [key for key in rows[0] if "." in key]
    for key in keys:
        if any(isinstance(row[key], str | list | dict) for row in rows) or key.startswith("env."):
            for row in rows:
                row[key] = shareable(row[key], tuple(split_key(key)))
    winner, shown = stored.result.get("winner"), keys[:_MOST_SETTINGS]

    def order(row: Row) -> tuple[bool, float]:
        score = -math.inf if row["score"] is None else stored.sign * row["score"]
        return row["trial"] != winner, -score

    if not stored.result:  # the journal does not say who is training just now
        rows = [row | {"state": "unfinished"} if row["state"] == "paused" else row for row in rows]
    table = [
        (*_outcome(row, winner), *(_setting(row[key]) for key in shown))
        for row in sorted(rows, key=order)[:_MOST_ROWS]
    ]
    yield Table([(*_HEADINGS, *(key.removeprefix("algorithm.") for key in shown)), *table])
    cut = f" The first {_MOST_ROWS:,} of {len(rows):,} are shown." if rows[_MOST_ROWS:] else ""
    yield _NOTE + cut
    yield Download("trials.csv", {key: [row[key] for row in rows] for key in rows[0]})


def _outcome(row: Row, winner: int | None) -> tuple[Any, ...]:
    state = "infeasible" if row["feasible"] is False else row["state"]
    steps, seconds = row["steps"], row["seconds"]
    return (
        str(row["trial"]),
        "returned" if row["trial"] == winner else "failed" if row["error"] else state,
        _setting(row["score"]),
        Quantity(quantity(steps), steps),
        Quantity(duration(seconds), seconds),
        row["error"] or row["reason"],
    )


def _setting(value: Any) -> str | Quantity:
    text = cell(value)
    return Quantity(text, value) if isinstance(value, float) and "," in text else text
