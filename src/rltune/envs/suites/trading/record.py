"""An episode's figures, all from the account's net returns and none from the shaped reward."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from rltune.envs.suites.trading.account import CLOSE, HOLD, ORDERS, Bar

MOVE = 0.002  # a smaller one has no direction
KEYS = (
    "fitness",
    "sharpe",
    "net_return",
    "profit_factor",
    "reward_to_risk",
    "consistency",
    "drawdown",
    "max_drawdown",
    "trades",
    "win_rate",
    "direction_accuracy",
    "hold_share",
    "buy_share",
    "sell_share",
    "position_mean",
    "position_std",
    "volatility",
)

_LARGEST_RATIO = 10.0


class Sums(NamedTuple):
    bars: Array
    gains: Array
    losses: Array
    squares: Array
    wins: Array
    defeats: Array
    trades: Array
    right: Array
    wrong: Array
    holds: Array
    buys: Array
    sells: Array
    sizes: Array
    squared_sizes: Array
    volatility: Array


class Record(NamedTuple):
    sums: Array  # the fields of `Sums`, as one array so that one kernel adds them
    growth: Array  # the logarithm of the account's value
    drawdown: Array
    max_drawdown: Array

    @classmethod
    def empty(cls) -> "Record":
        return cls(jnp.zeros(len(Sums._fields)), *jnp.zeros(3))

    def after(self, bar: Bar, action: Array, direction: Array, volatility: Array) -> "Record":
        net, order, size = bar.net_return, jnp.asarray(ORDERS)[action], abs(bar.held)
        step = Sums(
            bars=jnp.ones(()),
            gains=jnp.maximum(net, 0),
            losses=jnp.maximum(-net, 0),
            squares=net**2,
            wins=net > 0,
            defeats=net < 0,
            trades=bar.traded,
            right=direction > 0,
            wrong=direction < 0,
            holds=(action == HOLD) | ((action == CLOSE) & ~bar.traded),
            buys=order > 0,
            sells=order < 0,
            sizes=size,
            squared_sizes=size**2,
            volatility=volatility,
        )
        drawdown = jnp.maximum(self.drawdown - (1 - self.drawdown) * net, 0)
        return Record(
            self.sums + jnp.array(step, jnp.float32),
            self.growth + jnp.log1p(net),
            drawdown,
            jnp.maximum(self.max_drawdown, drawdown),
        )

    def figures(self) -> dict[str, Array]:
        sums = Sums(*self.sums)
        each = Sums(*(self.sums / sums.bars))
        mean = each.gains - each.losses
        spread = _deviation(mean, each.squares)
        sharpe = jnp.where(spread > 1e-3 * abs(mean), mean / jnp.maximum(spread, 1e-12), 0)
        factor = 1 - 0.2 * self.max_drawdown
        average_win = sums.gains / jnp.maximum(sums.wins, 1)
        return {
            "fitness": jnp.where(sharpe > 0, sharpe * factor, sharpe / factor),
            "sharpe": sharpe,
            "net_return": jnp.expm1(self.growth),
            "profit_factor": _ratio(sums.gains, sums.losses),
            "reward_to_risk": _ratio(average_win, sums.losses / jnp.maximum(sums.defeats, 1)),
            "consistency": self.growth > 0,
            "drawdown": self.drawdown,
            "max_drawdown": self.max_drawdown,
            "trades": sums.trades,
            "win_rate": _share(sums.wins, sums.defeats),
            "direction_accuracy": _share(sums.right, sums.wrong),
            "hold_share": each.holds,
            "buy_share": each.buys,
            "sell_share": each.sells,
            "position_mean": each.sizes,
            "position_std": _deviation(each.sizes, each.squared_sizes),
            "volatility": each.volatility,
        }


def _deviation(mean: Array, mean_square: Array) -> Array:
    return jnp.sqrt(jnp.maximum(mean_square - mean**2, 0))


def _ratio(good: Array, bad: Array) -> Array:
    return jnp.where(good + bad > 0, jnp.minimum(good / jnp.maximum(bad, 1e-12), _LARGEST_RATIO), 1)


def _share(good: Array, bad: Array) -> Array:
    return jnp.where(good + bad > 0, good / jnp.maximum(good + bad, 1), 0.5)
