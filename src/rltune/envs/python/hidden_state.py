"""Tests whether earlier steps predict what an observation and an action leave open.

Where they do, the observation hides part of the state, and an agent without memory cannot see it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rltune.trees import Array

MOST_INPUTS = 24  # features and action outputs, beyond which a few hundred steps show nothing

_FEWEST_STEPS, _LAGS, _FOLDS = 100, 4, 4
_RIDGE = 1e-3
_LITTLE, _MOST = 0.75, 0.95  # shares of a variance


class Transition(NamedTuple):
    features: Array
    action: Array
    reward: float
    following: Array
    episode: int


def hidden_state(steps: Sequence[Transition]) -> tuple[str, float, float] | None:
    """What the past predicts, and the shares of it that are explained without and with the past."""
    if len(steps) < _FEWEST_STEPS:
        return None
    features, actions, rewards, following, episodes = (
        np.array(column, float) for column in zip(*steps, strict=True)
    )
    present = np.hstack([features, actions])
    targets = np.column_stack([rewards, following - features])
    names = ["the reward", *(f"the change in feature {x}" for x in range(features.shape[1]))]
    linear = _linear(present)
    alone = _explained([linear, linear**2, _additive(present)], targets)
    for lag in range(1, _LAGS + 1) if alone.min() < _LITTLE else ():
        usable = np.flatnonzero(episodes[lag:] == episodes[:-lag]) + lag
        if len(usable) < _FEWEST_STEPS:
            break
        # As a difference, since the same numbers with a small change would be hard to tell apart.
        linear = _linear(np.hstack([present[usable], present[usable] - present[usable - lag]]))
        with_past = _explained([linear, linear**2], targets[usable])
        gains = np.where((alone < _LITTLE) & (with_past > _MOST), with_past - alone, 0)
        if gains[best := int(gains.argmax())]:
            return names[best], round(float(alone[best]), 2), round(float(with_past[best]), 2)
    return None


def _standardised(inputs: Array) -> Array:
    return (inputs - inputs.mean(0)) / (inputs.std(0) + 1e-12)


def _linear(inputs: Array) -> Array:
    inputs = _standardised(inputs)
    return 1 + inputs @ inputs.T / inputs.shape[1]


def _additive(inputs: Array) -> Array:
    """A kernel for sums of smooth functions of one input each, such as of a clock."""
    waves = _standardised(inputs)[:, :, None] * np.array([0.5, 1, 2])
    return _linear(np.hstack([np.sin(waves), np.cos(waves)]).reshape(len(inputs), -1))


def _explained(kernels: Sequence[Array], targets: Array) -> Array:
    """Each target's R² under the best of these ridge fits, on stretches that a fit did not see."""
    targets = targets - targets.mean(0)
    errors = np.zeros((len(kernels), targets.shape[1]))
    for own, kernel in zip(errors, kernels, strict=True):
        inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))
        weights = inverse @ targets
        # Neighbouring steps share their hidden state, so whole stretches are held out.
        for held in np.array_split(np.arange(len(kernel)), _FOLDS):
            own += (np.linalg.solve(inverse[np.ix_(held, held)], weights[held]) ** 2).sum(0)
    total = (targets**2).sum(0)
    return np.where(total > 1e-12, 1 - errors.min(0) / (total + 1e-12), 1).clip(0)
