"""A bandit with AgileRL's interface, as an environment whose episodes are one pull."""

from typing import Any

import numpy as np
from gymnasium import spaces


class Pulls:
    """The bandit has `arms`; `reset()` gives a context, and `step(arm)` the next and a reward."""

    def __init__(self, bandit: Any) -> None:
        self._bandit, self._context = bandit, bandit.reset()
        self.observation_space = spaces.Box(-np.inf, np.inf, np.shape(self._context))
        self.action_space = spaces.Discrete(bandit.arms)

    def reset(self, *, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._context = self._bandit.reset()
        return self._context, {}

    def step(self, arm: int) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._context, reward = self._bandit.step(arm)
        return self._context, reward, True, False, {}

    def close(self) -> None:
        getattr(self._bandit, "close", lambda: None)()
