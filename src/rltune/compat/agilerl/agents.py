"""Agents between runs: a config, and the weights that go with it."""

import os
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rltune.compat.agilerl.environments import VectorEnv
from rltune.config.agilerl import translate
from rltune.config.agilerl.algorithm import PPO_SETTINGS, theirs
from rltune.config.experiment import Config, parse_config
from rltune.engine.structure import algorithm_of
from rltune.errors import InputError
from rltune.policy.file import load_policy, save_policy
from rltune.policy.policy import Policy
from rltune.population.breeding import Member
from rltune.seeds import derive
from rltune.spaces.gymnasium import read_actions, read_observations
from rltune.spaces.layout import Spaces
from rltune.trees import Arrays, fill, flatten
from rltune.workflows.display import Display
from rltune.workflows.evaluate import evaluate
from rltune.workflows.genes import genes_of, member_config, with_resolved_space
from rltune.workflows.prepare import prepare

_PYTHON_LATENT = 64  # a manifest's default is another


@dataclass(frozen=True)
class RLParameter:
    min: float
    max: float
    shrink_factor: float = 0.8
    grow_factor: float = 1.2


class HyperparameterConfig:
    def __init__(self, **parameters: RLParameter) -> None:
        self.ranges = {name: vars(parameter) for name, parameter in parameters.items()}


class SavedAgent:
    """What acting takes. `PPO.load` returns one."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._rng = policy, np.random.default_rng()

    @property
    def policy(self) -> Policy:
        return self._policy

    def get_action(
        self, obs: Any, action_mask: Any = None, *, deterministic: bool = False
    ) -> tuple[Any, Any, Any, None]:
        """Actions, log-probabilities and entropies, a row for each observation; and no values."""
        actor, params = self.policy.actor, self.policy.params
        leaves = actor.spaces.observations.leaves
        batched = not leaves[0].path and np.ndim(obs) > len(leaves[0].shape)
        observations = obs if batched else [obs]
        features = np.empty((len(observations), actor.spaces.observations.width), np.float32)
        for observation, row in zip(observations, features, strict=True):
            actor.spaces.observations.write(observation, row)
        mask = None if action_mask is None else np.reshape(action_mask, (len(features), -1)) != 0
        chances, _ = actor(np, params, None, features, mask)
        noise = getattr(self._rng, chances.noise)(size=chances.noise_shape)
        action = chances.mode() if deterministic else chances.sample(noise)
        actions = np.array(actor.spaces.env_actions(action))
        return actions, chances.log_prob(action), chances.entropy(), None


class PPO(SavedAgent):
    """Takes the keys of a manifest's `algorithm` block, which it also has as attributes."""

    base: Config  # the population's config, which `member.genes` override
    spaces: Spaces
    member: Member
    weights: Arrays
    fitness: list[float]
    steps: int
    mut: str | None
    _acting_with: Arrays | None

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        index: int = 0,
        hp_config: HyperparameterConfig | None = None,
        net_config: Mapping[str, Any] | None = None,
        num_envs: int = 1,
        device: Any = None,
        **settings: Any,
    ) -> None:
        if not isinstance(hp_config, HyperparameterConfig | None):
            raise InputError("hp_config: pass a HyperparameterConfig of RLParameters.")
        manifest = {
            "algorithm": {"name": "PPO", **settings},
            "environment": {"name": "unknown", "num_envs": num_envs},
            "network": {"latent_dim": _PYTHON_LATENT, **(net_config or {})},
            "mutation": {"rl_hp_selection": hp_config.ranges if hp_config else None},
            "selection_strategy": {},
        }
        data, notes = translate(manifest, Path.cwd())
        Display(quiet=index > 0).say(*notes)
        spaces = Spaces(read_observations(observation_space), read_actions(action_space))
        self._become(with_resolved_space(parse_config(data)), spaces, index)

    @classmethod
    def population(
        cls, size: int, observation_space: Any, action_space: Any, **settings: Any
    ) -> list[Self]:
        return [cls(observation_space, action_space, index, **settings) for index in range(size)]

    @classmethod
    def from_config(cls, base: Config, spaces: Spaces, index: int) -> Self:
        agent = cls.__new__(cls)
        agent._become(base, spaces, index)
        return agent

    @staticmethod
    def load(path: str | os.PathLike[str], device: Any = None) -> SavedAgent:
        return SavedAgent(load_policy(path))

    @property
    def index(self) -> int:
        return self.member.id

    @property
    def config(self) -> Config:
        return member_config(self.base, self.member)

    @property
    def policy(self) -> Policy:
        if self._acting_with is not self.weights:
            algorithm = algorithm_of(config := self.config, self.spaces)
            agent = fill(self._initial(config), self.weights, "agent")
            self._policy = Policy(algorithm.actor, algorithm.actor.trim(algorithm.policy(agent)))
            self._acting_with = self.weights
        return self._policy

    def __getattr__(self, name: str) -> Any:
        if name not in PPO_SETTINGS:
            raise AttributeError(f"rltune's PPO agent has no {name!r}")
        config, key = self.config, PPO_SETTINGS[name].ours
        return theirs(name, config.values([key])[key], config.env.n_envs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in PPO_SETTINGS:
            raise AttributeError(f"{name} is read-only. Pass it when you make the agent.")
        super().__setattr__(name, value)

    def clone(self, index: int | None = None) -> Self:
        return self.changed(member=replace(self.member, id=self.index if index is None else index))

    def changed(self, **changes: Any) -> Self:
        clone = copy(self)
        vars(clone).update({"fitness": list(self.fitness), **changes})
        return clone

    def test(self, env: VectorEnv, max_steps: int | None = None, loop: int = 3) -> float:
        """The mean return of `loop` episodes in each environment, which becomes its fitness."""
        settings = {
            "env.kwargs": env.kwargs,
            "eval": {"test_episodes": loop * env.num_envs, "max_episode_steps": max_steps},
            "seed": derive(self.base.seed, "test", len(self.fitness)),
        }
        experiment = prepare(None, env.source, settings, None)
        self.require_fit(experiment.task.spaces)
        self.fitness.append(evaluate(self.policy, experiment, Display(quiet=True)).mean)
        return self.fitness[-1]

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """As an rltune policy file, whatever its name ends in."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        save_policy(Path(path), self.policy, self.config)

    def require_fit(self, spaces: Spaces) -> None:
        if (spaces.observations, spaces.actions) != (self.spaces.observations, self.spaces.actions):
            raise InputError("env: its spaces are not the agent's. Make the agents from this one.")
        self.spaces = spaces  # only the environment can say whether it has action masks

    def _become(self, base: Config, spaces: Spaces, index: int) -> None:
        self.base, self.spaces, self.member = base, spaces, Member(index, genes_of(base))
        self.fitness, self.steps, self.mut = [], 0, None
        self.weights = flatten(self._initial(base), "agent")
        self._rng, self._acting_with = np.random.default_rng(), None

    def _initial(self, config: Config) -> Any:
        rng = np.random.default_rng(derive(config.seed, "agent", self.index))
        return algorithm_of(config, self.spaces).init(rng, config.algorithm, config.env.n_envs)[0]
