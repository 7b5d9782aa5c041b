"""An ordinary Gymnasium class, as you would bring it: keep a room comfortable on little energy.

rltune tune --env ./examples/thermostat.py:Thermostat --budget 2m
"""

import math

import gymnasium as gym
import numpy as np

STEPS_A_DAY = 96


class Thermostat(gym.Env):
    """The radiator warms slowly, so a good policy heats ahead of the cold and of dear hours."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (5,), np.float32)
    action_space = gym.spaces.Box(0.0, 5000.0, (1,), np.float32)  # watts

    def __init__(self, target: float = 21.0) -> None:
        self.target = target

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.time = 0
        self.room = self.radiator = self.np_random.uniform(17, 23)
        self.season = self.np_random.uniform(-5, 12)
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple:
        watts = float(action[0])
        flow = 0.25 * (self.radiator - self.room)
        self.radiator += watts / 500 - flow
        self.room += 0.15 * flow - 0.035 * (self.room - self._outside())
        terms = {
            "comfort": -abs(self.room - self.target),
            "energy": -self._price() * watts / 4000,
        }
        self.time += 1
        info = {"reward_terms": terms, "comfortable": abs(self.room - self.target) < 0.5}
        return self._observe(), sum(terms.values()), False, self.time == STEPS_A_DAY, info

    def _outside(self) -> float:
        return self.season - 5 * math.cos(math.tau * self.time / STEPS_A_DAY)

    def _price(self) -> float:
        return 1.5 if 68 <= self.time < 80 else 0.3

    def _observe(self) -> np.ndarray:
        readings = self.room, self.radiator, self._outside(), self._price(), self.time
        return np.array(readings, np.float32)


def comfort_for_the_money(episode) -> float:
    """A task score: the hours within half a degree of the target, less a tenth of the bill."""
    hours = sum(info["comfortable"] for info in episode.infos) * 24 / STEPS_A_DAY
    return hours + 0.1 * sum(info["reward_terms"]["energy"] for info in episode.infos)
