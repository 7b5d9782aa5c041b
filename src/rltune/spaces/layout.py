"""An environment's observations and actions together, in a form that can be stored."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rltune.spaces.actions import Actions, Choices, Controls
from rltune.spaces.observations import Leaf, Observations


@dataclass(frozen=True)
class Spaces:
    observations: Observations
    actions: Actions
    masked: bool = False  # whether the environment says which actions are allowed

    def env_actions(self, actions: NDArray[Any]) -> list[Any]:
        """A batch of the network's actions, each ready for `env.step`."""
        mapped = self.actions.to_env(np, actions).astype(self.actions.dtype)
        if isinstance(self.actions, Choices) and not self.actions.shape:
            return list(mapped.tolist())
        return [mapped[row, ...] for row in range(len(mapped))]

    def read_mask(self, mask: Any) -> NDArray[np.bool_]:
        """One flag per choice, from a flat array or from one array per entry."""
        if not isinstance(self.actions, Choices):
            raise ValueError("a mask needs discrete actions")
        allowed = np.asarray(np.hstack(mask) if isinstance(mask, list | tuple) else mask, bool)
        if allowed.size != self.actions.width:
            raise ValueError(f"the mask has {allowed.size} entries, not {self.actions.width}")
        return allowed.ravel()

    def to_dict(self) -> dict[str, Any]:
        return {
            "observations": [asdict(leaf) for leaf in self.observations.leaves],
            "actions": asdict(self.actions),
            "masked": self.masked,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Spaces":
        leaves = tuple(Leaf(**_with_tuples(leaf)) for leaf in data["observations"])
        kind = Choices if "sizes" in data["actions"] else Controls
        return cls(Observations(leaves), kind(**_with_tuples(data["actions"])), data["masked"])


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(item) if isinstance(item, list) else item for name, item in fields.items()}
