"""The sections on a search."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

from rltune import names
from rltune.inspection import course
from rltune.inspection.landscapes import of_search, rung_name, trial_settings
from rltune.phrases import counted
from rltune.reporting.html import scouts, settings, timeline, trials
from rltune.reporting.html.charts import LEADING, MUTED, Chart
from rltune.reporting.html.page import Item, Section
from rltune.reporting.html.training import BANDS
from rltune.store.events import Entered
from rltune.store.status import LIVE
from rltune.store.stored import Points, Row, Stored


def sections(stored: Stored) -> Iterator[Section]:
    timed = stored.config["search"].get("goal") == "time"
    told = course.scored(stored.journal)
    yield Section("The search as it happened", list(timeline.section(stored)))
    yield Section("Trials", list(trials.section(stored)))
    yield Section("The agents that competed", [] if timed else list(scouts.section(stored)))
    yield Section("Learning curves", list(_curves(stored, told)))
    if timed and told:  # beyond the ceiling, a fitness is a penalty and not a time
        everyone, ceiling = len(told), course.layout(stored.journal)["ceiling"]
        told = [x for x in told if -x.fitness.score <= ceiling]
        if unsolved := everyone - len(told):
            note = f"{unsolved:,} of {everyone:,} trials had a seed that was stopped unsolved."
            yield Section("Unsolved trials", [f"{note} The charts leave them out."])
    if broken := {x.trial for x in told if not x.fitness.is_feasible}:
        told = [x for x in told if x.fitness.is_feasible]
        note = f"{counted(len(broken), 'trial')} broke the constraints throughout a stretch."
        yield Section("Infeasible trials", [f"{note} The charts leave those stretches out."])
    yield Section("Search progress", list(_progress(stored, told, timed=timed)))
    if not told:
        return
    latest = {x.trial: x for x in told}
    ranked = sorted(latest.values(), key=lambda x: (x.until, x.fitness), reverse=True)
    configs = list(trial_settings(stored, (x.trial for x in ranked)).values())
    scores = [_value(stored, x, timed=timed) for x in ranked]
    measure, numbers = "seconds" if timed else "score", [x.trial for x in ranked]
    winner = stored.result.get("winner")
    marked = (numbers.index(winner), f"Trial {winner}, returned") if winner in numbers else None
    chart = settings.parallel_coordinates(configs, scores, measure, marked)
    note = "Trials that went further rank above those that stopped early."
    [(rung, _)] = Counter(x.until for x in reversed(told)).most_common(1)
    alike, by_trial = course.of_full_length(told, rung), dict(zip(numbers, configs, strict=True))
    slices = settings.slices(
        [by_trial[x.trial] for x in alike],
        [_value(stored, x, timed=timed) for x in alike],
        [f"Trial {x.trial}" for x in alike],
        measure,
    )
    note += f" The slices below have the trials of {rung_name(stored, rung)}."
    yield Section("Settings", [chart, note, *slices])
    if stored.status["state"] not in LIVE:  # fitting it would hold up a page that follows a run
        yield Section("Importance", list(settings.importance(lambda: of_search(stored))))
    if stored.config["search"].get("variance_penalty") and not timed:
        yield Section("The Pareto front", list(_pareto(stored, told)))


def _value(stored: Stored, told: course.Scored, *, timed: bool) -> float:
    return float(told.fitness.score * (-1 if timed else stored.sign))


def _curves(stored: Stored, told: list[course.Scored]) -> Iterator[Item]:
    """The search's leader against the config as given, on its latest test seeds if it has any."""
    if not told and stored.journal.has(Entered):
        return
    leader = max(told, key=lambda x: (x.until, x.fitness)).trial if told else 1
    learners, stage = {name: names.parse(name) for name in stored.learners}, names.SEED
    for parts in learners.values():
        if parts.stage.startswith("test") and parts.number != 1:
            leader, stage = parts.number, parts.stage
    key = "seconds" if course.layout(stored.journal).get("seconds_per_step") else "steps"
    title = "On the search's seeds" if stage == names.SEED else "On the test seeds"
    chart = Chart(title, key.capitalize())
    end = _trial_length(stored) if stage == names.SEED else math.inf  # scouts train on
    for trial in dict.fromkeys([leader, 1]):
        own = (name for name, x in learners.items() if (x.number, x.stage) == (trial, stage))
        curves = (_curve(stored.learners[name], key, end) for name in own)
        chart.band("The config as given" if trial == 1 else f"Trial {trial}", curves)
    if chart.traces:
        yield from (chart, BANDS)


def _trial_length(stored: Stored) -> float:
    """The steps or seconds of a whole trial, where the plan of a search for score sets them."""
    plan = course.layout(stored.journal)
    if not plan.get("scouts"):
        return math.inf
    return float(plan["rungs"][-1] * (plan["seconds_per_step"] or 1))


def _curve(rows: Sequence[Row], key: str, end: float) -> Points:
    """The scores up to the first at `end`."""
    last = bisect_left(rows, end, key=lambda row: row[key])
    return [(row[key], row["score"]) for row in rows[: last + 1]]


def _progress(stored: Stored, told: list[course.Scored], *, timed: bool) -> Iterator[Item]:
    if not told:
        return
    chart = Chart("Each trial", f"{stored.budget.unit.capitalize()} spent")
    chart.y = "Seconds to the threshold" if timed else "Score"
    rungs = sorted({x.until for x in told})
    for rung in rungs:
        own = [x for x in told if x.until == rung]
        points = [(x.spent, _value(stored, x, timed=timed)) for x in own]
        chart.dots(rung_name(stored, rung), points, [f"Trial {x.trial}" for x in own])
    leaders = course.improvements(course.of_full_length(told, rungs[-1]))
    best = [(x.spent, _value(stored, x, timed=timed)) for x in leaders]
    yield chart.line(
        "The search's leader", [*best, (told[-1].spent, best[-1][1])], LEADING, steps=True
    )


def _pareto(stored: Stored, told: list[course.Scored]) -> Iterator[Item]:
    full = course.of_full_length(told, max(x.until for x in told))
    if len(full) > 1:
        kept = course.pareto_front(full, stored.sign)
        chart = Chart("Score against its spread over episodes", "Standard deviation", "Score")
        for name, own, colour in ("Trials of full length", full, MUTED), ("Front", kept, LEADING):
            points = [(x.std, x.mean) for x in own]
            chart.dots(name, points, [f"Trial {x.trial}" for x in own], colour)
        yield chart.line("", [(x.std, x.mean) for x in kept], LEADING)
