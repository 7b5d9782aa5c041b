"""A search's trials as rows, read from its journal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Self, TypeAlias

from rltune import names
from rltune.config.experiment import varied
from rltune.config.overrides import lookup, with_overrides
from rltune.config.yaml import read_yaml
from rltune.results.base import Displayed
from rltune.results.records import LearnerRecord
from rltune.search.study import Fitness
from rltune.store.events import Ask, Cooling, Entered, Event, JobFinished, Planned, Prepared, Tell
from rltune.store.journal import EventLog
from rltune.store.runs import Run

Row: TypeAlias = dict[str, Any]

_EVENTS = Prepared, Planned, Entered, Cooling, Ask, Tell, JobFinished


class Trials(Displayed, int):
    """The number of trials, which is also a sequence of their rows."""

    _rows: Sequence[Row]

    def __new__(cls, count: int, rows: Sequence[Row] = ()) -> Self:
        trials = super().__new__(cls, count)
        trials._rows = rows
        return trials

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]


@dataclass
class _Trial:
    settings: dict[str, Any]
    reason: str
    parent: int | None = None
    is_scout: bool = False
    is_complete: bool = False
    told: Tell | None = None
    records: dict[str, LearnerRecord] = field(default_factory=dict)


class TrialTable:
    """Follows a journal's events. A trial has a row once it is a scout or has a result."""

    def __init__(self, config: Mapping[str, Any], journal: EventLog) -> None:
        self._config, self._last_rung = config, 0
        self._trials = {1: _Trial({}, "the config as given", is_scout=True)}
        for event in journal.events(*_EVENTS):
            self.read(event)

    @classmethod
    def of(cls, run: Run, journal: EventLog) -> "TrialTable":
        return cls(read_yaml(run.config), journal)

    def read(self, event: Event) -> None:
        match event:
            case Prepared():
                self._config = with_overrides(self._config, event.overrides)
            case Planned(layout):
                self._last_rung = max(layout.get("plan", layout).get("rungs", [0]))  # 0.1.0 nests
            case Entered():
                parent = names.parse(event.parent).number if event.parent else None
                new = _Trial(event.settings, event.reason, parent)
                self._trials.setdefault(event.trial, new).is_scout = True
            case Cooling():
                for learner in event.until:
                    self._trials[names.parse(learner).number].is_complete = True
            case Ask() if event.trial:
                reason = f"trial {event.repeats} again" if event.repeats else "the search"
                self._trials.setdefault(event.trial, _Trial(event.settings or {}, reason))
            case Tell():
                trial = self._trials[event.trial]
                trial.told = event
                trial.is_complete |= event.until >= self._last_rung
            case JobFinished():
                self.update(event.learner, LearnerRecord.from_dict(event.progress))

    def update(self, learner: str, record: LearnerRecord) -> None:
        """Takes a learner's latest record. Those of a test of settings belong to no row."""
        parts = names.parse(learner)
        if parts.stage == names.SEED and (trial := self._trials.get(parts.number)):
            trial.records[learner] = record

    def settings(self, number: int) -> dict[str, Any]:
        return self._trials[number].settings

    def row(self, number: int) -> Row:
        """A trial's outcome, without its settings."""
        trial = self._trials[number]
        told, records = trial.told, list(trial.records.values())
        bests = [record.best for record in records if record.best]
        feasible = [best.feasible for best in bests]
        fitness = Fitness(*told.fitness) if told and told.fitness else None
        errors = [told.error if told else None, *(record.error for record in records)]
        error = next(filter(None, errors), None)
        failed = error or (told and not fitness)
        return {
            "trial": number,
            "state": "failed" if failed else "complete" if trial.is_complete else "paused",
            "score": fmean(best.mean for best in bests) if bests else None,
            "feasible": all(feasible) if feasible and None not in feasible else None,
            "fitness": fitness.score if fitness and fitness.is_feasible else None,
            "steps": sum(record.steps for record in records),
            "seconds": round(sum(record.seconds for record in records), 3),
            "reason": trial.reason,
            "parent": trial.parent,
            "error": error,
        }

    def rows(self) -> list[Row]:
        """Each has a column for every setting that any trial changes."""
        listed = {n: x for n, x in sorted(self._trials.copy().items()) if x.is_scout or x.told}
        keys = sorted({key for trial in listed.values() for key in trial.settings})
        return [
            self.row(number) | {key: self._value(trial, key) for key in keys}
            for number, trial in listed.items()
        ]

    def _value(self, trial: _Trial, key: str) -> Any:
        """Its own, or else the config's, unless another algorithm or encoder has its defaults."""
        if key in trial.settings:
            return trial.settings[key]
        for part in ("algorithm.name", "network.encoder"):
            given = lookup(self._config, part)
            if key.startswith(part.partition(".")[0]) and trial.settings.get(part, given) != given:
                return None
        return varied(key, lookup(self._config, key))
