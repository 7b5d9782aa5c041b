"""An environment of your own in JAX, which is compiled together with the learner.

A ball falls down a small screen, and a paddle must be under it. The agent sees only the pixels.

rltune train --env ./examples/catch.py:Catch --steps 1e5
"""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from rltune.extend import CompiledEnv, Outcome


class Catch(CompiledEnv):
    action_space = spaces.Discrete(3, start=-1)
    terms = ("catch", "effort")
    info_keys = ("is_success",)

    def __init__(self, size: int = 10) -> None:
        self.size = self.max_episode_steps = size
        self.observation_space = spaces.Box(0, 255, (size, size, 1), np.uint8)

    def reset(self, key: jax.Array) -> dict[str, jax.Array]:
        ball, paddle = jax.random.randint(key, (2,), 0, self.size)
        return {"row": jnp.int32(0), "ball": ball, "paddle": paddle}

    def observe(self, state: dict[str, jax.Array]) -> jax.Array:
        screen = jnp.zeros(self.observation_space.shape, jnp.uint8)
        return screen.at[state["row"], state["ball"]].set(255).at[-1, state["paddle"]].set(255)

    def step(
        self, state: dict[str, jax.Array], action: jax.Array, key: jax.Array
    ) -> tuple[dict[str, jax.Array], Outcome]:
        paddle = jnp.clip(state["paddle"] + action, 0, self.size - 1)
        state = state | {"row": state["row"] + 1, "paddle": paddle}
        landed = state["row"] == self.size - 1
        caught = landed & (paddle == state["ball"])
        terms = {"catch": 1.0 * caught, "effort": -0.001 * abs(action)}
        return state, Outcome(terms, terminated=landed, info={"is_success": caught})
