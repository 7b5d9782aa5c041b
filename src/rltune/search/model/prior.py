"""What other tasks suggest: configs to open with, which settings matter, and likely scores.

None of it is trusted. The mixture also holds processes that ignore it, and the trials decide.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rltune.search.model.axes import Axes
from rltune.search.model.mixture import LONG, SHORT, Processes, correlation, normal_scores
from rltune.search.space import Values
from rltune.trees import Array

FEWEST_CONFIGS = 8  # of a source

_MOST_GUESSES = 12  # at the setting that matters most
_MOST_TOGETHER, _TOGETHER = 4, 0.4  # settings that matter at once, and their length scale
_NOISE = 0.3  # of another task's scores
_LIKENESS, _SLOPE_VARIANCE, _OWN_VARIANCE = 0.7, 0.25, 0.5
_PORTFOLIO, _LEAST_GAIN = 16, 0.02


class Source(NamedTuple):
    """The results of some configs on another task. More is better."""

    configs: Sequence[Values]
    scores: Sequence[float]


class _Design(NamedTuple):
    """Configs that one or more sources share."""

    rows: Array
    features: Array
    varied: Array  # a mask of the dimensions
    scores: Array  # [configs, tasks]


class Prior:
    def __init__(self, axes: Axes, sources: Sequence[Source]) -> None:
        self._axes, self._designs = axes, _designs(axes, sources)
        self._tasks = sum(design.scores.shape[1] for design in self._designs)
        self._scales = self._learned_scales()
        self._weights = [
            np.linalg.solve(self._likeness(x, x.features) + _NOISE * np.eye(len(x.rows)), x.scores)
            for x in self._designs
        ]
        self.portfolio = self._portfolio() if self._designs else []

    def predict(self, features: Array) -> Array:
        """Each task's normal score of each config: [configs, tasks]."""
        pairs = zip(self._designs, self._weights, strict=True)
        each = (self._likeness(design, features) @ weights for design, weights in pairs)
        return np.hstack([np.zeros((len(features), 0)), *each])

    def processes(self, features: Array, scores: Array) -> Processes:
        """The task is like no other, like their average, or like one of them: a third each.

        Like no other, it depends most on any one setting, or on the few that have shown most.
        """
        axes, tasks = self._axes, self._tasks
        likeliest = np.argsort(-_effects(axes, features, scores[:, None]))[:_MOST_GUESSES]
        each = axes.owners == likeliest[:, None]
        several = each.cumsum(0)[1:_MOST_TOGETHER] > 0
        guessed = np.vstack([np.where(each, SHORT, LONG), np.where(several, _TOGETHER, LONG)])
        # Distances grow with the settings' number, and would leave no config near any other.
        guessed[guessed == LONG] *= max(1, len(axes) / _MOST_GUESSES) ** 0.5
        scales, count = np.vstack([guessed, self._scales]), len(guessed) + 1
        blank = np.zeros((count, tasks)), np.zeros((count, tasks, tasks))
        odds = np.append(np.full(count - 1, 1 / (count - 1)), 1) / 2
        alone = Processes(scales, np.arange(count), np.ones(count), *blank, odds)
        if not tasks:
            return alone
        slopes = np.vstack([np.full(tasks, 1 / tasks), _LIKENESS * np.eye(tasks)])
        # The trials may strengthen, mute or reverse a mean, and blend the tasks in the average.
        covariance = _SLOPE_VARIANCE * slopes[:, :, None] * slopes[:, None]
        covariance[0] += _OWN_VARIANCE * (np.eye(tasks) - 1 / tasks) / tasks
        kernel, variance = np.full(tasks + 1, count - 1), np.full(tasks + 1, _OWN_VARIANCE)
        alike = kernel, variance, slopes, covariance, np.append(1, np.full(tasks, 1 / tasks))
        return Processes(scales, *map(np.concatenate, zip(alone[1:], alike, strict=True)))

    def _likeness(self, design: _Design, features: Array) -> Array:
        """To a design's configs, in the settings that it varied."""
        kept = design.varied[self._axes.owners]
        return correlation(features[:, kept], design.features[:, kept], self._scales[None, kept])[0]

    def _learned_scales(self) -> Array:
        """A setting's length scale is the shorter, the more it mattered elsewhere."""
        axes = self._axes
        total, tasks = np.zeros(len(axes)), np.zeros(len(axes))
        for design in self._designs:
            counted = design.varied * design.scores.shape[1]
            total += counted * _effects(axes, design.features, design.scores)
            tasks += counted
        effects = np.maximum(total / np.maximum(tasks, 1), 1e-3)
        learned = np.minimum(SHORT * np.sqrt(effects.max() / effects), 2 * LONG)
        unknown = SHORT * np.sqrt(max(len(axes), 2))
        return np.where(tasks > 0, learned, unknown)[axes.owners]

    def _portfolio(self) -> list[Array]:
        """Rows that complement each other: each most raises the tasks' best scores so far."""
        rows = np.vstack([np.where(x.varied, x.rows, self._axes.base) for x in self._designs])
        scores = self.predict(self._axes.features(rows))
        left, members = list(range(len(rows))), list[Array]()
        best = floor = scores.min(0)
        while left and len(members) < _PORTFOLIO:
            gains = np.maximum(scores[left] - best, 0).mean(1)
            if gains.max() < _LEAST_GAIN and best is not floor:
                best = floor  # every task has its member, so the runners-up get a round
                continue
            members.append(rows[index := left.pop(int(gains.argmax()))])
            best = np.maximum(best, scores[index])
        return members


def _designs(axes: Axes, sources: Sequence[Source]) -> list[_Design]:
    """Without the sources that say nothing about this space."""
    telling = (x for x in sources if len(x.configs) >= FEWEST_CONFIGS and len(set(x.scores)) > 1)
    designs = []
    for configs, group in groupby(telling, lambda source: source.configs):
        own = [{k: x for k, x in each.items() if k in axes.keys} for each in configs]
        rows = np.array([axes.row(values) for values in own])
        if (varied := np.ptp(rows, axis=0) > 0).any():
            scores = np.transpose([normal_scores(source.scores) for source in group])
            designs.append(_Design(rows, axes.features(rows), varied, scores))
    return designs


def _effects(axes: Axes, features: Array, scores: Array) -> Array:
    """The variance that a parabola in each setting explains beyond chance, averaged over tasks."""
    centred, effects = scores - scores.mean(0), []
    for dimension in range(len(axes)):
        own = features[:, axes.owners == dimension]
        terms = np.hstack([own, own * own])
        terms -= terms.mean(0)
        fit, _, rank, _ = np.linalg.lstsq(terms, centred, rcond=1e-8)
        effects.append(((terms @ fit) ** 2).mean() - rank * centred.var() / len(scores))
    return np.array(effects)
