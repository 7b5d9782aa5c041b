"""The ask/tell contract of a search method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rltune.search.model.prior import Source
from rltune.search.space import Point, Space, Values
from rltune.search.study import Evidence, Fitness, Study, Trial


@dataclass(frozen=True, eq=False)
class Proposal:
    """A point of the unit cube, to train up to a rung. The same point again is a promotion."""

    point: Point
    rung: int
    values: Values | None = None  # exact settings, where the point is only the nearest to them
    repeats: int | None = None  # the trial whose settings these are, to train on other seeds


@dataclass(frozen=True)
class Iteration:
    """One step of a method that reasons about its trials."""

    number: int
    hypothesis: str
    candidates: int
    changes: dict[str, tuple[Any, Any]]  # of the best candidate, from the incumbent's values
    result: Evidence | None  # None if they all failed
    incumbent: Evidence
    baseline: Evidence
    adopted: bool


class SearchMethod(ABC):
    """A method that proposes points of the unit cube, and is told how they did.

    `rungs` holds each fidelity, least first: steps, or seeds where the goal is time. A method
    that draws only from the generators it gets resumes as if it had never stopped.
    """

    contenders: ClassVar[int] = 4  # the leaders that keep their state, and that `rank` gets

    def __init__(
        self, settings: Any, dimensions: int, rungs: Sequence[int], rng: np.random.Generator
    ) -> None:
        self.settings, self.dimensions, self.rungs, self._rng = settings, dimensions, rungs, rng
        self.iterations: list[Iteration] = []  # the run prints and stores what is appended

    def begin(self, space: Space) -> None:
        """Receives the space, once, before anything is asked."""
        self.space = space

    @abstractmethod
    def ask(self, rng: np.random.Generator) -> Proposal | None:
        """The next proposal, while others may be under way. None waits for those, or else ends."""

    def observe(self, proposal: Proposal, evidence: Evidence) -> None:  # noqa: B027
        """Receives a proposal's costs, just before its `tell`."""

    @abstractmethod
    def tell(self, proposal: Proposal, fitness: Fitness | None) -> None:
        """Receives a result, or None for a failure. Given configs are told without being asked."""

    def may_promote(self, point: Point) -> bool:
        """Whether to keep a paused point's state. Without it, a promotion trains it anew."""
        return True

    def rank(self, trials: Sequence[Trial]) -> list[Trial]:
        """The leaders, best first. They come in the order of their own scores."""
        return list(trials)


class StatelessMethod(SearchMethod):
    """A method that knows only what `study` holds, so that resuming is reading.

    `ask` keeps nothing. What is costly to derive can be cached by the two readers, which get each
    step of the study once and in order, whether it has just happened or comes from the journal.
    """

    study: Study
    given: Sequence[Values]  # what is tried at the top rung before anything is asked
    expected: float  # the trials that the plan has room for
    sources: Sequence[Source]  # results on other tasks

    def read_proposal(self, number: int) -> None:
        """Takes in `study.proposals[number]`."""

    def read_result(self, number: int) -> None:
        """Takes in the result of `study.proposals[number]`."""

    def tell(self, proposal: Proposal, fitness: Fitness | None) -> None:
        """Does nothing, since the result is in the study."""
