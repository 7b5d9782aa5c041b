"""What the tools return. Field names are gymnasium-solver's, with some more."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel

from rltune.analysis.findings import Severity

StoppingReason: TypeAlias = Literal[
    "early_stop_threshold", "completed_normally", "interrupted", "error", "unknown"
]


class Environment(BaseModel):
    env_id: str
    config_file: str | None


class Environments(BaseModel):
    count: int
    environments: list[Environment]


class Variants(BaseModel):
    env_id: str
    variants: list[str]


class ResolvedConfig(BaseModel):
    config_id: str
    config: dict[str, Any]


class Started(BaseModel):
    success: bool = True
    run_id: str
    config_id: str | None
    pid: int
    message: str


class Stopped(BaseModel):
    run_id: str
    success: bool
    message: str


class RunSummary(BaseModel):
    """Only runs with the same `protocol` faced the same test."""

    run_id: str
    timestamp: str
    config_id: str | None
    env_id: str | None
    algo: str | None
    project_id: str | None
    kind: str
    state: str
    protocol: str | None
    solved: bool | None
    score: float | None
    scored_in_twin: bool  # the real simulator is not installed
    time_to_threshold: float | None


class Runs(BaseModel):
    count: int
    total: int
    runs: list[RunSummary]


class Progress(BaseModel):
    total_timesteps: int
    max_env_steps: int | None
    progress_pct: float | None
    current_epoch: int


class Performance(BaseModel):
    train_reward_mean: float | None
    val_reward_mean: float | None
    best_reward: float | None
    reward_threshold: float | None
    is_solved: bool


class Status(BaseModel):
    run_id: str
    running: bool
    state: str
    message: str | None = None
    pid: int | None = None
    source: str | None = None
    progress: Progress | None = None
    performance: Performance | None = None
    recent_logs: list[str] | None = None


class Completion(BaseModel):
    run_id: str
    success: bool
    status: Literal["completed", "timeout"]
    elapsed_time: float
    completion_reason: StoppingReason | None = None
    stopping_message: str | None = None
    solved: bool | None = None
    scored_in_twin: bool = False
    final_metrics: dict[str, float] | None = None
    config_summary: dict[str, Any] | None = None
    error: str | None = None
    last_status: Status | None = None


class Checkpoint(BaseModel):
    name: str
    size_mb: float
    modified: str


class Checkpoints(BaseModel):
    run_id: str
    checkpoints: list[Checkpoint]
    has_best: bool
    has_last: bool


class RunInfo(RunSummary):
    run_dir: str
    config: dict[str, Any]
    checkpoints: list[Checkpoint]
    metrics_summary: dict[str, float]
    stopping_reason: StoppingReason | None
    stopping_message: str
    compile_seconds: float | None
    seconds_by_seed: list[float | None]  # to the threshold; None where it was not reached
    tuning: dict[str, Any] | None


class Metrics(BaseModel):
    run_id: str
    rows: int
    total_rows: int
    metrics: list[dict[str, float]]


class MetricNames(BaseModel):
    run_id: str
    total_metrics: int
    filtered_metrics: int
    metrics: list[str]
    grouped: dict[str, list[str]]


class Logs(BaseModel):
    run_id: str
    total_lines: int
    returned_lines: int
    log: str


class RunComparison(BaseModel):
    runs_compared: int
    metrics: list[str]
    comparison: dict[str, dict[str, float | bool | str | None]]
    comparable: bool
    groups: list[list[str]]  # of runs that faced the same test
    message: str | None


class BestRun(BaseModel):
    env_id: str
    metric: str
    best_value: float
    best_run: RunSummary
    runs_ranked: int
    runs_with_another_test: int


class Anomaly(BaseModel):
    severity: Severity
    type: str
    message: str
    tip: str


class Health(BaseModel):
    run_id: str
    anomaly_count: int
    top_anomalies: list[Anomaly]
    is_healthy: bool
