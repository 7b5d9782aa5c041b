"""Whole pages: of one run, of several side by side, and of a folder of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rltune.config.credentials import shareable
from rltune.config.overrides import split_key
from rltune.inspection import history
from rltune.inspection.endings import ending_of, state_of
from rltune.phrases import counted, short_name
from rltune.reporting.html import reports, studies
from rltune.reporting.html.answers import of_standings
from rltune.reporting.html.page import (
    Choice,
    Code,
    Download,
    Film,
    Item,
    Link,
    Page,
    Quantity,
    Section,
)
from rltune.reporting.html.private import censor
from rltune.reporting.text import agents
from rltune.reporting.text import runs as text
from rltune.reporting.text.blocks import Data, Table, cell
from rltune.reporting.text.judging import sentence
from rltune.reporting.text.studies import standings
from rltune.results.diagnostics import stored_findings
from rltune.results.types import AgentResult, load_result
from rltune.store.runs import UNREADABLE, Run, why_unreadable
from rltune.store.stored import Stored

_LISTED = ("run_id", "env", "algorithm", "workflow", "state", "score", "verdict", "env_steps")
_LARGEST_FILM = 20_000_000  # bytes


def run_page(run: Run, *, address: str | None = None) -> Page:
    """A run's report. Given its `address` on the server, it has this machine's paths and links."""
    stored = Stored(run)
    summary, report = history.summarize(run), reports.report_of(stored)
    what = [short_name(cell(summary.get(key))) for key in ("env", "algorithm")]
    title = " · ".join([stored.workflow, *what, run.id])
    sections: list[Section] = []
    answer = "Its result cannot be read."
    try:
        answer = (
            report.answer(stored) + sentence(stored.result)
            if stored.result
            else _unfinished(stored)
        )
        sections += _ending(stored, by_path=bool(address))
        sections += _opening(stored, by_path=bool(address))
        for section in report.sections(stored):  # those before a damaged file stay
            sections.append(section)
    except UNREADABLE as error:
        sections.insert(
            0, Section("Part of this run cannot be shown", [why_unreadable(error)], brief=True)
        )
    sections.append(Section("Its runs", list(_within(run, address))))
    return Page(title, answer, sections, censor=censor([stored], shared=not address))


def comparison_page(runs: Sequence[Run], *, live: bool = False) -> Page:
    compared, stored = history.compare(runs), dict[str, Stored]()
    for run in runs:
        with suppress(*UNREADABLE):
            stored[str(run.path)] = Stored(run)
    answer, sections = "None of these runs can be read.", []
    groups = compared["tasks"] or [compared]
    if across := text.standings_across(compared):
        sections.append(
            Section(
                "Standings over the shared tasks", [*standings(across), *studies.standings(across)]
            )
        )
    for group in groups:
        sections += _compared(group, stored)
    readable = [x["run_dir"] for x in compared["runs"] if x["state"] != "unreadable"]
    if compared["tasks"]:
        answer = f"These runs are of {len(groups)} tasks, whose scores do not compare."
    elif readable:
        with suppress(*UNREADABLE):
            answer = of_standings(compared["standings"], stored[readable[0]].sign)
    title = f"compare · {counted(len(runs), 'run')}"
    return Page(title, answer, sections, censor=censor(stored.values(), shared=not live))


def list_page(folder: Path, summaries: Sequence[Data]) -> Page:
    if not summaries:
        return Page(str(folder), next(map(str, text.runs({"runs": []}))), [])
    first, *others = text.HEADINGS
    rows = [("", first, "Environment", "Algorithm", *others), *map(_listed, summaries)]
    columns = {key: [each.get(key) for each in summaries] for key in (*_LISTED, "seconds")}
    section = Section("", [Table(rows), Download("runs.csv", columns)])
    return Page(str(folder), counted(len(summaries), "run"), [section], compares=True)


def _unfinished(stored: Stored) -> str:
    state = state_of(stored.run, stored.status)
    progress = (stored.status.get("progress") or "").partition("\n")[0]
    how = "has failed" if state == "failed" else f"is {state}"
    return f"No result yet: the run {how}. {progress}".strip()


def _ending(stored: Stored, *, by_path: bool) -> Iterator[Section]:
    if ending := ending_of(stored.run, stored.status, by_path=by_path):
        first = "Mend that, and go on with:" if stored.status.get("error") else "Go on with:"
        cause, _, trace = ending.cause.partition("\n")
        yield Section("Why it ended", [cause, Code(trace)] if trace else [cause], brief=True)
        yield Section("To go on", [first, Code(ending.command)], brief=True)


def _opening(stored: Stored, *, by_path: bool) -> Iterator[Section]:
    run, data = stored.run, stored.result
    if not data:
        return
    typed = None
    if stored.entry.summary:  # which needs the fields that earlier releases lacked
        typed = load_result(
            run, shown_as=run if by_path else Run(Path(run.full_name)), trials=False
        )
    if not isinstance(typed, AgentResult):
        yield Section("", list(text.result(typed.to_dict() if typed else data, stored.workflow)))
        return
    data = typed.to_dict()
    if name := stored.leading_learner() if data["diagnostics"] else None:  # by today's rules
        found = stored_findings(stored, stored.history(name), solved=bool(typed.solved))
        data["diagnostics"] = list(map(asdict, found))
    command = (data["next_step"] or {}).get("command")
    for question, rows in agents.answers(data).items():
        shown = [(label, Code(x) if x == command else x) for label, x in rows]
        yield Section(question, [Table(shown, headed=False)] if rows else [], brief=True)
    yield Section("", [Table(list(agents.details(data)), headed=False)])
    yield Section("The best episode", list(_film(run)))


def _film(run: Run) -> Iterator[Item]:
    """What `rltune play --best` has left in the folder, unless the policy has changed since."""
    description = "The agent's best episode on the right, and untrained play on the left."
    for file in run.films:
        with suppress(FileNotFoundError):
            own = file.stat()
            if own.st_size <= _LARGEST_FILM and own.st_mtime >= run.policy.stat().st_mtime:
                yield from (Film(file.suffix[1:], file.read_bytes(), description), description)
                return


def _within(run: Run, address: str | None) -> Iterator[Item]:
    rows: list[tuple[Any, ...]] = []
    for inner in run.within():
        folder, own = inner.path.relative_to(run.path).as_posix(), history.summarize(inner)
        linked = address and own["state"] != "unreadable"
        name = Link(folder, f"{address}/{quote(folder)}") if linked else folder
        score = Quantity(text.summary(own)[3], own.get("score"))
        rows.append((name, own["state"], score, own["error"] or ""))
    if rows:
        yield Table([("Run", "State", "Score", "Error"), *rows])


def _compared(group: Data, stored: dict[str, Stored]) -> Iterator[Section]:
    for key, values in group["differences"].items():
        values[:] = [shareable(value, tuple(split_key(key))) for value in values]
    curves = {}
    for own in filter(None, (stored.get(x["run_dir"]) for x in group["runs"])):
        with suppress(*UNREADABLE):
            curves[own.run.full_name] = studies.agent_curves(own)
    task = f" in {group['task']}" if "task" in group else ""
    yield Section(group.get("task", ""), list(text.of_one_task(group)))
    yield Section(f"Standings{task}", list(studies.standings(group["standings"])))
    yield Section(f"Learning curves{task}", studies.curves_by_name(curves))


def _listed(run: Data) -> tuple[Any, ...]:
    name, command, state, score, verdict, steps, time = text.summary(run)
    env, algorithm = (short_name(cell(run.get(key))) for key in ("env", "algorithm"))
    what = Choice(name), Link(name, f"/runs/{quote(name)}"), env, algorithm, command, state
    cost = Quantity(steps, run.get("env_steps")), Quantity(time, run.get("seconds"))
    return *what, Quantity(score, run.get("score")), verdict, *cost
