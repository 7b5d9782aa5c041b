"""A week of trading, hour by hour, from a random day of a price file. No future price is known."""

import math
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from .cell import LEVELS, run_for_an_hour
from .prices import DAY, WEEK, read_prices


class Reading(NamedTuple):
    """The observation, by name."""

    charge: float
    price: float  # above the last day's mean
    last_price: float  # an hour ago, above that mean
    spread: float  # the last day's standard deviation
    mean: float
    hour_sin: float
    hour_cos: float
    half_day_sin: float  # prices have two peaks a day
    half_day_cos: float
    wear: float  # so far this week
    week_gone: float


class Battery(gym.Env):
    """The return is the week's profit in euros."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (len(Reading._fields),), np.float32)
    action_space = gym.spaces.Discrete(len(LEVELS))

    def __init__(self, prices: str) -> None:
        self.prices = read_prices(prices)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        last_day = (len(self.prices.now) - WEEK) // DAY
        self.start = self.hour = DAY * int(self.np_random.integers(1, last_day))
        self.charge, self.wear = 0.5, 0.0
        # Stored energy is booked at this price, so that ending the week empty gains nothing.
        self.book_price = self.prices.mean[self.start]
        return self._observe(), {}

    def step(self, action: int) -> tuple:
        stored, bought, wear = run_for_an_hour(self.charge, action)
        profit = stored * self.book_price - bought * self.prices.now[self.hour]
        self.charge += stored
        self.wear += wear
        self.hour += 1
        return self._observe(), profit, self.hour == self.start + WEEK, False, {"wear": wear}

    def _observe(self) -> np.ndarray:
        hour, (now, mean, spread) = self.hour, self.prices
        angle = math.tau * hour / DAY
        reading = Reading(
            charge=self.charge,
            price=now[hour] - mean[hour],
            last_price=now[hour - 1] - mean[hour],
            spread=spread[hour],
            mean=mean[hour],
            hour_sin=math.sin(angle),
            hour_cos=math.cos(angle),
            half_day_sin=math.sin(2 * angle),
            half_day_cos=math.cos(2 * angle),
            wear=self.wear,
            week_gone=(hour - self.start) / WEEK,
        )
        return np.array(reading, np.float32)
