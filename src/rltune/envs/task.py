"""What learners and plans know about an environment, whichever way it runs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rltune.envs.recipe import Recipe
from rltune.seeds import derive
from rltune.spaces.layout import Spaces


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    backend: Literal["compiled", "python"]
    reason: str  # why this backend, for the start-up line
    spaces: Spaces
    terms: tuple[str, ...]
    episode_cap: int
    episode_length: float  # a guess at a trained policy's, for planning
    step_seconds: float
    threshold: float | None = None  # the return that its registration calls solved
    terms_add_up: bool = True  # to the environment's own reward
    frame_stack: int = 1  # an observation is this many frames, all but the last seen before
    slow_to_compile: bool = False  # so that one rollout program should serve every learner
    notes: tuple[str, ...] = ()

    @property
    def evaluation_cap(self) -> int:
        return min(self.episode_cap, self.recipe.evaluation_cap or self.episode_cap)


class Episodes(NamedTuple):
    """One evaluation: each episode's task score and length, and whether a step limit ended it."""

    scores: NDArray[np.float64]
    lengths: NDArray[np.int64]
    capped: NDArray[np.bool_]

    @classmethod
    def join(cls, parts: "list[Episodes]") -> "Episodes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def episode_seeds(seed: int, count: int) -> list[int]:
    return [derive(seed, index) for index in range(count)]
