"""ARLBench's `AutoRLEnv`, on rltune's engine."""

from rltune.plugins import require_extra

for _package in ("ConfigSpace", "pandas"):
    require_extra(__name__, _package, "arlbench")

from rltune.compat.arlbench.environment import AutoRLEnv  # noqa: E402
from rltune.compat.arlbench.options import suite  # noqa: E402

__all__ = ["AutoRLEnv", "suite"]
