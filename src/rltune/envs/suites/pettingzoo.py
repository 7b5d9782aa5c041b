"""PettingZoo's and MPE2's environments, by the names of their modules."""

from typing import Any

from rltune import plugins


def make(env_id: str, **kwargs: Any) -> Any:
    return plugins.load(f"{env_id}:parallel_env", "env.id")(**kwargs)
