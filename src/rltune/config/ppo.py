"""PPO's settings, under Stable-Baselines3's names."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from rltune.config.algorithm import AlgorithmSettings
from rltune.config.fields import Integer, Number, Positive, Schedule, Scheduled, ScheduledFraction

_NO_LIMIT = 1e30  # finite, so that schedule arithmetic stays finite


class PPOSettings(AlgorithmSettings):
    default_space: ClassVar[dict[str, Any]] = {
        "algorithm.learning_rate": {"low": 1e-4, "high": 1e-2, "log": True},
        "algorithm.n_steps": [16, 32, 64, 128, 256],
        "algorithm.batch_size": [128, 256, 512],
        "algorithm.n_epochs": {"low": 2, "high": 10, "log": True},
        "algorithm.gamma": {"low": 0.9, "high": 0.999, "log": "complement"},
        "algorithm.gae_lambda": {"low": 0.8, "high": 0.99, "log": "complement"},
        "algorithm.clip_range": {"low": 0.1, "high": 0.4},
        "algorithm.ent_coef": {"low": 1e-5, "high": 3e-2, "log": True},
    }
    learning_rates: ClassVar[tuple[str, ...]] = ("learning_rate", "value_lr")
    read_once: ClassVar[tuple[str, ...]] = ("name", "log_std_init")

    learning_rate: Scheduled = 1e-3
    value_lr: Scheduled | None = None  # the critic's own; null follows learning_rate
    batch_size: Annotated[Integer, Field(ge=1, le=16_777_216)] = 128
    n_epochs: Annotated[Integer, Field(ge=1, le=1000)] = 4
    gamma: ScheduledFraction = 0.99
    gae_lambda: ScheduledFraction = 0.95
    clip_range: Scheduled = 0.2
    clip_range_vf: Scheduled | None = None
    ent_coef: Scheduled = 0.0
    vf_coef: Scheduled = 0.5
    max_grad_norm: Positive | None = 0.5
    target_kl: Positive | None = None
    log_std_init: Annotated[Number, Field(ge=-20, le=5)] = 0.0
    normalize_advantage: bool = True
    normalize_observations: bool = True
    normalize_rewards: bool = True

    def data(self) -> dict[str, float | Schedule]:
        limits = dict.fromkeys(("clip_range_vf", "max_grad_norm", "target_kl"), _NO_LIMIT)
        return {**limits, "value_lr": self.learning_rate, **super().data()}

    def shape(self) -> int:
        """Rows per gradient tile. A minibatch of any size is a masked run of tiles."""
        return 64 if self.batch_size <= 64 else 128

    def passes(self) -> float:
        return self.n_epochs * max(1.0, self.shape() / self.batch_size)
