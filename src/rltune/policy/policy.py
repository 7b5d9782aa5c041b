"""A trained policy: weights, normaliser and space mapping, run in NumPy without JAX."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rltune.config.network import NetworkSettings
from rltune.errors import InputError, brief
from rltune.networks.actor import Actor, normalize
from rltune.networks.network import settings_from
from rltune.networks.team import TeamActor, actor_of
from rltune.policy.needs import Needs, is_near_zero
from rltune.seeds import derive
from rltune.spaces.layout import Spaces
from rltune.spaces.masks import reported_mask
from rltune.trees import Array, Tree

_PASS_THE_MASK = "Pass mask=policy.action_mask(env, observation, info)."
_UNHEARD_OF = 4.0  # standard deviations from what training saw


class Policy:
    """Call it with one observation, as the environment returns it, to get an action for `step`."""

    def __init__(self, actor: Actor, params: Tree, needs: Needs | None = None) -> None:
        self.actor = actor
        self.params = params
        self.needs = needs or Needs()
        self._has_acted = False
        self._rng = np.random.default_rng()
        self.reset()

    @property
    def wrappers(self) -> list[dict[str, Any]]:
        """The wrappers that its environment needs, innermost first, each with `id` and `kwargs`."""
        return [{"id": name, "kwargs": json.loads(given)} for name, given in self.needs.wrappers]

    @property
    def left_out(self) -> list[str]:
        """Running normalisers that its environment must not have, since it normalises itself."""
        return list(self.needs.left_out)

    @property
    def deterministic(self) -> bool:
        """Whether it takes its most likely action by default, or else samples one."""
        return not self.needs.samples

    def __repr__(self) -> str:
        how = self.needs.describe_environment()
        return f"<Policy for its environment {how}>" if how else "<Policy>"

    def reset(self, seed: int | None = None) -> None:
        """Starts an episode. `seed` fixes the noise of non-deterministic actions."""
        self._carry = self.actor.initial_carry(1)
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def action_mask(self, env: Any, observation: Any, info: Mapping[str, Any]) -> Any:
        """The `mask` to pass, read as in training, or None for a policy that needs none."""
        return reported_mask(env, observation, info) if self.actor.spaces.masked else None

    def require_mask(self, observation: Any, mask: Any) -> Any:
        """The mask that was given, or else the observation's own."""
        if mask is not None or not self.actor.spaces.masked:
            return mask
        if (own := reported_mask(None, observation, {})) is None:
            raise InputError(
                "mask: the policy was trained with an action mask, from "
                f"{self.needs.describe_mask()}, and got none. {_PASS_THE_MASK}"
            )
        return own

    def __call__(
        self,
        observation: Any,
        *,
        mask: ArrayLike | Sequence[ArrayLike] | None = None,
        deterministic: bool | None = None,
    ) -> Any:
        """By default it acts as it was scored."""
        deterministic = self.deterministic if deterministic is None else deterministic
        return self._choose(observation, self.require_mask(observation, mask), deterministic)

    def _choose(self, observation: Any, mask: Any, deterministic: bool) -> Any:
        spaces = self.actor.spaces
        features = spaces.observations.empty(1)
        try:
            spaces.observations.write(observation, features[0])
            allowed = None if mask is None else spaces.read_mask(mask)[None]
        except (ValueError, TypeError) as error:
            fix = f"as the environment returns it {self.needs.describe_environment()}".rstrip()
            raise InputError(f"policy: {error}. Pass one observation, {fix}.") from None
        if self.needs.checks_start and not self._has_acted:
            self._require_raw(features)
        self._has_acted = True
        dist, self._carry = self.actor(np, self.params, self._carry, features, allowed)
        if deterministic:
            return spaces.env_actions(dist.mode())[0]
        noise = getattr(self._rng, dist.noise)(size=dist.noise_shape)
        return spaces.env_actions(dist.sample(noise))[0]

    def _require_raw(self, features: Array) -> None:
        if not is_near_zero(features):
            return
        message = (
            "policy: its first observation looks like the output of NormalizeObservation, and it "
            "normalises observations itself. Run it in rltune.without_normalizers(env)."
        )
        if abs(normalize(np, self.params["normalizer"], features)).max() > _UNHEARD_OF:
            raise InputError(message)
        warnings.warn(message, stacklevel=4)  # chance could have given this one

    def start(self, seeds: Sequence[int]) -> Tree:
        """The carry with which `act` begins a batch of episodes. Equal seeds are one episode."""
        carry = self.actor.initial_carry(len(seeds))
        if self.deterministic:
            return carry
        # An environment draws from the seed itself, and actions must not follow its draws.
        generators = {seed: np.random.default_rng(derive(seed, "actions")) for seed in seeds}
        return carry, np.array([generators[seed] for seed in seeds], object)

    def act(self, carry: Tree, features: Array, mask: Array | None) -> tuple[Array, Tree]:
        """Actions for a batch of flat observations, before mapping to the space."""
        if self.deterministic:
            return self.actor.act(self.params, carry, features, mask)
        (carry, generators), actor = carry, self.actor
        if isinstance(actor, TeamActor):
            own = zip(actor.members, self.params, actor.views(features), strict=True)
            parts = [_sampled(x(np, params, None, *view)[0], generators) for x, params, view in own]
            return actor.joined(np, parts, len(features)), (carry, generators)
        dist, carry = actor(np, self.params, carry, features, mask)
        return _sampled(dist, generators), (carry, generators)

    def __reduce__(self) -> tuple[Any, ...]:
        # A plug-in's classes cannot be imported by name in a worker, so it loads them again.
        return build_policy, (describe_policy(self), self.params)


