"""What can be asked of a learner. Messages and replies are plain values that cross processes."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar

from rltune.config.experiment import Config
from rltune.envs.task import Episodes
from rltune.policy.policy import Policy
from rltune.trees import Arrays

if TYPE_CHECKING:
    from rltune.engine.learner import Learner

Reply = TypeVar("Reply")
Part: TypeAlias = Literal["agent", "local", "envs", "best"]


@dataclass(frozen=True)
class LearnerSpec:
    config: Config
    seed: int
    attempt: int = 0  # restarts after a lost process; each gives the simulators other seeds


@dataclass(frozen=True)
class Compilation:
    compiled: int = 0
    loaded: int = 0  # from the cache on disk
    seconds: float = 0.0  # tracing and loading included

    def __add__(self, other: "Compilation") -> "Compilation":
        return Compilation(
            self.compiled + other.compiled, self.loaded + other.loaded, self.seconds + other.seconds
        )

    def __sub__(self, other: "Compilation") -> "Compilation":
        return self + Compilation(-other.compiled, -other.loaded, -other.seconds)


class Message(ABC, Generic[Reply]):
    @abstractmethod
    def apply(self, learner: "Learner") -> Reply: ...


@dataclass(frozen=True)
class Advance(Message[tuple[int, float]]):
    """Replies with the steps reached and the seconds that took."""

    until: int
    seconds: float = math.inf

    def apply(self, learner: "Learner") -> tuple[int, float]:
        return learner.advance(self.until, self.seconds)


@dataclass(frozen=True)
class Evaluate(Message[Episodes]):
    episodes: int
    seed: int
    best: bool = False

    def apply(self, learner: "Learner") -> Episodes:
        return learner.evaluate(self.episodes, self.seed, self.best)


@dataclass(frozen=True)
class Report(Message[dict[str, Any]]):
    """Replies with the training metrics since the last report, and may mark the agent as best."""

    keep_as_best: bool = False

    def apply(self, learner: "Learner") -> dict[str, Any]:
        if self.keep_as_best:
            learner.keep_as_best()
        return learner.report()


@dataclass(frozen=True)
class Configure(Message[None]):
    config: Config
    agent: Arrays | None = None

    def apply(self, learner: "Learner") -> None:
        learner.configure(self.config, self.agent)


@dataclass(frozen=True)
class Snapshot(Message[Arrays]):
    parts: tuple[Part, ...] = ("agent", "local", "envs", "best")

    def apply(self, learner: "Learner") -> Arrays:
        return learner.snapshot(self.parts)


@dataclass(frozen=True)
class Restore(Message[None]):
    arrays: Arrays

    def apply(self, learner: "Learner") -> None:
        learner.restore(self.arrays)


@dataclass(frozen=True)
class ExportPolicy(Message[Policy]):
    best: bool = True

    def apply(self, learner: "Learner") -> Policy:
        return learner.policy(self.best)
