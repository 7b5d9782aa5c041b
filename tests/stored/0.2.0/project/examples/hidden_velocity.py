"""CartPole without its two velocities, which an agent must then work out from what it remembers."""

import gymnasium


def positions_only(env: gymnasium.Env) -> gymnasium.Env:
    whole = env.observation_space
    space = gymnasium.spaces.Box(whole.low[::2], whole.high[::2])
    return gymnasium.wrappers.TransformObservation(env, lambda observation: observation[::2], space)
