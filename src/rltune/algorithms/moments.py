"""Running means and variances, for normalising observations and rewards."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

_LIMIT = 10.0  # standard deviations


class Moments(NamedTuple):
    weight: Any
    mean: Any
    variance: Any

    @classmethod
    def empty(cls, *shape: int) -> "Moments":
        return cls(np.float32(0), np.zeros(shape, np.float32), np.zeros(shape, np.float32))

    @classmethod
    def of(cls, values: Array, real: Array) -> "Moments":
        """Over the first axis, counting only the rows marked `real`."""
        weight = real.sum(dtype=jnp.float32)
        share = real / jnp.maximum(weight, 1)
        mean = share @ values
        return cls(weight, mean, share @ (values - mean) ** 2)

    def merge(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share, gap = other.weight / jnp.maximum(weight, 1), other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Moments(weight, self.mean + share * gap, variance)

    def inverse_std(self) -> Array:
        # The floor is relative, so features of any scale work and constant ones stay near zero.
        std = jnp.maximum(jnp.sqrt(self.variance), 1e-5 * abs(self.mean))
        return jnp.where(std > 0, 1 / std, 1)

    def inverse_rms(self) -> Array:
        rms = jnp.sqrt(self.variance + self.mean**2)
        return jnp.where(rms > 0, 1 / rms, 1)

    def normalizer(self, features: Array | NDArray[np.bool_]) -> dict[str, Array]:
        """Standardises the marked features and passes the others through."""
        return {
            "shift": jnp.where(features, self.mean, 0),
            "scale": jnp.where(features, self.inverse_std(), 1),
            "limit": jnp.where(features, jnp.float32(_LIMIT), jnp.inf),
        }
