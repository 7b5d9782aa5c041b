"""What this machine allows, and how a run shares it out."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from rltune.config.experiment import Config
from rltune.envs.task import Task

_CGROUP = Path("/sys/fs/cgroup")
_WORTH_A_SUBPROCESS = 1e-3  # seconds of simulation per batch step that outweigh the messages


@dataclass(frozen=True)
class Allocation:
    workers: int  # learners that run at once
    helpers: int = 0  # simulator subprocesses for each worker
    instances: int | None = None  # the most simulators that each worker may keep alive
    isolated: bool = False  # compiled learners get processes too, so that they can be timed


def allocate(config: Config, task: Task, cores: int, learners: float = math.inf) -> Allocation:
    workers = int(min(cores, learners))
    if task.backend == "compiled":
        timed = config.search.goal == "time" and learners == math.inf
        return Allocation(workers, isolated=timed and workers > 1)
    n_envs, limit = config.env.n_envs, config.env.max_instances
    if limit:
        workers = min(workers, limit // n_envs)
    helpers = int(
        min(cores // workers, n_envs, 2 * n_envs * task.step_seconds / _WORTH_A_SUBPROCESS)
    )
    return Allocation(workers, helpers if helpers > 1 else 0, limit and limit // workers)


def available_cores() -> int:
    """Respects the affinity mask and a container's quota where the platform has them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = (_CGROUP / "cpu.max").read_text().split()
        return min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


def available_memory() -> int:
    total = int(psutil.virtual_memory().total)
    with suppress(OSError, ValueError):
        return min(total, int((_CGROUP / "memory.max").read_text()))
    return total
