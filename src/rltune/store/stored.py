"""A run's files, each read at most once. No config is validated, so no code that it names runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from statistics import fmean
from typing import Any, TypeAlias

from rltune.config.credentials import credentials_in
from rltune.config.experiment import score_sign
from rltune.config.search import BudgetSpec
from rltune.config.yaml import read_yaml
from rltune.registry import WorkflowEntry, workflow_entry
from rltune.store.events import (
    BudgetExtended,
    Cooling,
    EliteChanged,
    Entered,
    Granted,
    JobFinished,
    StageBegan,
    Tell,
)
from rltune.store.files import read_lines
from rltune.store.journal import EventLog, read_journal
from rltune.store.runs import UNREADABLE, Run
from rltune.store.status import read_status

Row: TypeAlias = Mapping[str, Any]
Points: TypeAlias = Sequence[tuple[float, float]]


class Stored:
    def __init__(self, run: Run) -> None:
        self.run, self.manifest = run, run.read_manifest()

    @property
    def workflow(self) -> str:
        return str(self.manifest["workflow"])

    @property
    def entry(self) -> WorkflowEntry:
        return workflow_entry(self.workflow)

    @cached_property
    def result(self) -> dict[str, Any]:
        """The result as `--json` prints it, less its paths. It is empty until the run is done."""
        return self.run.read_result() or {}

    @cached_property
    def status(self) -> dict[str, Any]:
        return read_status(self.run)

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(read_yaml(self.run.config))

    @cached_property
    def leading_config(self) -> dict[str, Any]:
        data = read_yaml(self.run.leading_config)
        return data if isinstance(data, dict) else {}

    @cached_property
    def credentials(self) -> frozenset[str]:
        """The credentials in its config and its nested runs'. A message may quote any of them."""
        found = set(credentials_in(self.config))
        for run in self.run.within():
            with suppress(*UNREADABLE):
                found.update(credentials_in(read_yaml(run.config)))
        return frozenset(found)

    @cached_property
    def sign(self) -> int:
        return score_sign(self.config)

    @cached_property
    def metrics(self) -> Sequence[Row]:
        return self.run.read_metrics()

    @cached_property
    def learners(self) -> dict[str, list[Row]]:
        """Each learner's metrics, in the order of its steps."""
        found: dict[str, list[Row]] = {}
        for row in self.metrics:
            found.setdefault(row["learner"], []).append(row)
        return {name: sorted(rows, key=lambda row: row["steps"]) for name, rows in found.items()}

    @cached_property
    def journal(self) -> EventLog:
        return read_journal(self.run)

    @cached_property
    def budget(self) -> BudgetSpec:
        """A search's total budget, extensions included."""
        extended = [event.budget for event in self.journal.events(BudgetExtended)]
        return BudgetSpec.parse(extended[-1] if extended else self.config["search"]["budget"])

    def history(self, learner: str) -> list[Row]:
        """A learner's metrics, after those of the learners that it was forked from."""
        own = self.learners.get(learner, [])
        parent = next(
            (x.parent for x in self.journal.events(Entered) if x.learner == learner), None
        )
        if not (parent and own):
            return own
        jobs = (job for job in self.journal.events(JobFinished) if job.learner == learner)
        forked_at = next((job.progress["inherited"] for job in jobs), own[0]["steps"] - 1)
        return [*(row for row in self.history(parent) if row["steps"] <= forked_at), *own]

    def curves(self, wanted: Callable[[str], bool] = bool) -> list[Points]:
        return [series(rows, "score") for name, rows in self.learners.items() if wanted(name)]

    def leading_learner(self) -> str | None:
        """The learner behind the policy or, until there is one, that with the best score."""
        if (name := self.result.get("learner")) in self.learners:
            return str(name)
        peaks = {
            name: max((x.get("feasible", True), self.sign * x["score"]) for x in rows)
            for name, rows in self.learners.items()
        }
        return max(peaks, key=peaks.__getitem__, default=None)

    def incumbents(self) -> Points:
        """A finished search's or population's best score so far, by the steps of all learners."""
        if self.entry.searches or not self.result:
            searched = [(each["spent"], each["value"]) for each in self.result.get("progress", ())]
            records: list[tuple[float, float]] = []
            for spent_by_then, score in sorted([*searched, *self._scouted()]):
                if not records or self.sign * score > self.sign * records[-1][1]:
                    records.append((spent_by_then, score))
            return records if self.result.get("goal") == "score" else searched
        reached, spent = dict[str, int](), {0: 0}  # a warm start is the elite of cycle 0
        for row in sorted(read_lines(self.run.metrics), key=lambda row: row["cycle"]):
            reached[row["learner"]] = row["steps"]
            spent[row["cycle"]] = sum(reached.values())
        elites = {x.cycle: x.score for x in self.journal.events(EliteChanged)}
        return [(spent[cycle], score) for cycle, score in elites.items()]

    def _scouted(self) -> Iterator[tuple[float, float]]:
        """The steps spent after each turn of a scout, and its score as a search would take it."""
        spent = 0
        events: list[Any] = self.journal.events(StageBegan, Granted, Tell, Cooling)
        for event in events:
            spent = int(event.spent) if isinstance(event, StageBegan) else spent + event.steps
            if not isinstance(event, Granted | Cooling) or not event.steps:
                continue
            ends = event.until if isinstance(event, Cooling) else {event.learner: event.until}
            for name, until in ends.items():
                if later := [x for x in self.history(name) if until / 2 < x["steps"] <= until]:
                    yield spent, fmean(row["score"] for row in later)


def series(rows: Sequence[Row], key: str) -> Points:
    return [(row["steps"], row[key]) for row in rows if row.get(key) is not None]
