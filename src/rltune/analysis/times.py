"""Times to a threshold. A run that never got there is censored: it took longer than it ran."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from rltune.analysis.comparison import Verdict, compare_pairs

_PENALTY = 2  # times the limit, for a candidate's run that did not solve the task


class Time(NamedTuple):
    seconds: float
    solved: bool


class Speedup(NamedTuple):
    ratio: float  # the geometric mean over seeds
    interval: tuple[float, float]
    verdict: Verdict


def expected_seconds(times: Sequence[Time], ceiling: float) -> float:
    """The mean if all solved. If not, it is above `ceiling`, however soon they gave up."""
    if all(time.solved for time in times):
        return min(fmean(time.seconds for time in times), ceiling)
    return ceiling * (1 + fmean(not time.solved for time in times))


def median_seconds(times: Sequence[Time]) -> float | None:
    """None unless more than half of them solved it."""
    middle = median(time.seconds if time.solved else math.inf for time in times)
    return middle if math.isfinite(middle) else None


def speedup(candidate: Sequence[Time], baseline: Sequence[Time], limit: float) -> Speedup:
    """Of runs paired by seed, which were stopped at `limit`. Censoring only ever lowers it."""
    ours, theirs = [], []
    for own, other in zip(candidate, baseline, strict=True):
        longest = max(limit, own.seconds, other.seconds)
        theirs.append(math.log(other.seconds if other.solved else longest))
        ours.append(math.log(own.seconds if own.solved else longest * _PENALTY**other.solved))
    (low, high), verdict = compare_pairs(theirs, ours)
    return Speedup(math.exp((low + high) / 2), (math.exp(low), math.exp(high)), verdict)
