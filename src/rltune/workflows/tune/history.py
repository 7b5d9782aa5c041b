"""Reads a search's plan and study, and the steps that it has spent, from a run's journal."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from rltune.search.method import Iteration
from rltune.search.plan import Plan
from rltune.search.study import Evidence, Fitness, Study, Trial
from rltune.store.events import (
    Ask,
    Cooling,
    Entered,
    FinalistsChosen,
    Granted,
    IterationEnded,
    Planned,
    StageBegan,
    Tell,
)
from rltune.store.journal import EventLog

_EVIDENCE, _PLAN = TypeAdapter(Evidence), TypeAdapter(Plan)
_ITERATION = TypeAdapter(Iteration)


def read_plan(journal: EventLog) -> Plan | None:
    """The latest plan. None until there is room and reason for a search."""
    planned = journal.events(Planned)
    return _PLAN.validate_python(planned[-1].layout) if planned and planned[-1].layout else None


def read_study(journal: EventLog, rungs: Sequence[int]) -> Study:
    scouts = [Trial(x.trial, x.settings) for x in journal.events(Entered) if x.role != "finalist"]
    study = Study(rungs, scouts)
    events: list[Ask | Tell] = journal.events(Ask, Tell)
    for event in events:
        if isinstance(event, Tell):
            fitness = Fitness(*event.fitness) if event.fitness else None
            study.finish(event.request, fitness, _EVIDENCE.validate_python(event.evidence))
            continue
        if event.trial and event.until:
            rung = rungs.index(event.until)
            study.add_request(event.trial, event.settings or {}, rung, event.repeats)
        else:
            study.add_empty_ask()
        for point, number in event.proposals:
            study.add_proposal(tuple(point), study.requests[number])
    return study


def read_iterations(journal: EventLog) -> list[Iteration]:
    return [_ITERATION.validate_python(asdict(event)) for event in journal.events(IterationEnded)]


def granted_steps(journal: EventLog) -> int:
    """The steps spent. They count as they were granted, so a failure changes no other's share."""
    steps = 0
    events: list[Any] = journal.events(StageBegan, Granted, Tell, FinalistsChosen, Cooling)
    for event in events:
        steps = int(event.spent) if isinstance(event, StageBegan) else steps + event.steps
    return steps
