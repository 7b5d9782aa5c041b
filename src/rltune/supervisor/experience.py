"""What earlier supervised runs on the same task add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rltune.supervisor.gates import Status
from rltune.supervisor.roles import WEIGHTS

_RECENT_RUNS, _ACTIONS_SHOWN = 3, 6
_JUDGED_AFTER = 2  # validations


@dataclass(frozen=True)
class Action:
    step: int
    role: str
    type: str
    params: dict[str, float]
    status: Status
    fitness_before: float
    fitness_after: float | None

    @property
    def acted(self) -> bool:
        return self.status in ("applied", "clamped")


@dataclass(frozen=True)
class PastRun:
    run_id: str
    seed: int
    with_agents: bool
    final_fitness: float
    best_fitness: float
    actions: tuple[Action, ...]


def fitness_after(later: Sequence[float]) -> float | None:
    return fmean(later[:_JUDGED_AFTER]) if len(later) >= _JUDGED_AFTER else None


def patterns(runs: Sequence[PastRun]) -> dict[str, Any]:
    adjustments = [x for run in runs for x in run.actions if x.type == WEIGHTS and x.acted]
    helped = [
        x.fitness_after > x.fitness_before for x in adjustments if x.fitness_after is not None
    ]

    def average(with_agents: bool) -> float:
        return fmean([run.final_fitness for run in runs if run.with_agents == with_agents] or [0])

    return {
        "total_runs": len(runs),
        "avg_fitness_with_agents": average(True),
        "avg_fitness_without_agents": average(False),
        "best_fitness_ever": max((run.best_fitness for run in runs), default=0),
        "weight_adjustments_total": len(adjustments),
        "weight_adjustment_success_rate": fmean(helped) if helped else None,
        "recent_actions": [_outline(run) for run in runs[-_RECENT_RUNS:]],
    }


def _outline(run: PastRun) -> dict[str, Any]:
    acted = [
        {"type": x.type, **({"params": x.params} if x.params else {})}
        for x in run.actions
        if x.acted
    ]
    return {"final_fitness": run.final_fitness, "actions": acted[-_ACTIONS_SHOWN:]}
