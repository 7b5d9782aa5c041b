"""Sums along time over [time, environment] arrays whose first `length` steps are real."""

import jax.numpy as jnp
from jax import Array, lax


def advantages(errors: Array, decay: Array, length: Array) -> Array:
    """A[t] = errors[t] + decay[t] * A[t + 1]: GAE (Schulman et al., 2016) from TD errors.

    `decay` is gamma * lambda, and zero wherever an episode ends, by truncation too.
    """

    def step(back: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        t, (later, sums) = length - 1 - back, state
        now = errors[t] + decay[t] * later
        return now, sums.at[t].set(now)

    sums: Array = lax.fori_loop(0, length, step, (errors[0] * 0, jnp.zeros_like(errors)))[1]
    return sums


def running_returns(
    rewards: Array, first: Array, gamma: Array | float, before: Array, length: Array
) -> tuple[Array, Array]:
    """G[t] = rewards[t] + gamma * G[t - 1] within each episode: the last G, and all of them."""

    def step(t: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        earlier, sums = state
        now = rewards[t] + jnp.where(first[t], 0, gamma * earlier)
        return now, sums.at[t].set(now)

    last, sums = lax.fori_loop(0, length, step, (before, jnp.zeros_like(rewards)))
    return last, sums
