"""The rule-based controller to beat: buy in the usual dips and sell in the usual peaks, if it pays.

Its numbers are the best that `calibrate.py` finds on the training years, within the wear limit.
"""

from dataclasses import dataclass

import numpy as np

from .cell import BUY, BUY_FAST, IDLE, SELL, SELL_FAST
from .env import Reading
from .prices import DAY, WEEK

WEAR_LIMIT = 10.0  # a week


@dataclass(frozen=True)
class Rule:
    window: int  # hours on either side of a peak or a dip, in which it trades
    buy: float  # euros below the last day's mean
    sell: float  # euros above it
    hurry: float  # further euros, from which full power is worth its wear
    pacing: float  # further euros for each cycle that the week's wear is ahead of its allowance

    def __call__(self, observation: np.ndarray) -> int:
        now = Reading(*observation.tolist())
        hour = round(now.week_gone * WEEK) % DAY
        caution = self.pacing * (now.wear - WEAR_LIMIT * now.week_gone)
        in_peak = abs(hour - 8) < self.window or abs(hour - 19) <= self.window
        in_dip = abs(hour - 3) <= self.window or abs(hour - 13) <= self.window
        if in_peak and (gain := now.price - self.sell - caution) > 0:
            return SELL_FAST if gain > self.hurry else SELL
        if in_dip and (gain := -now.price - self.buy - caution) > 0:
            return BUY_FAST if gain > self.hurry else BUY
        return IDLE


rule = Rule(window=2, buy=-10, sell=0, hurry=100, pacing=1)
