"""Candidates for the model to choose among."""

import numpy as np

from rltune.search.model.axes import Axes
from rltune.trees import Array

_LEAST_STEP, _MOST_STEP = 0.05, 0.3  # the spread of a move
_BESIDE_WEIGHTS = 2  # hyperparameters that move at a time in a joint search
# They trade against the size and the timing of rewards.
_BOUND_TO_REWARDS = ("algorithm.learning_rate", "algorithm.gamma", "algorithm.ent_coef")
_THEIR_ODDS = 4


def anywhere(centres: Array, free: Array, count: int, rng: np.random.Generator) -> Array:
    """Uniform in the `free` dimensions, and like one of the centres in the others."""
    return np.where(free, rng.random((count, centres.shape[1])), rng.choice(centres, count))


def nearby(centres: Array, free: Array, count: int, rng: np.random.Generator) -> Array:
    """The centres with a few of the `free` dimensions moved, some a little and some anywhere."""
    rows = rng.choice(centres, count)
    order = np.where(free, rng.random(rows.shape), np.inf).argsort(1).argsort(1)
    moves = free & (order < rng.geometric(0.35, (count, 1)))
    spread = np.exp(rng.uniform(np.log(_LEAST_STEP), np.log(_MOST_STEP), (count, 1)))
    moved = np.where(
        rng.random(rows.shape) < 0.25, rng.random(rows.shape), rng.normal(rows, spread)
    )
    return np.where(moves, moved.clip(0, 1), rows)


def weights_of(axes: Axes) -> Array | None:
    """The reward's dimensions, if the search is joint."""
    weights = axes.among(key for key in axes.keys if key.startswith("reward."))
    return weights if weights.any() and not weights.all() else None


def few_hyperparameters(axes: Axes, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """For each candidate, a mask of the one or two that may move."""
    odds = np.where(axes.among(_BOUND_TO_REWARDS), _THEIR_ODDS, 1)
    waits = np.where(weights, np.inf, rng.exponential(1 / odds, (count, len(axes))))
    sizes = rng.integers(1, _BESIDE_WEIGHTS + 1, (count, 1))
    return ~weights & (waits.argsort(1).argsort(1) < sizes)
