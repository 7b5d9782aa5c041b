"""The sections on how one agent learned."""

from collections.abc import Iterator, Sequence

from rltune.config.credentials import shareable
from rltune.config.yaml import to_yaml
from rltune.phrases import signed
from rltune.reporting.html.charts import LEADING, MUTED, Chart
from rltune.reporting.html.page import Code, Item, Section
from rltune.reporting.text.blocks import Table, cell
from rltune.reporting.text.judging import info_table
from rltune.results.diagnostics import stored_findings
from rltune.store.events import Decision
from rltune.store.stored import Row, Stored, series

BANDS = (
    "A line is the median over seeds of the score on validation episodes, and its band is their "
    "range. A seed that has stopped keeps its last score."
)
_NOT_DIAGNOSTIC = {
    "steps",
    "seconds",
    "work",
    "elapsed",
    "updates",
    "episodes",
    "member",
    "cycle",
    "capped",
}
_SHOWN_ELSEWHERE = ("score", "gamma", "gae_lambda")
_MOST_DECISIONS, _MOST_TERMS = 500, 16


def learning_curves(stored: Stored) -> Section:
    chart = Chart("Score", "Steps").band("All seeds", stored.curves())
    if len(stored.learners) > 1 and (name := stored.leading_learner()):
        chart.line(f"{name}, the best", series(stored.learners[name], "score"), LEADING)
    return Section("Learning curve", [chart, BANDS] if chart.traces else [])


def of_one_agent(stored: Stored, rows: Sequence[Row]) -> Iterator[Section]:
    """The sections on the agent that the run returns, whose metrics are `rows`."""
    yield Section("Constraints", list(_constraints(stored, rows)))
    yield Section("Info in the test", list(info_table(stored.result.get("evaluation") or {})))
    yield Section("Reward terms", list(_reward_terms(rows)))
    yield Section("Gamma and lambda", list(_horizons(rows)))
    yield Section("The supervisor's decisions", list(_decisions(stored)))
    yield Section("Diagnostics", list(_diagnostics(stored, rows)))
    has_best = stored.run.best_config.exists()
    title = "The winning config" if stored.result else "The best config so far"
    yield Section(title, [Code(to_yaml(shareable(stored.leading_config)))] if has_best else [])


def _constraints(stored: Stored, rows: Sequence[Row]) -> Iterator[Item]:
    for own in stored.config.get("constraints") or ():
        name = f"{own.get('info')}.{own.get('reduce', 'sum')}"
        if points := series(
            [{**x.get("constraints", {}), "steps": x["steps"]} for x in rows], name
        ):
            chart = Chart(f"{name} in validation", "Steps").line(name, points, LEADING)
            for side in (side for side in ("min", "max") if own.get(side) is not None):
                chart.line(side, [(points[end][0], own[side]) for end in (0, -1)], MUTED)
            yield chart


def _reward_terms(rows: Sequence[Row]) -> Iterator[Item]:
    terms = list(dict.fromkeys(name for row in rows for name in row.get("terms", ())))
    if len(terms) > 1:
        chart = Chart("Each term's weighted reward a step, in training", "Steps")
        for name in terms[:_MOST_TERMS]:
            chart.line(name, [(x["steps"], x["terms"][name]) for x in rows if "terms" in x])
        yield chart


def _horizons(rows: Sequence[Row]) -> Iterator[Item]:
    traces = {name: points for name in ("gamma", "gae_lambda") if (points := series(rows, name))}
    yield from (Chart(name, "Steps", small=True).line("", x) for name, x in traces.items())


def _decisions(stored: Stored) -> Iterator[Item]:
    latest = {(x.learner, x.validation, x.role): x for x in stored.journal.events(Decision)}
    acted = [each for each in latest.values() if each.action != "continue"]
    if latest:
        yield f"{len(latest):,} consultations, of which {len(acted):,} did not just continue."
    if not acted:
        return
    chart = Chart("Fitness when each was proposed", "Steps")
    for status in dict.fromkeys(each.status for each in acted):
        own = [each for each in acted if each.status == status]
        chart.dots(status, [(x.step, x.fitness) for x in own], [x.reason for x in own])
    yield chart
    rows = [("Learner", "Step", "Action", "Changes", "Status", "Why", "The adviser's reasoning")]
    for x in acted[:_MOST_DECISIONS]:
        changes = ", ".join(f"{term} {signed(change, 2)}" for term, change in x.changes.items())
        what = x.learner, str(x.step), cell(x.action), changes, x.status
        rows.append((*what, x.reason, x.reasoning))
    yield Table(rows)


def _diagnostics(stored: Stored, rows: Sequence[Row]) -> Iterator[Item]:
    if not rows:
        return
    found = stored_findings(stored, rows, solved=bool(stored.result.get("solved")))
    lines = [(x.severity.capitalize(), x.message, x.advice) for x in found]
    yield Table([("Severity", "Finding", "Advice"), *lines]) if lines else "Nothing looks wrong."
    names = dict.fromkeys(k for row in rows for k, x in row.items() if type(x) in (int, float))
    for name in names:
        points = series(rows, name)
        varies = len({value for _, value in points}) > 1
        if varies and name not in _NOT_DIAGNOSTIC and not name.startswith(_SHOWN_ELSEWHERE):
            yield Chart(name, "", small=True).line("", points)
