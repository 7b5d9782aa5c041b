"""Flattens any nesting of Box and discrete observations into one float32 vector."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Leaf:
    """One array of the observation. With `sizes`, each of its entries becomes a one-hot."""

    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()

    @cached_property
    def width(self) -> int:
        return sum(self.sizes) if self.sizes else prod(self.shape)

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    def write(self, observation: Any, out: NDArray[np.float32]) -> None:
        try:
            for key in self.path:
                observation = observation[key]
        except (LookupError, TypeError):
            raise ValueError(f"{self.name} is missing") from None
        values = np.asarray(observation).ravel()
        if values.size != (len(self.sizes) or self.width):
            found = np.shape(observation)
            raise ValueError(f"{self.name} has shape {found}, but its space says {self.shape}")
        if not self.sizes:
            out[:] = values
            return
        out[:], offset = 0, 0
        for value, size, start in zip(values.tolist(), self.sizes, self.starts, strict=True):
            if not start <= value < start + size:
                raise ValueError(f"{self.name} is {value}, outside {start}..{start + size - 1}")
            out[offset + int(value) - start] = 1
            offset += size


@dataclass(frozen=True)
class Observations:
    """The leaves in the order that they are laid out."""

    leaves: tuple[Leaf, ...]

    @classmethod
    def vector(cls, size: int) -> "Observations":
        return cls((Leaf((), (size,)),))

    @cached_property
    def width(self) -> int:
        return sum(leaf.width for leaf in self.leaves)

    @property
    def continuous(self) -> NDArray[np.bool_]:
        """Which features may be normalised; one-hots are left alone."""
        return np.concatenate([np.full(leaf.width, not leaf.sizes) for leaf in self.leaves])

    @cached_property
    def _plain_shape(self) -> tuple[int] | None:
        """That of an observation that is the feature vector already."""
        return None if self.leaves[0].path or self.leaves[0].sizes else (self.width,)

    def write(self, observation: Any, out: NDArray[np.float32]) -> None:
        """Copies into `out`, so the environment is free to reuse its arrays."""
        if type(observation) is np.ndarray and observation.shape == self._plain_shape:
            out[:] = observation  # the usual case, on every step of every simulator
            return
        offset = 0
        for leaf in self.leaves:
            leaf.write(observation, out[offset : offset + leaf.width])
            offset += leaf.width

    def name_of(self, feature: int) -> str:
        for leaf in self.leaves:
            if feature < leaf.width:
                return f"{leaf.name}[{feature}]"
            feature -= leaf.width
        raise IndexError(feature)
