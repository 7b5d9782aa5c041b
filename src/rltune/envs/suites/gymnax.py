"""gymnax's own environments, by their ids."""

from typing import Any

import gymnax

from rltune.errors import InputError, suggest


def make(env_id: str, params: dict[str, Any] | None = None, **kwargs: Any) -> tuple[Any, Any]:
    name = env_id.partition("/")[2]
    if name not in gymnax.registered_envs:
        raise InputError(f"env.id: gymnax has no {name!r}. {suggest(name, gymnax.registered_envs)}")
    env, defaults = gymnax.make(name, **kwargs)
    return env, defaults.replace(**params or {})
