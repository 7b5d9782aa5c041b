"""From observation to action distribution: the one forward pass of training and deployment.

An actor's parameters are a dict of `normalizer`, `trunk`, `head` and, for a Box, `log_std`.
"""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from rltune.networks.distributions import Categorical, Distribution, Gaussian
from rltune.networks.network import Network
from rltune.spaces.actions import Choices
from rltune.spaces.layout import Spaces
from rltune.trees import Array, Tree, map_named


def _identity_normalizer(width: int) -> dict[str, Array]:
    values = {"shift": 0, "scale": 1, "limit": np.inf}
    return {name: np.full(width, value, np.float32) for name, value in values.items()}


def normalize(xp: ModuleType, normalizer: dict[str, Array], observation: Array) -> Array:
    scaled = (observation - normalizer["shift"]) * normalizer["scale"]
    return xp.minimum(xp.maximum(scaled, -normalizer["limit"]), normalizer["limit"])


@dataclass(frozen=True)
class Actor:
    network: Network
    spaces: Spaces

    def init(self, rng: np.random.Generator, log_std: float = 0.0) -> Tree:
        """Parameters of a nearly uniform policy that does not normalise its observations."""
        inputs, outputs = self.spaces.observations.width, self.spaces.actions.width
        trunk, features = self.network.init_trunk(rng, inputs)
        head = self.network.init_head(rng, features, outputs, gain=0.01)
        params = {"normalizer": _identity_normalizer(inputs), "trunk": trunk, "head": head}
        if not isinstance(self.spaces.actions, Choices):
            params["log_std"] = np.full(outputs, log_std, np.float32)
        return params

    def __call__(
        self, xp: ModuleType, params: Tree, carry: Tree, observation: Array, mask: Array | None
    ) -> tuple[Distribution, Tree]:
        inputs = normalize(xp, params["normalizer"], observation)
        features, carry = self.network.trunk(xp, params.get("trunk", {}), carry, inputs)
        return self.distribution(xp, params, features, mask), carry

    def distribution(
        self, xp: ModuleType, params: Tree, features: Array, mask: Array | None
    ) -> Distribution:
        outputs = self.network.head(xp, params["head"], features)
        if isinstance(self.spaces.actions, Choices):
            return Categorical.from_outputs(xp, outputs, self.spaces.actions.sizes, mask)
        return Gaussian(xp, outputs, params["log_std"])

    def initial_carry(self, batch: int) -> Tree:
        return self.network.encoder.initial_carry(batch)

    def trim(self, params: Tree) -> Tree:
        """NumPy parameters at their true widths."""
        params = map_named(lambda _, leaf: np.asarray(leaf), params)
        inputs = self.spaces.observations.width
        trunk, head = self.network.trim(params["trunk"], params["head"], inputs)
        return params | {"trunk": trunk, "head": head}
