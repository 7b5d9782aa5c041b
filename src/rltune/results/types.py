"""What workflows return, and how a run stores it."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from rltune import plugins
from rltune.analysis.comparison import Verdict
from rltune.analysis.effects import Effect
from rltune.analysis.findings import Finding
from rltune.analysis.standings import Standings
from rltune.registry import workflow_entry
from rltune.results.base import Printable
from rltune.results.judging import BaselineResult, Measured
from rltune.results.records import Evaluation
from rltune.results.trials import Trials, TrialTable
from rltune.search.method import Iteration
from rltune.store.events import Decision
from rltune.store.files import write_json
from rltune.store.journal import read_journal
from rltune.store.runs import Run


@dataclass(frozen=True)
class Seconds:
    total: float
    compile: float


@dataclass(frozen=True)
class NextStep:
    reason: str
    command: str  # rltune COMMAND RUN ...

    def for_run(self, run: str) -> "NextStep":
        program, command, _, *options = shlex.split(self.command)
        return replace(self, command=shlex.join([program, command, run, *options]))


@dataclass(frozen=True, kw_only=True)
class RunResult(Printable):
    """What every workflow's result has."""

    run_id: str
    run_dir: Path
    env_steps: int
    seconds: Seconds
    notes: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        """A result stands for its run wherever one is named."""
        return str(self.run_dir)


@dataclass(frozen=True, kw_only=True)
class AgentResult(RunResult):
    """A run's `policy`, chosen on validation episodes, and its `score` on fresh ones."""

    policy: Path
    config: Path  # `train` accepts it
    score: float
    evaluation: Evaluation  # behind `score`
    solved: bool | None  # None where no threshold is known
    backend: Literal["compiled", "python"]
    programs_compiled: int
    learner: str | None = None  # behind `policy`, as metrics.jsonl names it
    diagnostics: tuple[Finding, ...] = ()  # of its training
    feasible: bool | None = None  # on the episodes behind `score`. None without constraints
    constraints: tuple[Measured, ...] = ()
    baseline: BaselineResult | None = None
    random_score: float | None = None
    next_step: NextStep | None = None


@dataclass(frozen=True)
class SeedResult:
    score: float | None  # None if it failed
    env_steps: int
    error: str | None
    seconds_to_threshold: float | None = None  # None if it did not get there
    info: dict[str, float] = field(default_factory=dict)  # of the episodes behind `score`
    feasible: bool | None = None


@dataclass(frozen=True)
class PopulationResult:
    cycles: int
    failures: int  # members that were replaced because they failed
    elite: int  # the member whose policy is returned
    elite_steps: int
    confirmed: float  # the score that made it the elite
    settings: dict[str, Any]  # where its config differs from the one given
    scores: tuple[float | None, ...]  # of the last cycle, by slot


@dataclass(frozen=True)
class SupervisorResult:
    consultations: int
    tokens: int
    outcomes: dict[str, int]  # proposals by status, with those to continue apart
    decisions: tuple[Decision, ...]  # all but those to continue


@dataclass(frozen=True, kw_only=True)
class TrainResult(AgentResult):
    seeds: tuple[SeedResult, ...]
    population: PopulationResult | None = None
    supervisor: SupervisorResult | None = None


@dataclass(frozen=True)
class ArmResult:
    name: str
    settings: dict[str, Any]
    runs: tuple[str, ...]  # folders, within the experiment's
    values: dict[str, tuple[float | None, ...]]  # by metric and seed; None where it failed
    effects: dict[str, Effect]  # by metric, against the baseline


@dataclass(frozen=True, kw_only=True)
class ABResult(RunResult):
    seeds: int
    score: float  # the baseline's mean
    arms: tuple[ArmResult, ...]  # the baseline first
    comparisons: int  # that the p-values and intervals are corrected for
    twin: bool = False  # the scores are a twin's, because its real simulator is not installed


@dataclass(frozen=True)
class Comparison:
    """The winner and the default, each trained anew on the same test seeds.

    For the goal `time` the figures are seconds, of which an unsolved seed's is a lower bound.
    """

    seeds: int = 0
    tuned: float | None = None
    default: float | None = None
    interval: tuple[float, float] | None = None  # 95%, of tuned minus default or of `speedup`
    verdict: Verdict = "unconfirmed"
    tuned_scores: tuple[float, ...] = ()
    default_scores: tuple[float, ...] = ()
    speedup: float | None = None
    solved: tuple[int, int] | None = None  # seeds of the winner and of the default
    twin: bool = False  # both were trained and scored in a twin
    trial: int | None = None  # that was tested
    settings: dict[str, Any] = field(default_factory=dict)  # where it differs from the default
    # For the goal `score`, one of these is how long each run trained.
    steps: int | None = None
    seconds: float | None = None
    look: int = 1  # how many tests this run has made
    confidence: float = 0.95  # of `interval`, which rises with each look
    missed_collapse: float | None = None  # the share of seeds that could fail with none seen
    seeds_needed: int | None = None  # for a verdict, where the lead would not survive that
    feasible: tuple[int, int] | None = None  # seeds of each on which the constraints were met


