"""What learners and plans know about an environment, whichever way it runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from rltune.config.task import Constraint
from rltune.config.training_env import varied_env
from rltune.envs.recipe import Recipe
from rltune.policy.needs import Needs
from rltune.seeds import derive
from rltune.spaces.goals import Goals
from rltune.spaces.layout import Spaces
from rltune.trees import Array, map_named

Key = TypeVar("Key")
Values: TypeAlias = NDArray[np.floating]  # one for each episode
Arguments: TypeAlias = Mapping[str, object] | None  # as `train.env` has them

_SLOW_START = 0.5  # seconds to build an instance
EVALUATION_BATCH = 16
_MARGIN, _USUAL_TEST = 1.65, 100  # standard errors, and the episodes that they allow for


class Sources(NamedTuple):
    """What an environment was seen to be made of, besides its config."""

    reads: tuple[Path, ...] = ()  # the user's modules and data
    writes: tuple[Path, ...] = ()
    factory: str | None = None  # the digest of one that was given as an object


class Variant(NamedTuple):
    """What an environment was seen to have under the arguments of an evaluation."""

    episode_cap: int
    file_versions: tuple[object, ...]


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    backend: Literal["compiled", "python"]
    reason: str  # why this backend, for the start-up line
    spaces: Spaces
    terms: tuple[str, ...]
    episode_cap: int
    episode_length: float  # a guess at a trained policy's, for planning
    step_seconds: float
    random_length: float | None = None  # of episodes of random actions, if one was seen to end
    reset_seconds: float = 0.0
    start_seconds: float = 0.0  # to build one more instance
    waiting_seconds: float = 0.0  # of a step, in which it uses no core
    draws_globally: bool = False  # from the generator of the `random` module
    threshold: float | None = None  # the return that its registration calls solved
    terms_add_up: bool = True  # to the environment's own reward
    largest_terms: tuple[float, ...] = ()  # the size of each in a short trial
    normalizes: tuple[str, ...] = ()  # observations, rewards: what wrappers that gave way did
    x64: bool = False  # whether JAX's 64-bit mode is on where its learners run
    frame_stack: int = 1  # an observation is this many frames, all but the last seen before
    slow_to_compile: bool = False  # so that one rollout program should serve every learner
    holds_data_out: bool = False  # so no seed renews its final episodes, and they decide nothing
    vectorised: bool = False  # training steps a vector environment that is not rltune's
    renders: bool = False  # a Python environment offers rgb_array
    hidden_state: tuple[str, float, float] | None = None  # see `envs.python.hidden_state`
    notes: tuple[str, ...] = ()
    info_keys: tuple[str, ...] = ()  # of a Python environment, those that random steps showed
    metrics: tuple[tuple[str, str], ...] = ()  # info keys worth comparing, with max or min
    needs: Needs = Needs()  # of a policy that is trained on it  # noqa: RUF009
    sources: Sources = Sources()  # noqa: RUF009
    variants: tuple[Variant, ...] = ()  # of validation and the test, if either has own arguments
    goals: Goals | None = None  # where hindsight replay is possible
    goal_obstacle: str = ""  # why it is not, though the observation has goals

    def evaluated(self, *, final: bool) -> "Task":
        """The task of validation episodes, or of `final` ones. Equal tasks are one object."""
        return self._evaluated[final] or self

    @cached_property
    def _evaluated(self) -> "list[Task | None]":
        tasks: list[Task | None] = []
        latest, kwargs = None, self.recipe.env.kwargs
        for final in (False, True):
            if (recipe := self.recipe.evaluated(final=final)).env.kwargs != kwargs:
                own = Variant(self.episode_cap, recipe.file_versions)
                cap, versions = self.variants[final] if self.variants else own
                recipe, kwargs = replace(recipe, file_versions=versions), recipe.env.kwargs
                latest = replace(self, recipe=recipe, episode_cap=cap, variants=())
            tasks.append(latest)
        return tasks

    def trained_with(self, arguments: Arguments) -> "Task":
        """The task under a config's `train.env`. Equal tasks are one object."""
        if not arguments:
            return self
        if (key := repr(arguments)) not in self._trained:
            env = varied_env(self.recipe.env, arguments)
            self._trained[key] = replace(self, recipe=replace(self.recipe, env=env))
        return self._trained[key]

    @cached_property
    def _trained(self) -> "dict[str, Task]":
        return {}

    def played(self, final: bool, arguments: Arguments) -> "Task":
        """The task of an evaluation, or with `arguments` that of training."""
        return self.evaluated(final=final) if arguments is None else self.trained_with(arguments)

    def misfit(self, other: "Task", *, trains: bool) -> str | None:
        """What keeps an agent of this task from playing in the other, or from training there."""
        pairs: dict[str, tuple[object, object]] = {
            "observation or action space": (self.spaces, other.spaces),
            "number of environments": (self.recipe.fixed_size, other.recipe.fixed_size),
            "kind of environment": (bool(self.recipe.vector), bool(other.recipe.vector)),
        }
        if trains:
            pairs["frame stack"] = self.frame_stack, other.frame_stack
            pairs["set of reward terms"] = self.terms, other.terms
        return next((what for what, (ours, theirs) in pairs.items() if ours != theirs), None)

    @property
    def columns(self) -> tuple[str, ...]:
        """What a training step reports: its terms, and then a reading for each limit."""
        return (*self.terms, *(bound.name for bound in self.recipe.bounds))

    @property
    def evaluation_cap(self) -> int:
        return min(self.episode_cap, self.recipe.evaluation_cap or self.episode_cap)

    @property
    def simulation_seconds(self) -> float:
        """The time of one training step, with its share of the resets."""
        return self.step_seconds + self.reset_seconds / (self.random_length or self.episode_length)

    @property
    def instance_seconds(self) -> float:
        """The time to build one instance, which for a vector environment has all its rows."""
        return self.start_seconds * (self.recipe.vector.size if self.recipe.vector else 1)

    @property
    def reuses_instances(self) -> bool:
        """Whether learners and evaluations pass instances on, or each build their own."""
        chosen = self.recipe.env.reuse_instances
        return self.instance_seconds > _SLOW_START if chosen is None else chosen

    @property
    def evaluation_batch(self) -> int:
        """The number of instances that play side by side: fewer, if they are slow to build."""
        affordable = _SLOW_START / max(self.start_seconds, 1e-9)
        return max(1, int(min(affordable, EVALUATION_BATCH)))


