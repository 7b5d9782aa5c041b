"""Lets code written for a whole batch stand in for a function of one environment."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

from rltune.trees import Tree


def per_environment(batched: Callable[..., Tree]) -> Callable[..., Tree]:
    """Under `vmap`, `batched` gets all the environments at once, along its arrays' last axis."""

    def run(*batch: Tree) -> Tree:
        results = batched(*jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), batch))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), results)

    @custom_vmap
    def single(*arguments: Tree) -> Tree:
        return jax.tree.map(lambda x: x[0], run(*jax.tree.map(lambda x: x[None], arguments)))

    @single.def_vmap
    def many(size: int, mapped: Tree, *arguments: Tree) -> tuple[Tree, Tree]:
        batch = jax.tree.map(
            lambda x, has_axis: x if has_axis else jnp.broadcast_to(x, (size, *x.shape)),
            arguments,
            tuple(mapped),
        )
        results = jax.jit(run)(*batch)
        results = set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
        return results, jax.tree.map(lambda _: True, results)

    return single