class TeamPolicy(Policy):
    """Takes observations by agent, and masks too, and returns the actions of those agents."""

    actor: TeamActor

    def reset(self, seed: int | None = None) -> None:
        own = zip(self.actor.spaces.groups, self.actor.members, self.params, strict=True)
        self._agents = {
            x: Policy(actor, params) for group, actor, params in own for x in group.agents
        }
        for name, policy in self._agents.items():
            policy.reset(None if seed is None else derive(seed, name))

    def action_mask(self, env: Any, observation: Any, info: Mapping[Any, Any]) -> Any:
        self._require_agents(observation)
        return {
            agent: self._agents[str(agent)].action_mask(None, own, info.get(agent, {}))
            for agent, own in observation.items()
        }

    def __call__(
        self, observation: Any, *, mask: Any = None, deterministic: bool | None = None
    ) -> Any:
        self._require_agents(observation)
        deterministic = self.deterministic if deterministic is None else deterministic
        return {
            agent: self._agents[str(agent)]._choose(
                own, self._mask(agent, own, mask), deterministic
            )
            for agent, own in observation.items()
        }

    def _require_agents(self, observation: Any) -> None:
        if not isinstance(observation, Mapping) or set(map(str, observation)) - set(self._agents):
            raise InputError(f"policy: pass observations by agent: {brief(list(self._agents))}.")

    def _mask(self, agent: Any, observation: Any, masks: Mapping[Any, Any] | None) -> Any:
        """One agent's mask. An entry of None says that it has none at this step."""
        policy, given = self._agents[str(agent)], masks or {}
        mask = given.get(agent)
        if mask is None:
            mask = policy.action_mask(None, observation, {})
        if mask is not None or agent in given:
            return mask
        if source := self.needs.mask_source(str(agent)):
            raise InputError(
                f"mask: {agent} was trained with an action mask, from its {source}, and got "
                f"none. {_PASS_THE_MASK}"
            )
        if masks is None and self.needs.masks is None and policy.actor.spaces.masked:
            unknown = "The policy's file does not say whether its agents had action masks."
            warnings.warn(f"{unknown} {_PASS_THE_MASK}", stacklevel=3)
        return None


class RandomPolicy(Policy):
    """A policy that is uniform over the allowed actions, which any learning must beat."""

    def __init__(self, spaces: Spaces, seed: int) -> None:
        super().__init__(Actor.of(NetworkSettings(), spaces), None)
        self._seed, self._rng = seed, np.random.default_rng(seed)

    def act(self, carry: Tree, features: Array, mask: Array | None) -> tuple[Array, Tree]:
        uniform = self._rng.random((len(features), self.actor.spaces.actions.width))
        return self.actor.at_random(np, uniform, mask), carry

    def __reduce__(self) -> tuple[Any, ...]:
        return RandomPolicy, (self.actor.spaces, self._seed)


def _sampled(dist: Any, generators: Array) -> Array:
    """Each episode draws once from its own generator, in however many rows it is."""
    rows, *entries = dist.noise_shape
    size = (rows // len(generators), *entries)
    noise = {rng: getattr(rng, dist.noise)(size=size) for rng in dict.fromkeys(generators)}
    return dist.sample(np.concatenate([noise[rng] for rng in generators]))


def policy_of(actor: Actor, params: Tree, needs: Needs | None = None) -> Policy:
    return (TeamPolicy if actor.spaces.groups else Policy)(actor, params, needs)


def describe_policy(policy: Policy) -> dict[str, Any]:
    """All that it takes to rebuild the policy, besides its parameters."""
    actor = policy.actor
    return {
        "network": actor.network.settings.model_dump(mode="json"),
        "spaces": actor.spaces.to_dict(),
        "actor": actor.kind,
        "needs": asdict(policy.needs),
    }


def build_policy(described: dict[str, Any], params: Tree) -> Policy:
    settings, spaces = settings_from(described["network"]), Spaces.from_dict(described["spaces"])
    needs = Needs.from_dict(described.get("needs", {}))
    return policy_of(actor_of(settings, spaces, described["actor"]), params, needs)
