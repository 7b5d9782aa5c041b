"""The section on a `tune`'s scouts: the learners that might have become its result."""

from collections.abc import Iterator
from typing import Any

from rltune.config.credentials import shareable
from rltune.config.overrides import split_key
from rltune.phrases import duration, quantity
from rltune.reporting.html.charts import BESIDE_LEADING, LEADING, MUTED, Chart
from rltune.reporting.html.page import Item, Quantity
from rltune.reporting.text.blocks import Table, cell
from rltune.store.events import Cooling, Entered, JobFinished
from rltune.store.stored import Stored

_HEADINGS = "Trial", "Tried for", "Changes", "Highest score", "Steps", "Time", "Outcome"
_NOTE = (
    "Each line is one learner's score on the validation episodes. A fork starts from its parent's "
    "agent, and its steps and time include the parent's. Single runs say little about settings."
)


def section(stored: Stored) -> Iterator[Item]:
    entries = {entry.learner: entry for entry in stored.journal.events(Entered)}
    if not any(name in stored.learners for name in entries):
        return
    # Algorithms differ widely in the cost of a step, so only the budget's unit is fair to all.
    key, axis = ("steps", "Steps") if stored.budget.unit == "steps" else ("seconds", "Seconds")
    chart, leader = Chart("Score", f"{axis} of its own training"), stored.leading_learner()
    for index, (name, entry) in enumerate(entries.items()):
        if own := stored.learners.get(name):
            rows = stored.history(name)[-len(own) - 1 :]  # from where it was forked
            colour = BESIDE_LEADING[index] if index < len(BESIDE_LEADING) else MUTED
            points = [(row[key], row["score"]) for row in rows]
            label = f"{entry.trial}: {entry.reason}"
            chart.line(label, points, LEADING if name == leader else colour)
    yield from (chart, _NOTE)
    outcomes = _outcomes(stored)
    table = (_row(stored, x, entries, outcomes.get(x.learner, "")) for x in entries.values())
    yield Table([_HEADINGS, *table])


def _outcomes(stored: Stored) -> dict[str, str]:
    found = {
        name: "trained to the end" if name in event.steady else "cooled down"
        for event in stored.journal.events(Cooling)
        for name in event.until
    }
    errors = {job.learner: job.progress["error"] for job in stored.journal.events(JobFinished)}
    found |= {name: "failed" for name, error in errors.items() if error}
    return found | {str(stored.leading_learner()): "returned" if stored.result else "best so far"}


def _row(
    stored: Stored, entry: Entered, entries: dict[str, Entered], outcome: str
) -> tuple[Any, ...]:
    reason, before = entry.reason, {}
    if entry.parent:
        parent = entries[entry.parent]
        reason, before = f"{reason}, forked from trial {parent.trial}", parent.settings
    changes = ", ".join(
        f"{key} = {cell(shareable(value, tuple(split_key(key))))}"
        for key, value in entry.settings.items()
        if before.get(key) != value
    )
    figures = [Quantity("-", None)] * 3
    if rows := stored.history(entry.learner):
        scores = [row["score"] for row in rows if row.get("feasible", True)]
        best = max(scores, key=lambda score: stored.sign * score, default=None)
        steps, seconds = rows[-1]["steps"], rows[-1]["seconds"]
        shown = cell(best) if scores else "infeasible", quantity(steps), duration(seconds)
        figures = list(map(Quantity, shown, (best, steps, seconds)))
    return Quantity(str(entry.trial), entry.trial), reason, changes or "none", *figures, outcome
