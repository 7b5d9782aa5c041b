"""A `tune` as it happened: its scouts, its trials and its finish on one axis."""

from collections.abc import Iterator
from itertools import pairwise

from rltune import names
from rltune.reporting.html.charts import BESIDE_LEADING, COLOURS, LEADING, MUTED, Chart
from rltune.reporting.html.page import Item
from rltune.store.events import Entered, StageBegan
from rltune.store.stored import Stored

_MOST_LINES = 24
_NOTE = (
    "Lines are the learners that could have become the agent, and run straight across a pause. "
    "A dot is the last validation of one of the search's trials, or of a run of its test."
)


def section(stored: Stored) -> Iterator[Item]:
    by_the_clock = all("elapsed" in row for row in stored.metrics)
    by_the_clock &= stored.budget.unit == "seconds"
    curves = _curves(stored, by_the_clock=by_the_clock)
    if not curves:
        return
    chart = Chart("Score", "Seconds since the start" if by_the_clock else "Steps of all learners")
    entries = {entry.learner: entry for entry in stored.journal.events(Entered)}
    leader = stored.leading_learner()
    others = {name: own[-1] for name, own in curves.items() if name not in entries}
    for label, in_search, colour in ("Trials", True, MUTED), ("The test", False, COLOURS[1]):
        own = [x for x in others if (names.parse(x).stage == names.SEED) == in_search]
        if own:
            labels = [f"Trial {names.parse(name).number}" for name in own]
            chart.dots(label, [others[name] for name in own], labels, colour)
    lines = [name for name in entries if name in curves]
    for index, name in enumerate(lines):
        if index < _MOST_LINES or name == leader:
            colour = LEADING if name == leader else BESIDE_LEADING[index % len(BESIDE_LEADING)]
            chart.line(f"{entries[name].trial}: {entries[name].reason}", curves[name], colour)
    if by_the_clock or stored.budget.unit == "steps":
        starts = [(x.spent, x.stage) for x in stored.journal.events(StageBegan)]
        end = max(own[-1][0] for own in curves.values())
        spans = pairwise([*starts, (end, "")])
        chart.stages([(start, until, name) for (start, name), (until, _) in spans if until > start])
    yield from (chart, _NOTE)


def _curves(stored: Stored, *, by_the_clock: bool) -> dict[str, list[tuple[float, float]]]:
    """Each learner's validations, at the run's seconds or at the steps of all learners by then."""
    curves: dict[str, list[tuple[float, float]]] = {}
    reached: dict[str, int] = {}
    forks = {x.learner for x in stored.journal.events(Entered) if x.parent}
    spent = 0
    for row in stored.metrics:
        name = row["learner"]
        if name in forks and name not in reached:
            inherited = stored.history(name)[: -len(stored.learners[name])]
            reached[name] = inherited[-1]["steps"] if inherited else 0
        spent += max(row["steps"] - reached.get(name, 0), 0)
        reached[name] = row["steps"]
        curves.setdefault(name, []).append(
            (row["elapsed"] if by_the_clock else spent, row["score"])
        )
    return curves
