"""The whole experiment. Everything but `env.id` has a default."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    field_serializer,
    field_validator,
    model_validator,
)

from rltune.config.algorithm import ALGORITHMS, AlgorithmSettings
from rltune.config.cluster import ClusterSettings
from rltune.config.fields import MAX_STEPS, Integer, Number, Plain, Section, Steps
from rltune.config.imitation import BASELINE, ImitateSettings, spelled_out
from rltune.config.kinds import for_other_kinds
from rltune.config.messages import validated
from rltune.config.network import ENCODERS, NetworkSettings
from rltune.config.overrides import lookup, with_overrides
from rltune.config.population import SELECTIONS, PopulationSettings
from rltune.config.search import METHODS, BudgetSpec, SearchSettings
from rltune.config.studies import BenchmarkSettings, SweepSettings
from rltune.config.supervisor import ADVISERS, SupervisorSettings
from rltune.config.task import (
    NAMED_SCORES,
    Constraint,
    ControllerName,
    DatasetSettings,
    EnvSettings,
    RewardSettings,
    Score,
)
from rltune.config.tracking import TrackSettings
from rltune.config.training_env import by_argument, is_argument, stored_key, trained_with
from rltune.errors import InputError, brief, suggest
from rltune.plugins import Registry

Episodes: TypeAlias = Annotated[Integer, Field(ge=1, le=100_000)]

CHANGEABLE = ("algorithm.", "reward.weights.", "reward.offsets.", "reward.scale")  # mid-run


class Change(Section):
    """Settings that hold from a step on, or from a score. With both, from whichever is first."""

    at: Annotated[Integer, Field(ge=0, le=MAX_STEPS)] | None = None
    score: Number | None = None
    set: dict[str, Plain]

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if self.at is None and self.score is None:
            raise ValueError("say when, with a step in `at` or with a `score`")
        return self

    def is_due(self, steps: int) -> bool:
        return self.at is not None and self.at <= steps


class TrainSettings(Section):
    steps: Steps = 1_000_000
    budget: Annotated[str, BeforeValidator(str, str | float)] | None = None  # for all learners
    stop_at: Number | None = None
    seeds: Annotated[Integer, Field(ge=1, le=10_000)] = 1
    changes: tuple[Change, ...] = ()
    init_from: str | None = None  # a run whose agent to start with
    imitate: Annotated[
        ImitateSettings | None, BeforeValidator(spelled_out, ImitateSettings | str | None)
    ] = None
    env: Annotated[dict[str, Plain], BeforeValidator(by_argument)] = Field(default_factory=dict)

    @field_validator("budget")
    @classmethod
    def _is_a_budget(cls, text: str | None) -> str | None:
        if text is not None:
            BudgetSpec.parse(text)
        return text

    @property
    def starts_from_an_agent(self) -> bool:
        return bool(self.init_from or self.imitate)

    @property
    def total(self) -> BudgetSpec | None:
        return None if self.budget is None else BudgetSpec.parse(self.budget)

    @property
    def seconds(self) -> float | None:
        """The budget, if it is a time."""
        return total.amount if (total := self.total) and total.unit == "seconds" else None


class EvalSettings(Section):
    every: Steps | None = None  # null: twenty times a run
    after: Annotated[Integer, Field(ge=0)] = 0  # steps before the first
    episodes: Episodes = 16  # choose checkpoints
    test_episodes: Episodes = 100  # fresh ones, behind every reported score
    max_episode_steps: Steps | None = None  # where it is less than in training
    kwargs: dict[str, Plain] = Field(default_factory=dict)  # over env.kwargs
    test_kwargs: dict[str, Plain] = Field(default_factory=dict)  # over both, for reported scores
    deterministic: bool = True


def _part(registry: Registry, base: type[Section], *, optional: bool = False) -> BeforeValidator:
    """Validates a section with the settings class of the part that it names."""
    key = registry.field.partition(".")[2]

    def validate(value: Any) -> Any:
        if not isinstance(value, dict | None) or (optional and value is None):
            return value
        value = {k: x for k, x in (value or {}).items() if k != key or x not in (None, "")}
        if not isinstance(name := value.get(key, base.model_fields[key].default), str):
            raise InputError(
                f"{registry.field}: {brief(name)} is not a name. {suggest(name, registry.built_in)}"
            )
        settings = registry.settings(name) or base
        if not issubclass(settings, base):
            raise InputError(
                f"{registry.field}: {name}.Settings is the wrong kind of class. "
                f"Derive it from rltune.extend.{base.__name__}."
            )
        return settings.model_validate(value)

    return BeforeValidator(validate)


def _defaults() -> Any:
    return Field(default_factory=dict, validate_default=True)


class Config(Section):
    version: Literal[1] = 1
    seed: Annotated[Integer, Field(ge=0, lt=2**53)] = 0
    env: EnvSettings
    algorithm: Annotated[
        SerializeAsAny[AlgorithmSettings], _part(ALGORITHMS, AlgorithmSettings)
    ] = _defaults()
    network: Annotated[SerializeAsAny[NetworkSettings], _part(ENCODERS, NetworkSettings)] = (
        _defaults()
    )
    dataset: DatasetSettings | None = None
    reward: RewardSettings = _defaults()
    score: Score = _defaults()
    constraints: Annotated[tuple[Constraint, ...], Field(max_length=16)] = ()
    baseline: ControllerName | None = None  # meets the agent's test episodes
    train: TrainSettings = _defaults()
    eval: EvalSettings = _defaults()
    search: Annotated[SerializeAsAny[SearchSettings], _part(METHODS, SearchSettings)] = _defaults()
    population: Annotated[
        SerializeAsAny[PopulationSettings] | None,
        _part(SELECTIONS, PopulationSettings, optional=True),
    ] = None
    supervisor: Annotated[
        SerializeAsAny[SupervisorSettings] | None,
        _part(ADVISERS, SupervisorSettings, optional=True),
    ] = None
    sweep: SweepSettings | None = None
    benchmark: BenchmarkSettings | None = None
    cluster: ClusterSettings | None = None
    track: TrackSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _takes_env_from_sweep_or_benchmark(cls, data: Any) -> Any:
        if lookup(data, "env.id") is not None:
            return data
        for block in ("sweep", "benchmark"):
            first = lookup(data, f"{block}.environments.0")
            first = first.get("id") if isinstance(first, dict) else first
            if name := first or lookup(data, f"{block}.suite"):
                return with_overrides(data, {"env.id": str(name)})
        return data

    @model_validator(mode="before")
    @classmethod
    def _implies_a_method(cls, data: Any) -> Any:
        if lookup(data, "search.method"):
            return data
        if lookup(data, "search.goal") == "time":
            return with_overrides(data, {"search.method": "guided"})
        if any(lookup(data, f"search.{x}") is not None for x in ("mutation_factor", "crossover")):
            return with_overrides(data, {"search.method": "dehb"})
        return data

    @model_validator(mode="before")
    @classmethod
    def _a_clone_has_its_own_defaults(cls, data: Any) -> Any:
        name = lookup(data, "algorithm.name") or AlgorithmSettings().name
        given = lookup(data, "algorithm") or {}
        if lookup(data, "train.imitate") and isinstance(given, dict) and isinstance(name, str):
            gentler = getattr(ALGORITHMS.settings(name), "after_cloning", {})
            return {**data, "algorithm": gentler | given}
        return data

    @field_validator("version", mode="before")
    @classmethod
    def _read_version(cls, value: Any) -> Any:
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    @field_validator("score", mode="before")
    @classmethod
    def _read_score(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value not in NAMED_SCORES:
            raise ValueError(
                f"write {', '.join(NAMED_SCORES)}, {{info: KEY}} or {{function: ./file.py:name}}"
            )
        return NAMED_SCORES[value]

    @field_serializer("score")
    def _write_score(self, score: Score) -> Any:
        return "return" if score.is_return else score.model_dump()

    @model_validator(mode="after")
    def _evolves_one_way(self) -> Self:
        if self.population and self.train.seeds > 1:
            raise InputError(
                f"train.seeds: {self.train.seeds} does not go with a population. "
                "Run it once for each --seed."
            )
        if self.population and self.train.changes:
            raise InputError("train.changes: a population makes its own. Remove one of the two.")
        if self.population and self.supervisor:
            raise InputError("supervisor: a population selects for itself. Remove one of the two.")
        if self.supervisor and any(change.score is not None for change in self.train.changes):
            raise InputError(
                "train.changes: a change by `score` does not go with a supervisor. Use `at`."
            )
        return self

    @model_validator(mode="after")
    def _has_whom_it_imitates(self) -> Self:
        if self.imitates_its_baseline and not self.baseline:
            raise InputError("train.imitate: there is no baseline. Add baseline: ./file.py:name.")
        return self

    @property
    def imitates_its_baseline(self) -> bool:
        return bool(self.train.imitate and self.train.imitate.teacher == BASELINE)

    @property
    def usual_steps(self) -> int:
        """What `train.steps` is by default, for its algorithm."""
        return int(self.algorithm.defaults.get("train.steps", TrainSettings().steps))

    @property
    def rollout_steps(self) -> int:
        """Environment steps between two updates. Training advances in whole rollouts."""
        return self.env.n_envs * self.algorithm.rollout_length

    @property
    def trains_elsewhere(self) -> bool:
        """Whether the environment has other arguments in training, at any time."""
        changed = (key for change in self.train.changes for key in change.set)
        return bool(self.train.env) or any(map(is_argument, changed))

    @property
    def learners(self) -> int:
        """How many `train` trains."""
        return self.population.size if self.population else self.train.seeds

    def without_budget(self, steps: float | None = None) -> "Config":
        """Bounded by steps instead: by `steps`, or else by its own or the algorithm's default."""
        if not self.train.budget:
            return self
        limit = self.train.steps
        if steps is not None:
            limit = min(limit, max(1, round(steps)))
        elif limit == MAX_STEPS:
            limit = self.usual_steps
        return self.updated({"train.budget": None, "train.steps": limit})

    def whole_rollouts(self, steps: int) -> int:
        return -(-steps // self.rollout_steps) * self.rollout_steps

    def to_dict(self) -> dict[str, Any]:
        data = self.model_dump()
        if self.search.space:
            dimensions = self.search.space.items()
            data["search"]["space"] = {
                k: d.model_dump(exclude_defaults=True) for k, d in dimensions
            }
        return _with_lists(data)  # type: ignore[no-any-return]

    def updated(self, overrides: Mapping[str, Any]) -> "Config":
        """A validated copy with `{dotted.key: value}` applied."""
        return parse_config(with_overrides(self.to_dict(), overrides))

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Config":
        """Sets those of the dotted keys that were never given."""
        given = self.given()
        missing = {key: value for key, value in defaults.items() if lookup(given, key) is None}
        return self.also(missing) if missing else self

    def given(self) -> dict[str, Any]:
        """Like `to_dict`, without the settings that were left to their defaults."""
        return {"version": self.version, **_with_lists(self.model_dump(exclude_unset=True))}

    def also(self, overrides: Mapping[str, Any]) -> "Config":
        """Like `updated`, but it still knows which settings were given."""
        return parse_config(with_overrides(self.given(), overrides))

    def with_values(self, values: Mapping[str, Any]) -> "Config":
        """Like `updated`, for the values of a search or a change.

        A number for a scheduled setting becomes the schedule's start, the environment's arguments
        hold for training only, and another algorithm or encoder brings its own defaults.
        """
        data, overrides = self.to_dict(), {}
        if fresh := for_other_kinds(self.algorithm, self.network, values):
            data = with_overrides(data, fresh)
        for key, value in zip(map(stored_key, values), values.values(), strict=True):
            starts = isinstance(value, int | float) and _is_schedule(data, key)
            overrides[key] = lookup(data, key) | {"start": value} if starts else value
        return parse_config(with_overrides(data, overrides))

    def values(self, keys: Iterable[str]) -> dict[str, Any]:
        """The inverse of `with_values`."""
        data = self.to_dict()
        return {key: varied(key, trained_with(data, key)) for key in keys}

    def at(self, steps: int) -> "Config":
        """The config after the `train.changes` that are due by this step."""
        due = sorted((c for c in self.train.changes if c.is_due(steps)), key=lambda c: c.at or 0)
        return self.with_values({k: v for c in due for k, v in c.set.items()}) if due else self

    def __reduce__(self) -> tuple[Callable[..., "Config"], tuple[Any, ...]]:
        # A worker cannot import a plug-in's settings class by name, but it can validate again.
        return parse_config, (self.to_dict(),)


def score_sign(data: Mapping[str, Any]) -> int:
    """`Score.sign` of a stored config, without validating it and so running code that it names."""
    return -1 if lookup(data, "score.direction") == "min" else 1


def varied(key: str, value: Any) -> Any:
    """The number that a search varies: a schedule's start, or 1 for a weight that is left out."""
    if value is None and key.startswith("reward.weights."):
        return 1.0
    return value.get("start", value) if isinstance(value, dict) and not is_argument(key) else value


def parse_config(data: Mapping[str, Any]) -> Config:
    return validated(Config, data)


def _is_schedule(data: dict[str, Any], key: str) -> bool:
    return isinstance(value := lookup(data, key), dict) and "start" in value


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value
