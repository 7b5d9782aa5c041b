"""Reads learning curves: whether a learner has learned anything, and whether it still does."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import NamedTuple

RECENT = 0.75  # of a cost, from where points count towards the level there
_NEGLIGIBLE = 0.1  # of all that a learner has gained
_DOUBTFUL = 0.25  # of that, the most that noise may hide in a curve that has slowed
_CLEAR_BREACH = 0.1
_MIN_POINTS, _POINTS_TO_STOP = 4, 5
# The median size of a second difference of white noise, in standard deviations.
_SECOND_DIFFERENCE = 0.6745 * math.sqrt(6)


class Floor(NamedTuple):
    """The score of random play, with more being better."""

    mean: float
    error: float  # standard
    spread: float  # over episodes


def discounted(value: float, breach: float, price: float) -> float:
    """A score less what breaking the constraints costs: `price`, for a tenth beyond the limits.

    It only guides where training goes on. A learner near a limit often crosses it a little.
    """
    return value - price * 2 * breach / (breach + _CLEAR_BREACH)


@dataclass(frozen=True)
class Series:
    """Values against the steps or seconds that a learner had cost by then."""

    costs: Sequence[float]
    values: Sequence[float]

    def between(self, start: float, end: float) -> Sequence[float]:
        """The values after `start` and up to `end`, or else the nearest one before."""
        last = max(1, bisect_right(self.costs, end))
        return self.values[min(bisect_right(self.costs, start), last - 1) : last]

    def level(self, cost: float) -> float:
        return fmean(self.between(RECENT * cost, cost))

    @cached_property
    def noise(self) -> float:
        """The standard deviation of a value around the trend, which a straight line lacks."""
        x = self.values[-max(len(self.values) // 2, _MIN_POINTS + 1) :]
        bends = [abs(a - 2 * b + c) for a, b, c in zip(x, x[1:], x[2:], strict=False)]
        return median(bends) / _SECOND_DIFFERENCE if bends else 0.0

    def rose_since(self, cost: float, scale: float) -> bool:
        """Whether it has gained more since then than noise and a tenth of `scale` explain."""
        end = self.costs[-1]
        now = max(self.level(end), fmean(self.between(cost, end)))
        return now - self.level(cost) > _NEGLIGIBLE * scale + self.noise


@dataclass(frozen=True)
class Curve:
    """A learner's validation scores, and the returns of its training episodes.

    The score of a policy that stands still can hide for long that it is learning to walk. Its
    training return does not, so either may show that it is still rising.
    """

    scores: Series
    returns: Series
    error: float  # standard, of the last score
    floor: Floor

    @property
    def cost(self) -> float:
        return self.scores.costs[-1]

    @cached_property
    def level(self) -> float:
        return self.scores.level(self.cost)

    @property
    def gain(self) -> float:
        return self.level - self.floor.mean

    @property
    def uncertainty(self) -> float:
        """The standard error of `level`."""
        points = len(self.scores.between(RECENT * self.cost, self.cost))
        return max(self.error, self.scores.noise) / math.sqrt(points)

    @property
    def has_learned(self) -> bool:
        return self.gain > 2 * math.hypot(self.uncertainty, self.floor.error) + self._least_gain

    @property
    def has_risen(self) -> bool:
        """Whether it gained by training. An untrained policy may well beat random actions."""
        return self._scores_better(0)

    def is_rising(self, over: float = 2) -> bool:
        """Whether it has gained since 1/`over` of its cost. Too short a curve may still."""
        if len(self.scores.costs) < _MIN_POINTS:
            return True
        since = self.cost / over
        return self._scores_better(since) or self._trains_better(since)

    def has_stopped(self, over: float) -> bool:
        """Whether it has shown that it no longer rises. Few or noisy points show nothing.

        A learner that is no better than random play gets no such benefit of the doubt.
        """
        if not self.has_learned:
            enough = len(self.scores.costs) >= _MIN_POINTS
            return enough and not self._trains_better(self.cost / over)
        enough = len(self.scores.between(self.cost / over, self.cost)) >= _POINTS_TO_STOP
        return enough and self.has_slowed(over) and not self.is_rising(over)

    def has_slowed(self, over: float = 2) -> bool:
        """Whether its score has clearly made under a quarter of its gain since then."""
        since, scores = self.cost / over, self.scores
        later, earlier = scores.between(since, self.cost), scores.between(RECENT * since, since)
        if len(later) < _MIN_POINTS:
            return False
        error = scores.noise * math.sqrt(1 / len(later) + 1 / len(earlier))
        most = max(self.level, fmean(later)) - fmean(earlier) + error
        return most <= _DOUBTFUL * max(self.gain, 2 * self.floor.spread)

    @property
    def is_level(self) -> bool:
        """Whether its score shows a plateau, whatever its training return does."""
        return self.has_slowed() and not self._scores_better(self.cost / 2)

    def reach(self, further: float) -> float:
        """The most that it can be hoped to score after `further` cost: a straight line's."""
        recent = 2 * (self.level - self.scores.level(self.cost / 2))
        return self.level + self.uncertainty + max(self.gain, recent, 0) * further / self.cost

    def levelled_at(self, scale: float = 0.0, share: float = _NEGLIGIBLE) -> float | None:
        """The least t from whose half on it gained under `share` of its total, or of `scale`."""
        levels = [self.scores.level(cost) for cost in self.scores.costs]
        best = max(self.level, fmean(self.scores.between(self.cost / 2, self.cost)))
        near = best - max(share * max(best - self.floor.mean, scale), self.scores.noise)
        reached = (cost for cost, x in zip(self.scores.costs, levels, strict=True) if x >= near)
        length = 2 * next(reached, math.inf)
        return length if length <= self.cost and len(levels) >= _MIN_POINTS else None

    def further_doublings(self) -> int:
        """How often its cost must double before it levels off, if gains shrink as they have."""
        earlier, half = (self.scores.level(self.cost / part) for part in (4, 2))
        last, before = self.level - half, half - earlier
        if not 0 < last < before:
            return 2 if last > 0 else 1
        needed = math.log(_NEGLIGIBLE * max(self.gain, last) / last) / math.log(last / before)
        return min(max(math.ceil(needed), 1), 2)

    def _scores_better(self, since: float) -> bool:
        return self.scores.rose_since(since, max(self.gain, self.floor.spread))

    def _trains_better(self, since: float) -> bool:
        returns = self.returns
        if len(returns.costs) < _MIN_POINTS:
            return False
        scale = max(returns.level(self.cost) - min(returns.values), 3 * returns.noise)
        return returns.rose_since(since, scale + 10 * returns.noise)

    @property
    def _least_gain(self) -> float:
        return 0.25 * self.floor.spread
