"""AutoRL on one fast JAX engine: from an environment to a confirmed agent."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rltune import script_folder
from rltune.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from rltune.api.history import compare
    from rltune.api.runs import ab, check, evaluate, play, record, resume, train, tune
    from rltune.api.sharing import export, report
    from rltune.api.studies import benchmark, explain, subset, sweep
    from rltune.envs.building.normalizers import without_normalizers
    from rltune.policy.file import load_policy
    from rltune.policy.policy import Policy
    from rltune.results.analyses import Explanation, Subset
    from rltune.results.records import Evaluation
    from rltune.results.types import ABResult, BenchmarkResult, SweepResult, TrainResult, TuneResult
    from rltune.runner.callbacks import CallbackEvent
    from rltune.workflows.playback.record import Recording

# JAX would take 75% of a GPU when it starts, which a user's environment may make it do at import.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
script_folder.put_behind_standard_library()

__version__ = "0.2.0"
__all__ = [
    "ABResult",
    "BenchmarkResult",
    "CallbackEvent",
    "Evaluation",
    "Explanation",
    "InputError",
    "Interrupted",
    "Policy",
    "Recording",
    "RunError",
    "Subset",
    "SweepResult",
    "TrainResult",
    "TuneResult",
    "ab",
    "benchmark",
    "check",
    "compare",
    "evaluate",
    "explain",
    "export",
    "load_policy",
    "play",
    "record",
    "report",
    "resume",
    "subset",
    "sweep",
    "train",
    "tune",
    "without_normalizers",
]

# Imported on first use, so that `--help` and workers start quickly.
_MODULES = {
    "api.history": ("compare",),
    "api.runs": ("ab", "check", "evaluate", "play", "record", "resume", "train", "tune"),
    "api.sharing": ("export", "report"),
    "api.studies": ("benchmark", "explain", "subset", "sweep"),
    "envs.building.normalizers": ("without_normalizers",),
    "policy.file": ("load_policy",),
    "policy.policy": ("Policy",),
    "results.analyses": ("Explanation", "Subset"),
    "results.records": ("Evaluation",),
    "results.types": ("ABResult", "BenchmarkResult", "SweepResult", "TrainResult", "TuneResult"),
    "runner.callbacks": ("CallbackEvent",),
    "workflows.playback.record": ("Recording",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"rltune.{module}"), name)
    raise AttributeError(f"module 'rltune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
