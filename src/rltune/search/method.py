"""The ask/tell contract of a search method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rltune.search.space import Point


class Fitness(NamedTuple):
    """More is better, whichever way the task score points. Compares in field order."""

    score: float
    curve: float = 0.0  # the learning curve's mean, so that the faster learner wins a tie


@dataclass(frozen=True, eq=False)
class Proposal:
    """A point of the unit cube, to train up to a rung. The same point again is a promotion."""

    point: Point
    rung: int


class SearchMethod(ABC):
    """`rungs` holds the steps of each fidelity, shortest first.

    A resumed search replays the same calls, so a method draws only from the generators it gets.
    """

    def __init__(
        self, settings: Any, dimensions: int, rungs: Sequence[int], rng: np.random.Generator
    ) -> None:
        self.settings, self.dimensions, self.rungs = settings, dimensions, rungs

    @abstractmethod
    def ask(self, rng: np.random.Generator) -> Proposal:
        """Called again before earlier proposals are told."""

    @abstractmethod
    def tell(self, proposal: Proposal, fitness: Fitness | None) -> None:
        """None means it failed. The default and initial configs are told without being asked."""

    def may_promote(self, point: Point) -> bool:
        """False lets the point's saved state be deleted. Promoting it anyway trains it anew."""
        return True
