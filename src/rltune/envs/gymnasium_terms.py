"""Gives Gymnasium's own environments the reward terms that their twins have."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import numpy as np

# From the unwrapped environment before a step, and the action: a function of the step's reward.
Split: TypeAlias = Callable[[Any, Any], Callable[[float], dict[str, float]]]


def _whole(name: str) -> Split:
    return lambda env, action: lambda reward: {name: reward}


def _pendulum(env: Any, action: Any) -> Callable[[float], dict[str, float]]:
    angle, velocity = env.state
    torque = float(np.clip(action[0], -env.max_torque, env.max_torque))
    return lambda reward: {
        "angle": -(math.remainder(angle, math.tau) ** 2),
        "velocity": -0.1 * velocity**2,
        "torque": -0.001 * torque**2,
    }


def _mountain_car(env: Any, action: Any) -> Callable[[float], dict[str, float]]:
    control = -0.1 * float(action[0]) ** 2
    return lambda reward: {"goal": reward - control, "control": control}


_SPLITS: dict[str, Split] = {
    "AcrobotEnv": _whole("time"),
    "CartPoleEnv": _whole("alive"),
    "Continuous_MountainCarEnv": _mountain_car,
    "MountainCarEnv": _whole("time"),
    "PendulumEnv": _pendulum,
}


class RewardTerms(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], split: Split) -> None:
        super().__init__(env)
        self._split, self._core = split, env.unwrapped

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        terms = self._split(self._core, action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = {**info, "reward_terms": terms(float(reward))}
        return observation, reward, terminated, truncated, info


def with_reward_terms(env: Any) -> Any:
    """Leaves alone subclasses, and anything under a wrapper that may change its reward."""
    core = env
    while type(core) in (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing):
        core = core.env
    split = _SPLITS.get(type(core).__name__)
    if split and type(core).__module__.startswith("gymnasium."):
        return RewardTerms(env, split)
    return env
