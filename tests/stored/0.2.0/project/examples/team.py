"""A PettingZoo environment of your own: rltune train --env examples/team.py:Harvest --algo ippo

Pickers each see a tree's ripe side and choose one; a wrong choice puts that picker out. The cart
steers towards a number that it sees. Pickers share one network, and the cart has its own.
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

ROUNDS = 8


class Harvest(ParallelEnv):
    def __init__(self, pickers=2):
        self.metadata = {"name": "harvest"}
        self.possible_agents = [*(f"picker_{index}" for index in range(pickers)), "cart"]
        self._rng = np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,)) if agent == "cart" else spaces.Discrete(3)

    def action_space(self, agent):
        return self.observation_space(agent)

    def reset(self, seed=None, options=None):
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.agents, self._round = list(self.possible_agents), 0
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions):
        self._round += 1
        rewards = {
            agent: 1 - abs(action - self._seen[agent]).item()
            if agent == "cart"
            else float(action == self._seen[agent])
            for agent, action in actions.items()
        }
        out = {agent: agent != "cart" and not rewards[agent] for agent in actions}
        over = {agent: self._round == ROUNDS and not out[agent] for agent in actions}
        observations = self._observe()
        self.agents = [agent for agent in actions if not (out[agent] or over[agent])]
        return observations, rewards, out, over, {agent: {} for agent in actions}

    def _observe(self):
        self._seen = {agent: int(self._rng.integers(3)) for agent in self.agents}
        self._seen["cart"] = self._rng.uniform(-1, 1, 1).astype(np.float32)
        return self._seen