@dataclass(frozen=True)
class Trained:
    """An agent's score on the test episodes, and the training behind it."""

    trial: int
    score: float
    error: float  # standard
    episodes: int
    steps: int
    seconds: float
    checkpoint: int  # the step at which the scored weights were kept
    share: float  # of the budget
    feasible: bool | None = None


@dataclass(frozen=True, kw_only=True)
class ScoutResult:
    """A learner that might have become the result."""

    trial: int
    reason: str
    settings: dict[str, Any]
    parent: int | None  # the trial that it was forked from, whose steps and seconds it includes
    best_validation: float | None
    steps: int
    seconds: float
    error: str | None
    feasible: bool | None = None  # at that validation


@dataclass(frozen=True)
class Milestone:
    """The leader changed, once this much of the budget was spent."""

    spent: float
    trial: int
    value: float  # its score, or its seconds


@dataclass(frozen=True)
class ParetoPoint:
    """A trial that no other beats in both its mean score and its spread over episodes."""

    trial: int
    mean: float
    std: float
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TuneResult(AgentResult):
    trials: Annotated[Trials, PlainValidator(lambda n: Trials(n)), PlainSerializer(int)]
    failed_trials: int
    winner: int | None  # the trial behind the policy; None if the search found no signal
    settings: dict[str, Any]  # where that config differs from the one given
    test: Comparison
    pareto: tuple[ParetoPoint, ...]
    goal: Literal["score", "time"] = "score"
    progress: tuple[Milestone, ...] = ()
    iterations: tuple[Iteration, ...] = ()
    agent: Trained | None = None  # behind `policy`
    anchor: Trained | None = None  # the config as given, on the same episodes
    scouts: tuple[ScoutResult, ...] = ()
    ended_early: str | None = None  # why it left part of its budget


@dataclass(frozen=True)
class SweptEnvironment:
    """Scores are means over seeds at the last checkpoint, with more being better."""

    name: str
    best: float | None  # None if every run failed
    median: float | None
    best_config: int
    settings: dict[str, Any]  # of that one
    failures: int
    seconds: float  # of all its runs


@dataclass(frozen=True, kw_only=True)
class SweepResult(RunResult):
    table: Path
    failures: int
    configs: int
    seeds: int
    environments: tuple[SweptEnvironment, ...]
    programs_compiled: int


@dataclass(frozen=True, kw_only=True)
class BenchmarkResult(RunResult):
    table: Path
    curves: Path
    runs: int
    failures: int
    standings: Standings | None  # None with one seed


def locations(run: Run) -> dict[str, Any]:
    return {"run_id": run.id, "run_dir": run.path, "policy": run.policy, "config": run.best_config}


def save_result(run: Run, result: RunResult) -> None:
    # Paths are left out, so that the folder can move.
    data = _naming(result, "RUN").to_dict()
    write_json(run.result, {k: v for k, v in data.items() if k not in _paths(run)})


def load_result(run: Run, *, shown_as: Run | None = None, trials: bool = True) -> RunResult | None:
    """Without `trials`, a search has only their number, which saves reading its journal."""
    if (stored := run.read_result()) is None:
        return None
    result_type: type[RunResult] = plugins.load(workflow_entry(run.workflow).result, "result")
    result = TypeAdapter(result_type).validate_python(stored | _paths(shown_as or run))
    if trials and isinstance(result, TuneResult):
        rows = TrialTable.of(run, read_journal(run)).rows()
        result = replace(result, trials=Trials(result.trials, rows))
    return _naming(result, str(result.run_dir))


def _naming(result: RunResult, run: str) -> RunResult:
    """The result, with a next step that calls its run `run`."""
    if isinstance(result, AgentResult) and result.next_step:
        return replace(result, next_step=result.next_step.for_run(run))
    return result


def _paths(run: Run) -> dict[str, Any]:
    return locations(run) | {"table": run.table, "curves": run.curves}
