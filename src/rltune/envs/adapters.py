"""Fits JAX environments from elsewhere to the engine, and checks them without running them."""

import traceback
from pathlib import Path
from typing import Any, Self

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltune.envs.compiled import CompiledEnv, Outcome
from rltune.errors import InputError, one_line
from rltune.spaces.actions import Choices
from rltune.spaces.layout import Spaces
from rltune.trees import Tree

_NOT_THE_USERS = str(Path(jax.__file__).parent), str(Path(__file__).parents[1]), "<"


def adapted(built: Any, name: str) -> CompiledEnv:
    """From a `CompiledEnv`, or a gymnax environment with or without its parameters."""
    try:
        if not isinstance(built, CompiledEnv):
            built = (
                Gymnax(*built) if isinstance(built, tuple) else Gymnax(built, built.default_params)
            )
        return Checked(built)
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if not each.filename.startswith(_NOT_THE_USERS)]
        fix = f"See {own[-1].filename}, line {own[-1].lineno}." if own else "Correct that."
        problem = one_line(error).partition(". ")[0]  # JAX explains at great length
        raise InputError(f"env.id: tracing {name} raised {problem}. {fix}") from None


class Checked(CompiledEnv):
    """Holds the state as a list of arrays with fixed dtypes, so that it loops and saves.

    Keys are of JAX's default kind, which some of its samplers require.
    """

    _tree: Any

    def __init__(self, env: CompiledEnv) -> None:
        self._env, self._spaces = env, env.spaces
        for name in (
            "terms",
            "info_keys",
            "max_episode_steps",
            "threshold",
            "step_seconds",
            "slow_to_compile",
            "data",
            "metrics",
            "notes",
            "observation_space",
            "action_space",
        ):
            setattr(self, name, getattr(env, name, None))
        key = jax.random.key(0)
        self._shapes, self._tree = jax.tree.flatten(
            jax.eval_shape(lambda data: env.with_data(data).reset(key), env.data)
        )
        if not self.slow_to_compile:
            self._try_a_step(key)

    @property
    def spaces(self) -> Spaces:
        return self._spaces

    def reset(self, key: Array) -> Tree:
        return self._packed(self._env.reset(_default_kind(key)))

    def evaluation_reset(self, key: Array, final: Array) -> Tree:
        return self._packed(self._env.evaluation_reset(_default_kind(key), final))

    def with_data(self, data: Tree) -> Self:
        bound = super().with_data(data)
        bound._env = self._env.with_data(data)
        return bound

    def observe(self, state: Tree) -> Tree:
        return self._env.observe(self._unpacked(state))

    def step(self, state: Tree, action: Array, key: Array) -> tuple[Tree, Outcome]:
        state, outcome = self._env.step(self._unpacked(state), action, _default_kind(key))
        terms = {name: jnp.reshape(outcome.terms[name], ()) for name in outcome.terms}
        info = {name: jnp.reshape(outcome.info[name], ()) for name in self.info_keys}
        return self._packed(state), Outcome(
            dict(terms), jnp.reshape(outcome.terminated, ()) != 0, info
        )

    def _packed(self, state: Tree) -> list[Array]:
        leaves = self._tree.flatten_up_to(state)
        if any(jnp.shape(x) != like.shape for x, like in zip(leaves, self._shapes, strict=True)):
            raise ValueError("step must keep the shapes of the state that reset returns")
        return [
            jax.random.key_data(x) if _is_key(like) else jnp.asarray(x, like.dtype)
            for x, like in zip(leaves, self._shapes, strict=True)
        ]

    def _unpacked(self, state: list[Array]) -> Tree:
        pairs = zip(state, self._shapes, strict=True)
        return self._tree.unflatten(
            jax.random.wrap_key_data(x) if _is_key(like) else x for x, like in pairs
        )

    def _try_a_step(self, key: Array) -> None:
        actions = self.spaces.actions
        neutral = (
            jnp.zeros(len(actions.sizes), int)
            if isinstance(actions, Choices)
            else jnp.zeros(actions.width)
        )

        def step(data: Tree) -> tuple[Array, Outcome]:
            env = self.with_data(data)
            state, outcome = env.step(env.reset(key), actions.to_env(jnp, neutral), key)
            return env.features(state), outcome

        features, outcome = jax.eval_shape(step, self.data)
        if set(outcome.terms) != set(self.terms):
            raise ValueError(
                f"step gives the terms {sorted(outcome.terms)}, not {sorted(self.terms)}"
            )
        if features.size != (width := self.spaces.observations.width):
            raise ValueError(f"observe gives {features.size} features, but its space says {width}")


class Gymnax(CompiledEnv):
    """The state holds the observation. Reward terms come from `info["reward_terms"]`, if any."""

    def __init__(self, env: Any, params: Any) -> None:
        self._env, self._params = env, params
        self.observation_space = _gymnasium_space(env.observation_space(params))
        self.action_space = _gymnasium_space(env.action_space(params))
        self.max_episode_steps = int(params.max_steps_in_episode)

        def try_step(key: Array) -> Outcome:
            return self.step(self.reset(key), env.action_space(params).sample(key), key)[1]

        outcome = jax.eval_shape(try_step, jax.random.key(0))
        self.terms, self.info_keys = tuple(outcome.terms), tuple(outcome.info)

    def reset(self, key: Array) -> Tree:
        return self._env.reset_env(key, self._params)

    def observe(self, state: Tree) -> Tree:
        return state[0]

    def step(self, state: Tree, action: Array, key: Array) -> tuple[Tree, Outcome]:
        observation, state, reward, done, info = self._env.step_env(
            key, state[1], action, self._params
        )
        if not hasattr(self._env, "is_truncated"):  # before gymnax 1.1, time limits count as done
            done &= state.time < self.max_episode_steps
        numbers = {name: x for name, x in info.items() if jnp.isscalar(x)}
        return (observation, state), Outcome(
            info.get("reward_terms") or {"reward": reward}, done, numbers
        )


def _gymnasium_space(space: Any) -> Any:
    if isinstance(getattr(space, "spaces", None), dict):
        return gymnasium.spaces.Dict({k: _gymnasium_space(x) for k, x in space.spaces.items()})
    if hasattr(space, "spaces"):
        return gymnasium.spaces.Tuple(map(_gymnasium_space, space.spaces))
    if hasattr(space, "n"):
        return gymnasium.spaces.Discrete(int(space.n))
    shape = tuple(np.atleast_1d(space.shape).astype(int).tolist())
    low, high = (np.broadcast_to(np.float32(x), shape) for x in (space.low, space.high))
    return gymnasium.spaces.Box(low, high, shape)


def _default_kind(key: Array) -> Array:
    default: Array = jax.random.wrap_key_data(jax.random.bits(key, (2,)), impl="threefry2x32")
    return default


def _is_key(like: Any) -> bool:
    return bool(jnp.issubdtype(like.dtype, jax.dtypes.prng_key))
