"""The battery's physics. It holds 1 MWh."""

from typing import NamedTuple

LEVELS = -0.5, -0.25, 0.0, 0.25, 0.5  # MW into the cells, by action
SELL_FAST, SELL, IDLE, BUY, BUY_FAST = range(len(LEVELS))
EFFICIENCY = 0.95  # each way


class Hour(NamedTuple):
    stored: float  # MWh into the cells
    bought: float  # MWh from the grid
    wear: float  # in gentle full cycles


def run_for_an_hour(charge: float, action: int) -> Hour:
    stored = min(max(LEVELS[action], -charge), 1 - charge)
    bought = stored / EFFICIENCY if stored > 0 else stored * EFFICIENCY
    heat = 1 + 2 * max(abs(stored) - 0.25, 0)  # full power wears half as much again
    return Hour(stored, bought, heat * abs(stored) / 2)
