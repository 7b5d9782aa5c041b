"""Exploration noise that persists from step to step.

Where the reward lies at the end of a sustained push, independent noise cancels out and never finds
it. This is an Ornstein-Uhlenbeck process, from zero in each episode towards unit variance.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from rltune.spaces.actions import Actions, Choices
from rltune.trees import Tree


def initial_noise(actions: Actions, n_envs: int) -> Tree:
    return None if isinstance(actions, Choices) else np.zeros((n_envs, actions.width), np.float32)


def next_noise(noise: Array, shock: Array, correlation: Array) -> Array:
    return correlation * noise + jnp.sqrt(1 - correlation**2) * shock