class Play(NamedTuple):
    """The episodes that an evaluation asks for."""

    episodes: int
    seed: int
    at_random: bool = False  # uniformly random actions instead of the agent's
    final: bool = False  # nothing is chosen by the result, so held-out data may be used
    other_way: bool = False  # sampled actions if the task's are deterministic, and the reverse
    baseline: str | None = None  # the controller that plays instead of the agent
    # Limits that only a Python environment is slow enough to need:
    seconds: float = math.inf  # after which it has fewer episodes, but at least one
    episode_steps: int | None = None  # at which each is cut


class Episodes(NamedTuple):
    """One evaluation: each episode's task score and length, and whether a step limit ended it."""

    scores: NDArray[np.float64]
    lengths: NDArray[np.int64]
    capped: NDArray[np.bool_]
    terms: Mapping[str, Values] = {}  # unweighted sums, where they are reported
    info: Mapping[str, Values] = {}  # the numbers in the last step's
    sums: Mapping[str, Values] = {}  # of the numbers in every step's
    constraints: Mapping[Constraint, Values] = {}
    traces: Values = np.zeros(0)  # a number that stands for each one's observations, if known

    @classmethod
    def one(
        cls,
        score: float,
        length: int,
        capped: bool,
        terms: Mapping[str, float],
        info: Mapping[str, float],
    ) -> "Episodes":
        terms_of, info_of = ({k: np.array([x]) for k, x in each.items()} for each in (terms, info))
        return cls(np.array([score]), np.array([length]), np.array([capped]), terms_of, info_of)

    @classmethod
    def join(cls, parts: "Sequence[Episodes]") -> "Episodes":
        scores, lengths, capped, terms, info, sums, constraints, traces = zip(*parts, strict=True)
        join, summed = np.concatenate, dict.fromkeys(key for part in sums for key in part)
        return cls(
            join(scores),
            join(lengths),
            join(capped),
            _in_all(terms),
            _in_all(info),
            {
                key: join([x.sums.get(key, np.zeros(len(x.scores))) for x in parts])
                for key in summed
            },
            _in_all(constraints),
            join(traces),
        )

    def first(self, count: int) -> "Episodes":
        some: Episodes = map_named(lambda _, values: values[:count], self)
        return some

    @property
    def are_identical(self) -> bool:
        """Whether they are one episode played again and again, and not just equally good."""
        if not 1 < len(self.scores) == len(self.traces):
            return False
        figures = self.scores, self.lengths, self.traces, *self.constraints.values()
        return all(np.allclose(x, x[0], rtol=1e-6, atol=0) for x in figures)


def _in_all(parts: Sequence[Mapping[Key, Values]]) -> dict[Key, Values]:
    shared = (key for key in parts[0] if all(key in part for part in parts))
    return {key: np.concatenate([part[key] for part in parts]) for key in shared}


def traces_of(summed_features: Array) -> Array:
    """A number for each episode, from the sum of its observations."""
    return (summed_features * np.cos(np.arange(summed_features.shape[-1]))).sum(-1)


def margin_of(values: Values) -> float:
    """The room within a limit that these episodes' mean needs for a test's to be within it too."""
    spread = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    return _MARGIN * spread * math.sqrt(1 / len(values) + 1 / _USUAL_TEST)


def episode_seeds(seed: int, count: int) -> list[int]:
    return [derive(seed, index) for index in range(count)]
