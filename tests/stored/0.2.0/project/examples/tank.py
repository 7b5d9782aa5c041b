"""The tutorial's environment: keep a tank half full while the demand on it wanders."""

import gymnasium as gym
import numpy as np


class Tank(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012
    observation_space = gym.spaces.Box(0.0, 1.0, (3,), np.float32)
    action_space = gym.spaces.Box(0.0, 1.0, (1,), np.float32)  # how far to open the valve

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.level, self.demand = self.np_random.uniform(0.2, 0.8, 2)
        self.flow, self.time = 0.0, 0
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple:
        self.flow += 0.3 * (float(action[0]) - self.flow)  # the valve is slow
        self.demand = np.clip(self.demand + self.np_random.normal(0, 0.03), 0.1, 0.9)
        self.level = np.clip(self.level + 0.1 * (self.flow - self.demand), 0, 1)
        self.time += 1
        return self._observe(), -abs(self.level - 0.5), False, self.time == 100, {}

    def render(self) -> np.ndarray:
        picture = np.full((200, 200, 3), 255, np.uint8)
        picture[round(200 * (1 - self.level)) :] = 70, 140, 220
        picture[99:101] = 0
        return picture

    def _observe(self) -> np.ndarray:
        return np.array([self.level, self.flow, self.demand], np.float32)


def float_switch(observation: np.ndarray) -> np.ndarray:
    """What runs the valve today."""
    return np.array([observation[0] < 0.5], np.float32)
