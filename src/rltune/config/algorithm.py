"""What the engine and the search need to know about any algorithm's settings."""

from collections.abc import Hashable
from typing import Annotated, Any, ClassVar

from pydantic import Field

from rltune.config.fields import Integer, Schedule, Section
from rltune.plugins import Registry

ALGORITHMS = Registry(
    "algorithm.name",
    {"ppo": ("rltune.algorithms.ppo:PPO", "rltune.config.ppo:PPOSettings")},
    methods=("init", "act", "update", "policy"),
)


class AlgorithmSettings(Section):
    """Subclass this with an algorithm's own fields. Numbers, flags and schedules are data."""

    default_space: ClassVar[dict[str, Any]] = {}
    # What a population mutates by default. A new learning rate comes with a new optimiser.
    learning_rates: ClassVar[tuple[str, ...]] = ("learning_rate",)
    sizes: ClassVar[tuple[str, ...]] = ("batch_size", "n_steps")
    read_once: ClassVar[tuple[str, ...]] = ("name",)  # by `init`, so a later change does nothing

    name: str = "ppo"
    n_steps: Annotated[Integer, Field(ge=1, le=65_536)] = 64  # per environment, between updates

    def data(self) -> dict[str, float | Schedule]:
        """The arguments of the compiled program. Changing their values compiles nothing."""
        return {name: value for name, value in self if isinstance(value, int | float | Schedule)}

    def shape(self) -> Hashable:
        """Whatever must be fixed at compile time. Each distinct value is another program."""
        return None

    def passes(self) -> float:
        """How often a step goes through a backward pass, for estimating time."""
        return 1.0
