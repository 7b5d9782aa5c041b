"""What a search optimises: how its trials are run, ranked and compared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeAlias

from rltune.results.records import LearnerRecord
from rltune.results.types import Comparison
from rltune.runner.job import Job
from rltune.search import confirmation
from rltune.search.plan import Plan
from rltune.search.study import Evidence, Fitness, Request, Trial
from rltune.workflows.tune.tune_run import TuneRun

Pairs: TypeAlias = Sequence[tuple[LearnerRecord, LearnerRecord]]  # the winner's, the default's


class Outcome(NamedTuple):
    """A request's rank, and the mean and spread of the episodes' scores behind it."""

    fitness: Fitness
    mean: float | None
    std: float | None


class Objective(ABC):
    unit: ClassVar[str] = ""  # of its values

    def __init__(self, tuning: TuneRun) -> None:
        self._tuning, self._config = tuning, tuning.config

    @property
    def _plan(self) -> Plan:
        assert self._tuning.plan, "only once a search is planned"
        return self._tuning.plan

    @abstractmethod
    def jobs(self, request: Request) -> list[Job]: ...

    def has_trained(self, job: Job) -> bool:
        """Whether a job's learner is past its end already, having been a scout."""
        return False

    @abstractmethod
    def steps(self, request: Request) -> int:
        """The steps that a request is granted."""

    @abstractmethod
    def outcome(self, request: Request, records: Sequence[LearnerRecord]) -> Outcome | None:
        """The result over a trial's seeds, or None if any failed."""

    @abstractmethod
    def value(self, fitness: Fitness) -> float | None:
        """A fitness in the units that people know, or None if it stands for no such value."""

    @abstractmethod
    def test_length(self) -> int | None:
        """The steps of a run on a fresh seed, or None if no length is known to be fair."""

    @abstractmethod
    def fresh_job(self, name: str, trial: Trial, seed: int, length: int) -> Job:
        """A whole training and its test, on a seed that the search has not seen."""

    @abstractmethod
    def run_cost(self, trial: Trial, length: int) -> float:
        """What a fresh job is expected to take of the budget."""

    @abstractmethod
    def fresh_fitness(self, records: Sequence[LearnerRecord]) -> Fitness | None:
        """The fitness over fresh jobs, or None if any failed."""

    @abstractmethod
    def compare(self, pairs: Pairs, length: int, look: int) -> Comparison: ...

    @abstractmethod
    def is_behind(self, comparison: Comparison) -> bool:
        """Whether the whole interval favours the default."""

    def evidence(
        self, request: Request, records: Sequence[LearnerRecord], seconds: float, end: float
    ) -> Evidence:
        """Of a request that took `seconds` and has been charged. The search may spend to `end`."""
        budget = self._tuning.budget
        cost = budget.cost(steps=self.steps(request), seconds=seconds)
        spent, left = budget.spent(), max(end - budget.spent(), 0)
        return Evidence(
            self._share(cost),
            self._share(spent * budget.workers),
            left=self._share(left * budget.workers),
        )

    def _share(self, cost: float) -> float:
        """A cost as a share of about what the search may spend, over all workers."""
        budget = self._tuning.budget
        return cost / (budget.amount * budget.workers * (1 - confirmation.SHARE))
