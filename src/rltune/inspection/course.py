"""What a search's results, as its journal has them, say about its course."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rltune.analysis.pareto import front
from rltune.results.records import CurvePoint
from rltune.search.study import Fitness
from rltune.store.events import Ask, Planned, Tell
from rltune.store.journal import EventLog


class Scored(NamedTuple):
    """The result of a trial that did not fail, at one rung."""

    trial: int
    until: int
    spent: float
    fitness: Fitness
    mean: float
    std: float


def scored(journal: EventLog) -> list[Scored]:
    """Without the repeats of a trial, which are no rivals to it."""
    found, repeats = [], {ask.trial for ask in journal.events(Ask) if ask.repeats}
    for tell in journal.events(Tell):
        if tell.fitness and tell.trial not in repeats:
            mean, std = (math.nan if x is None else x for x in (tell.mean, tell.std))
            fitness = Fitness(*tell.fitness)
            found.append(Scored(tell.trial, tell.until, tell.spent, fitness, mean, std))
    return found


def layout(journal: EventLog) -> dict[str, Any]:
    """The latest plan, as it is stored. It is empty where no search was planned."""
    return next((event.layout for event in reversed(journal.events(Planned))), {})


def position(point: CurvePoint, seconds_per_step: float) -> float:
    """A validation's place among the rungs, which stand for seconds if a pace is given."""
    return max(point.seconds / seconds_per_step if seconds_per_step else point.steps, 1e-9)


def up_to(points: Sequence[CurvePoint], rung: int, seconds_per_step: float) -> Sequence[CurvePoint]:
    """The points up to the first at `rung`, for a scout that has trained for longer."""
    beyond = (index for index, x in enumerate(points) if position(x, seconds_per_step) >= rung)
    return points[: next(beyond, len(points)) + 1]


def later_half(points: Sequence[CurvePoint], seconds_per_step: float) -> list[CurvePoint]:
    """The points whose mean is a trial's score: only those that meet the constraints, if any do."""
    end = position(points[-1], seconds_per_step)
    later = [point for point in points if 2 * position(point, seconds_per_step) > end]
    return [point for point in later if not point.breach] or later


def of_full_length(results: Sequence[Scored], until: int) -> list[Scored]:
    return [each for each in results if each.until == until]


def improvements(results: Sequence[Scored]) -> Iterator[Scored]:
    """The results that beat all before them."""
    best = None
    for each in results:
        if best is None or each.fitness > best:
            best = each.fitness
            yield each


def pareto_front(results: Sequence[Scored], sign: int) -> list[Scored]:
    """The results that no other beats in both the score and its spread over episodes."""
    return [results[index] for index in front([(sign * x.mean, -x.std) for x in results])]
