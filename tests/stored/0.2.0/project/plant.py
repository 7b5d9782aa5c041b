"""The environments and wrappers of the user whose runs are stored beside this folder."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

# Named through this file, so that no run holds the place where Gymnasium was installed.
NormalizeObservation = gym.wrappers.NormalizeObservation
NormalizeReward = gym.wrappers.NormalizeReward


class Valve(gym.Env):
    """Open it when the gauge reads high or, if it is mirrored, low."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, mirrored=False):
        self.mirrored = bool(mirrored)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        wanted = (self.gauge > 300) != self.mirrored
        terms = {"match": float(action == wanted), "wear": -0.125 * float(action)}
        self.time += 1
        info = {"reward_terms": terms, "mirrored": self.mirrored}
        return self.observe(), sum(terms.values()), self.time == 8, False, info

    def observe(self):
        self.gauge = self.np_random.normal(300, 40)
        return np.array([self.gauge], np.float32)


class Bonus(gym.Wrapper):
    """Pays for an open valve on the last step, which the terms know nothing of."""

    def step(self, action):
        observation, reward, ended, *rest = self.env.step(action)
        return observation, reward + 2.0 * (ended and action == 1), ended, *rest


def _box(*shape, dtype=np.float32):
    return spaces.Box(0, 255, shape, dtype)


OBSERVATIONS = {
    "vector": _box(3),
    "matrix": _box(2, 3, dtype=np.float64),
    "discrete": spaces.Discrete(5, start=7),
    "multi_discrete": spaces.MultiDiscrete([3, 4], start=[1, -2]),
    "multi_binary": spaces.MultiBinary(4),
    "nested": spaces.Dict(
        z=spaces.Tuple((spaces.Discrete(3), spaces.Dict(on=spaces.MultiBinary(2)))), a=_box(2)
    ),
    "channels_last": _box(6, 7, 3, dtype=np.uint8),
    "channels_first": _box(2, 6, 7, dtype=np.uint8),
    "grey": _box(6, 7, dtype=np.uint8),
    "frames": _box(2, 6, 7, 1, dtype=np.uint8),
    "dashboard": spaces.Dict(camera=_box(6, 7, 1, dtype=np.uint8), gauge=_box(2)),
    "with_mask": spaces.Dict(observation=_box(3), action_mask=spaces.MultiBinary(4)),
}
ACTIONS = {
    "discrete": spaces.Discrete(4, start=-1),
    "multi_discrete": spaces.MultiDiscrete([3, 2], start=[1, 0]),
    "multi_binary": spaces.MultiBinary(3),
    "box": spaces.Box(np.float32([10, -1]), np.float32([30, 0])),
    "unbounded": spaces.Box(np.array([100, -np.inf]), np.array([300, np.inf]), dtype=np.float64),
}


class Noise(gym.Env):
    """Random observations and rewards in any of those spaces, with a mask if one is asked for."""

    def __init__(self, observations="vector", actions="discrete", mask=None):
        self.observation_space, self.action_space = OBSERVATIONS[observations], ACTIONS[actions]
        self.mask = mask
        if mask == "method":
            self.action_masks = lambda: self.allowed

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observe()

    def step(self, action):
        self.time += 1
        observation, info = self.observe()
        return observation, self.np_random.normal(), self.time == 6, False, info

    def observe(self):
        observation = self.observation_space.sample()
        self.allowed = self.np_random.permutation(np.int8([0, 0, 1, 1]))
        if self.mask == "observation":
            observation["action_mask"] = self.allowed
        return observation, {"action_mask": self.allowed} if self.mask == "info" else {}
