"""What the engine and the search need to know about any algorithm's settings."""

from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from rltune.config.fields import Fraction, Integer, Number, Schedule, Section
from rltune.errors import InputError
from rltune.plugins import Registry
from rltune.registry import BUILT_IN_ALGORITHMS

ALGORITHMS = Registry("algorithm.name", BUILT_IN_ALGORITHMS, ("init", "act", "update", "policy"))

NO_LIMIT = 1e30  # finite, so that schedule arithmetic stays finite
LONGEST_ROLLOUT = 65_536

# For a Box: a Gaussian with one learned spread, the tanh of a Gaussian, or the tanh of an output.
# With `_sde`, the spread comes from state-dependent noise.
ActorKind: TypeAlias = Literal["plain", "squashed", "deterministic", "plain_sde", "squashed_sde"]
Clones: TypeAlias = Literal["actions", "values"]
Correlation: TypeAlias = Annotated[Number, Field(ge=0, lt=1)]  # of noise, from step to step
RolloutLength: TypeAlias = Annotated[Integer, Field(ge=1, le=LONGEST_ROLLOUT)]


class AlgorithmSettings(Section):
    """Subclass this with an algorithm's own fields. Numbers, flags and schedules are data."""

    defaults: ClassVar[dict[str, Any]] = {}  # for other sections of the config, by dotted key
    default_space: ClassVar[dict[str, Any]] = {}
    speed_space: ClassVar[dict[str, Any]] = {}  # joins it where the goal is time
    # What `tune` tries: settings to scale, and the least values for looking far, for exploring
    # more, and for making the most of few steps.
    variations: ClassVar[tuple[tuple[str, float], ...]] = (
        ("learning_rate", 0.3),
        ("learning_rate", 3),
    )
    far_sighted: ClassVar[dict[str, float]] = {}
    exploring: ClassVar[dict[str, float]] = {}
    frugal: ClassVar[dict[str, float]] = {}
    # The algorithm that `tune` trains beside this one, for each kind of action.
    complements: ClassVar[dict[str, str]] = {"continuous": "sac", "discrete": "dqn"}
    undiscounted: ClassVar[dict[str, str]] = {"continuous": "ars"}  # and one for long episodes
    # What a population mutates by default. A new learning rate comes with a new optimiser.
    learning_rates: ClassVar[tuple[str, ...]] = ("learning_rate",)
    sizes: ClassVar[tuple[str, ...]] = ("batch_size", "n_steps")
    # These decide how long an update takes, so a batch on an accelerator agrees on them.
    loops: ClassVar[tuple[str, ...]] = ("batch_size", "gradient_steps", "n_epochs", "n_steps")
    read_once: ClassVar[tuple[str, ...]] = ("name",)  # by `init`, so a later change does nothing

    actions: ClassVar[tuple[str, ...]] = ("discrete", "continuous", "unbounded continuous")
    actor: ClassVar[ActorKind] = "plain"
    encoders: ClassVar[tuple[str, ...] | None] = None  # those that it can train, if not all
    recurrent: ClassVar[bool] = False  # whether it can train an encoder that has a carry
    samples: ClassVar[bool] = True  # its actor gives a distribution of actions, and not values
    offline: ClassVar[bool] = False  # it learns from `dataset`, and its steps count updates
    # What a clone's outputs must be for it to train on, if it can; and the defaults that suit one.
    clones: ClassVar[Clones | None] = None
    after_cloning: ClassVar[dict[str, float]] = {}
    rollout_field: ClassVar[str] = "n_steps"  # each environment's steps between updates
    warm_up_field: ClassVar[str | None] = None  # the steps before the first update
    shared_rollout: ClassVar[int] = 256  # all shorter rollouts are padded to this
    acting_period: ClassVar[int] = 0  # steps for which it may act with the same, older weights

    name: str = "ppo"
    n_steps: RolloutLength = 64

    @property
    def rollout_length(self) -> int:
        return int(getattr(self, self.rollout_field))

    @property
    def actor_kind(self) -> ActorKind:
        """`actor`, unless a setting changes it."""
        return self.actor

    @property
    def adapter(self) -> str | None:
        """The name of the enabled method that adapts settings during training, if any."""
        return None

    @property
    def relabels(self) -> bool:
        """Whether its simulators must say what each step would have paid under other goals."""
        return False

    @property
    def warm_up(self) -> int:
        return int(getattr(self, self.warm_up_field)) if self.warm_up_field else 0

    def data(self) -> dict[str, float | Schedule]:
        """The arguments of the compiled program. Changing their values compiles nothing."""
        return {name: value for name, value in self if isinstance(value, int | float | Schedule)}

    def shape(self) -> Hashable:
        """The settings that are fixed at compile time. Each distinct value is another program."""
        return None

    def rollout_for(self, episode: int) -> int | None:
        """The default rollout length for episodes of this length, if it depends on them."""
        return None

    def joined_rollout(self, episode: int) -> int:
        """The steps that an update should wait for, once episodes are seen to last this long.

        0 where each rollout has its own update.
        """
        return 0

    def replayed(self, steps: int) -> int:
        """How many transitions it keeps in a run of `steps`."""
        return 0

    def memory_layout(self, steps: int) -> Hashable:
        """A key for the memory's array shapes. When it changes, the memory is moved."""
        return None

    def trunks(self, *, shared: bool) -> int:
        """How many networks it trains, not counting those that share an encoder."""
        return 1

    def joint_rows(self) -> int:
        """The rows of a batch in which each agent of a team sees all the others."""
        return 0

    def passes(self, n_envs: int) -> float:
        """The forward and backward passes through each network per step, for estimating time."""
        return 1.0


class EpsilonGreedy(AlgorithmSettings):
    samples: ClassVar[bool] = False
    clones: ClassVar[Clones | None] = "values"
    after_cloning: ClassVar[dict[str, float]] = {"exploration_initial_eps": 0.1}

    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05
    exploration_fraction: Fraction = 0.1  # of train.steps
    exploration_schedule: Literal["linear", "exponential"] = "linear"

    def data(self) -> dict[str, float | Schedule]:
        start, end = self.exploration_initial_eps, self.exploration_final_eps
        until, kind = self.exploration_fraction, self.exploration_schedule
        epsilon = Schedule(start=start, end=end, kind=kind, until=until) if until else end
        return {"epsilon": epsilon, **super().data()}

    @model_validator(mode="after")
    def _can_decay(self) -> Self:
        ends = self.exploration_initial_eps, self.exploration_final_eps
        if self.exploration_schedule == "exponential" and 0 in ends:
            raise InputError(
                "algorithm.exploration_schedule: 'exponential' cannot start or end at 0. "
                "Raise exploration_initial_eps and exploration_final_eps above it."
            )
        return self
