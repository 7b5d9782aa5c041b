"""Divides the room for a search: how long trials are, and on how many seeds they run."""

import math
from bisect import bisect
from dataclasses import dataclass, field
from typing import Any

from rltune.config.search import SearchSettings

_TRAININGS = 45  # that a search aims to hold, before its trials get longer
_MORE_SEEDS_FROM = 2 * _TRAININGS, 5 * _TRAININGS  # each gives a trial one more seed
_FEW_TRAININGS = 8  # that a search is cut down to, if it was asked for
_FEW_FOR_THE_MODEL = 10
_MIN_TRAININGS = 4  # without which none starts unasked
_MIN_UPDATES = 8  # in the shortest trial
_LONGEST = 8  # times the length at which the base levels off


@dataclass(frozen=True)
class Workload:
    """What a plan has to fit. Costs are in training steps of the config that it varies."""

    steps: float  # that the search may spend, over all workers
    length: float  # of a trial, by the learning curve
    longest: int  # train.steps
    rollout: int
    largest_rollout: int  # in the space
    evaluation: float = 0.0  # one evaluation
    warm_up: int = 0  # steps before the first update
    start: float = 0.0  # to build and reset one learner's environments

    @property
    def informative(self) -> float:
        """The shortest trial that says anything."""
        updates = max(_MIN_UPDATES * self.rollout, self.largest_rollout)
        return max(updates, self.evaluation, 3 * self.warm_up, 3 * self.start)


@dataclass(frozen=True)
class Plan:
    """A search's trials. Rungs are steps, or seeds where the goal is time."""

    rungs: tuple[int, ...]
    seeds: int  # per trial
    trials: int  # expected
    base: int = 1  # the trial whose config the search varies
    space: dict[str, Any] | None = None  # null: the config's
    scouts: dict[int, int] = field(default_factory=dict)  # that count as trials, with their steps
    seconds_per_step: float = 0.0  # if set, trials get the seconds that their rung takes the base
    ceiling: float = 0.0  # seconds that one trial may take, where the goal is time
    earlier: tuple[str, ...] = ()  # the runs whose results join the model's prior


def make_plan(settings: SearchSettings, work: Workload) -> Plan | None:
    """The plan, or None if too few trials fit that are long enough to mean something."""
    fidelity, eta = settings.fidelity, settings.fidelity.eta
    roomy = min(work.steps / _TRAININGS, _LONGEST * work.length, work.longest)
    length = max(work.length, roomy)
    if settings.eager:
        length = min(length, work.steps / _FEW_TRAININGS / _seeds(settings, 1))
    length = fidelity.max or int(max(length, fidelity.min or work.informative))
    # Whole rollouts at every rung give all configs the same steps.
    unit = work.largest_rollout * eta
    if not fidelity.max and length >= unit + max(fidelity.min or 0, work.informative):
        length -= length % unit

    trainings = work.steps / (_whole(length, work.largest_rollout) + work.start)
    # The model spends further seeds only on its leaders.
    seeds = _seeds(settings, 1 if settings.is_modelled else 1 + bisect(_MORE_SEEDS_FROM, trainings))
    # A score at a tenth of a run says little about its end, so one shorter rung is enough.
    shortest = max(work.informative, length / eta)
    if settings.is_modelled and trainings >= _FEW_FOR_THE_MODEL:
        shortest = length  # the model does better with whole trials than with more of them
    rungs = rungs_between(fidelity.min or shortest, length, eta)
    # Hyperband's brackets each cost the same, and the shorter rungs hold more trials.
    per_training = sum(eta**depth for depth in range(len(rungs))) / len(rungs) ** 1.5
    trials = (
        trainings
        / seeds
        * (per_training if settings.method == "dehb" or settings.is_modelled else 1)
    )
    if trainings / seeds < (1 if settings.eager else _MIN_TRAININGS):
        return None
    return Plan(rungs, seeds, max(1, round(min(trials, settings.max_trials or trials))))


def rungs_between(shortest: float, longest: int, eta: int) -> tuple[int, ...]:
    below = max(0, math.floor(math.log(longest / shortest, eta) + 1e-3))
    return tuple(longest // eta**depth for depth in range(below, -1, -1))


def _seeds(settings: SearchSettings, affordable: int) -> int:
    return settings.seeds or max(affordable, settings.fewest_seeds)


def _whole(steps: float, rollout: int) -> int:
    return math.ceil(steps / rollout) * rollout
