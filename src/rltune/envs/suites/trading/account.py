"""Orders, stops and costs over one bar. Values are shares of the account at the last close."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

HOLD, CLOSE = 0, 7
ORDERS = 0.70 * 0.15 * np.array([0, 0.25, 0.5, 0.75, -0.25, -0.5, -0.75, 0], np.float32)
LARGEST_POSITION = 0.2
STOP, TARGET = 0.02, 0.04

_DUST = 1e-3  # what is left after selling about as much as was bought


class Position(NamedTuple):
    size: Array  # negative when short
    entry: Array  # its average price, over the last close


class Bar(NamedTuple):
    """What a bar did to the account."""

    position: Position  # after it
    held: Array  # from its open
    net_return: Array
    traded: Array
    exit: Array  # 1 at the target, -1 at the stop


def trade(position: Position, action: Array, prices: Array, cost: float) -> Bar:
    """An order that was given at the last close fills at this bar's open."""
    first, high, low, last = prices
    before = position.size * first
    overnight = before - position.size
    held = _after_order(before, action, 1 + overnight)
    adds = (held * before > 0) & (abs(held) > abs(before))
    units = before / position.entry + (held - before) / first
    entry = jnp.where(held * before > 0, position.entry, first)
    entry = jnp.where(adds, held / jnp.where(adds, units, 1), entry)

    side = jnp.sign(held)
    stop, target = entry * (1 - side * STOP), entry * (1 + side * TARGET)
    worst, best = jnp.where(side > 0, low, high), jnp.where(side > 0, high, low)
    opens_beyond = (side * (first - stop) <= 0) | (side * (first - target) >= 0)
    # Within a bar the order of its prices is unknown, so the stop is taken to come first.
    stopped = (side != 0) & (side * (worst - stop) <= 0) & (side * (first - target) < 0)
    taken = (side != 0) & (side * (best - target) >= 0) & ~stopped
    exits = stopped | taken
    price = jnp.where(exits, jnp.where(opens_beyond, first, jnp.where(stopped, stop, target)), last)

    value = held * price / first
    turnover = abs(held - before) + exits * abs(value)
    net = jnp.maximum(overnight + value - held - cost * turnover, -0.99)
    after = Position(jnp.where(exits, 0, value / (1 + net)), entry / last)
    return Bar(after, held, net, held != before, 1.0 * taken - stopped)


def _after_order(size: Array, action: Array, account: Array) -> Array:
    limit = jnp.maximum(LARGEST_POSITION * account, abs(size))  # prices may carry it past the cap
    wanted = size + jnp.asarray(ORDERS)[action] * account
    limit = jnp.where(wanted * size > 0, limit, LARGEST_POSITION * account)
    closes = (action == CLOSE) | ((action != HOLD) & (abs(wanted) < _DUST))
    return jnp.where(closes, 0, jnp.clip(wanted, -limit, limit))
