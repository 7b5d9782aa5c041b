"""What one learner's rows of metrics say about its score: has it learned, fallen or stalled?"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple, TypeAlias

Rows: TypeAlias = Sequence[Mapping[str, Any]]

WINDOW = 3  # rows, whose mean counts as the score at their last
_RECENT = 5  # rows
_FALL, _NEAR = 0.25, 0.05  # of what has been gained


class RandomPlay(NamedTuple):
    """What uniformly random actions show of a task."""

    mean: float
    error: float  # standard
    action_width: int  # of continuous actions; 0 for discrete ones
    breach: float = 0.0  # of the constraints. A score that breaks them is nothing to beat
    episodes: int | None = None
    # Where the past helps to predict: what, and the shares explained without and with it.
    hidden_state: tuple[str, float, float] | None = None


class Progress(NamedTuple):
    """Scores are means of three validations, with the task's own sign."""

    now: float
    peak: float
    peak_at: int  # the step
    has_learned: bool  # or may have, where random play is not known
    has_fallen: bool
    stall: tuple[int, float] | None  # the step and score at which it was about as good as it got

    @property
    def is_failing(self) -> bool:
        return self.has_fallen or not self.has_learned

    @property
    def is_stuck(self) -> bool:
        return self.is_failing or self.stall is not None


def progress_of(rows: Rows, sign: int, episodes: int, random: RandomPlay | None) -> Progress | None:
    """None while there are too few rows to tell. Each score is over `episodes`."""
    # A score that breaks the constraints is meant to fall.
    rows = [row for row in rows if row.get("feasible", True)]
    if len(rows) < WINDOW:
        return None
    random = None if random and random.breach else random
    scores = [sign * row["score"] for row in rows]
    means = {end: fmean(scores[end + 1 - WINDOW : end + 1]) for end in range(WINDOW - 1, len(rows))}
    error = fmean(row["score_std"] for row in rows) / math.sqrt(episodes)
    top, now = max(means, key=means.__getitem__), means[len(rows) - 1]
    gain = means[top] - (sign * random.mean if random else min(scores))
    lead = max(means[top], scores[-1]) - sign * random.mean if random else math.inf
    learned = lead > 2 * math.hypot(error, random.error if random else 0)
    fell = learned and means[top] - max(now, scores[-1]) > max(3 * error, _FALL * gain)
    # Validations share their episodes, so the curve's own scatter says what a change means.
    bends = (abs(a - 2 * b + c) for a, b, c in zip(scores, scores[1:], scores[2:], strict=False))
    near = max(means[top], scores[-1]) - max(median(bends), _NEAR * gain)
    early = (end for end in means if 2 * rows[end]["steps"] <= rows[-1]["steps"])
    stall = next(((rows[x]["steps"], sign * means[x]) for x in early if means[x] >= near), None)
    return Progress(
        sign * now,
        sign * means[top],
        rows[top]["steps"],
        learned,
        fell,
        stall,
    )


def values_of(rows: Rows, metric: str) -> list[float]:
    return [row[metric] for row in rows if row.get(metric) is not None]


def recent(rows: Rows, metric: str) -> float | None:
    values = values_of(rows[-_RECENT:], metric)
    return fmean(values) if values else None
