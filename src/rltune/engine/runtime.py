"""Sets JAX up for many small programs running side by side."""

import os
import sys
from functools import cache
from pathlib import Path

import jax
from jax import Array

from rltune.trees import Tree

# Philox compiles several times faster than JAX's default generator, and fuses into its callers.
# Its keys are 32 bits wide, so they are always folded from a root with a counter, never chained.
_GENERATOR = "philox2x32"


def key_from(seed: Tree) -> Array:
    return jax.random.wrap_key_data(seed[None], impl=_GENERATOR)


def cache_folder() -> Path:
    if given := os.environ.get("RLTUNE_CACHE"):
        return Path(given).expanduser()
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", Path.home())) / "rltune" / "Cache"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "rltune"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rltune"


@cache
def configure() -> None:
    """Call before the first computation. If JAX is already running, only the cache applies."""
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Each learner's thread runs its own program, instead of all sharing XLA's threads.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    chosen = "PJRT_NPROC" in os.environ
    os.environ.setdefault("PJRT_NPROC", "1")
    jax.devices()
    if not chosen:
        del os.environ["PJRT_NPROC"]
