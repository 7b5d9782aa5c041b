"""Stands in for a vector environment. rltune builds and steps the real ones itself."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium

from rltune.errors import InputError, one_line
from rltune.workflows.prepare import Env


@dataclass(frozen=True)
class VectorEnv:
    source: Env
    kwargs: dict[str, Any]
    num_envs: int
    single_observation_space: Any
    single_action_space: Any

    def close(self) -> None:
        """There is nothing to close."""


def make_vect_envs(
    env_name: str | None = None,
    num_envs: int = 1,
    *,
    make_env: Callable[..., Any] | None = None,
    should_async_vector: bool = True,
    **env_kwargs: Any,
) -> VectorEnv:
    if not (source := make_env or env_name):
        raise InputError("env_name: missing. Pass it, or a function as make_env.")
    try:
        env = source(**env_kwargs) if callable(source) else gymnasium.make(source, **env_kwargs)
    except (gymnasium.error.Error, TypeError) as error:
        raise InputError(f"env_name: building {source} led to {one_line(error)}") from None
    with closing(env):
        return VectorEnv(source, env_kwargs, num_envs, env.observation_space, env.action_space)
