"""The search's settings: its space, its budget, and how many seeds each stage gets."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rltune.config.fields import Fraction, Integer, NonNegative, Number, Plain, Section, Steps
from rltune.errors import InputError
from rltune.plugins import Registry, require_extra

_CODE = "rltune.search.methods"
METHODS = Registry(
    "search.method",
    {
        "bayes": (f"{_CODE}.bayes:Bayes", f"{__name__}:SearchSettings"),
        "dehb": (f"{_CODE}.dehb:DEHB", f"{__name__}:DEHBSettings"),
        "random": (f"{_CODE}.random:RandomSearch", f"{__name__}:SearchSettings"),
        "cost_aware": (f"{_CODE}.cost_aware:CostAware", f"{__name__}:SearchSettings"),
        "guided": (f"{_CODE}.guided:Guided", f"{__name__}:GuidedSettings"),
        "optuna": (f"{_CODE}.optuna:Optuna", f"{__name__}:OptunaSettings"),
    },
    methods=("ask", "tell"),
)

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_DURATION = rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(sorted(_SECONDS, reverse=True))})\s*"


@dataclass(frozen=True)
class BudgetSpec:
    """A total, in wall-clock seconds or in training steps over all learners."""

    amount: float
    unit: Literal["seconds", "steps"]

    @classmethod
    def parse(cls, value: object) -> Self:
        text = str(value).strip()
        if re.fullmatch(f"(?:{_DURATION})+", text):
            seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION, text))
            if 0 < seconds < math.inf:
                return cls(seconds, "seconds")
        elif re.fullmatch(r"\d+(_\d+)*\.?\d*(e\+?\d+)?", text, re.IGNORECASE):
            steps = float(text)
            if steps >= 1 and steps.is_integer():
                return cls(steps, "steps")
        raise ValueError("write a time such as 90s, 5m or 2h, or a number of steps such as 5e6")

    def __str__(self) -> str:
        amount = f"{self.amount:.3f}".rstrip("0").rstrip(".")
        return f"{amount}s" if self.unit == "seconds" else amount


class Dimension(Section):
    """A range or a list of choices, searched only `when` other settings have the given values."""

    low: Number | None = None
    high: Number | None = None
    log: bool | Literal["complement"] = False  # complement: 1 - x is log-uniform, as for gamma
    integer: bool | None = None  # whether a range has only whole numbers; null: if the setting has
    choices: Annotated[list[Plain], Field(min_length=1, max_length=1000)] | None = None
    when: dict[str, Plain] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_a_range_or_choices(self) -> Self:
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give either `low` and `high`, or a list of choices")
        if self.low >= self.high:
            raise ValueError("make `low` smaller than `high`")
        if self.log is True and self.low <= 0:
            raise ValueError("a log range needs `low` above 0")
        if self.log == "complement" and self.high >= 1:
            raise ValueError("a complement range needs `high` below 1")
        if self.integer and (self.low % 1 or self.high % 1):
            raise ValueError("an integer range needs whole numbers as `low` and `high`")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The two ends of a range."""
        return self.low or 0.0, self.high or 0.0

    def holds(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return isinstance(value, int | float) and self.bounds[0] <= value <= self.bounds[1]

    @property
    def extremes(self) -> list[Any]:
        """The values that show whether it is valid: every choice, or both ends."""
        return self.choices or [int(end) if self.integer else end for end in self.bounds]


def _list_means_choices(value: Any) -> Any:
    return {"choices": value} if isinstance(value, list | tuple) else value


def _checked_budget(text: str) -> str:
    BudgetSpec.parse(text)
    return text


Choice: TypeAlias = Literal["algorithm", "memory", "horizon", "noise", "updates", "reuse", "decay"]
CHOICES: tuple[Choice, ...] = get_args(Choice)
Seeds: TypeAlias = Annotated[Integer, Field(ge=1, le=100)]
Space: TypeAlias = dict[
    str, Annotated[Dimension, BeforeValidator(_list_means_choices, Dimension | list[Any])]
]


class Fidelity(Section):
    """The shortest and longest trial in steps, and the factor between rungs."""

    min: Steps | None = None
    max: Steps | None = None
    eta: Annotated[Integer, Field(ge=2, le=10)] = 3

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min and self.max and self.min > self.max:
            raise ValueError("make `min` at most `max`")
        return self


class SearchSettings(Section):
    """Subclass this to give a method settings of its own. The plan fills in what is null."""

    goal: Literal["score", "time"] = "score"
    method: str = "bayes"  # for the goal `time`, "guided"
    budget: Annotated[str, BeforeValidator(str, str | float), AfterValidator(_checked_budget)] = (
        "5m"
    )
    mode: Literal["hyperparameters", "reward", "joint"] | None = None  # null: `space` as it is
    space: Annotated[Space, Field(min_length=1, max_length=200)] | None = None
    initial: list[dict[str, Plain]] = Field(default_factory=list, max_length=1000)
    warm_start: bool | None = None  # from earlier searches' winners; null: under a time budget
    priors: Annotated[list[str], Field(max_length=32)] | None = None  # null: rltune's own tables
    choose: list[Choice] | None = None  # besides the space; null: all that the config leaves open
    eager: bool | None = None  # search while the agent still rises; null: if told how to search
    fidelity: Fidelity = Field(default_factory=Fidelity)
    seeds: Seeds | None = None
    finalists: Seeds | None = None
    validation_seeds: Seeds | None = None
    test_seeds: Annotated[Seeds, Field(ge=3)] | None = None
    max_trials: Annotated[Integer, Field(ge=1)] | None = None
    window: Annotated[Integer, Field(ge=1, le=100_000)] | None = None
    variance_penalty: NonNegative = 0.0  # times the spread over episodes
    seed_penalty: NonNegative = 0.0  # times the spread over seeds

    @model_validator(mode="after")
    def _can_measure_a_spread(self) -> Self:
        if self.seed_penalty and self.seeds == 1:
            raise ValueError("`seed_penalty` needs `seeds` of 2 or more")
        return self

    @property
    def is_modelled(self) -> bool:
        return self.method in ("bayes", "cost_aware", "guided")

    @property
    def fewest_seeds(self) -> int:
        return 2 if self.seed_penalty else 1


class DEHBSettings(SearchSettings):
    mutation_factor: Annotated[Number, Field(gt=0, le=2)] = 0.5
    crossover: Fraction = 0.5


class GuidedSettings(SearchSettings):
    patience: Annotated[Integer, Field(ge=1)] = 3  # iterations in a row without `min_gain`
    min_gain: Fraction = 0.05
    schedules: bool = True  # whether it may make the learning rate decay

    @model_validator(mode="after")
    def _goes_for_time(self) -> Self:
        if self.goal != "time":
            raise InputError("search.method: guided only searches for time. Pass --goal time.")
        return self


class OptunaSettings(SearchSettings):
    sampler: Literal["tpe", "cmaes", "nsga2", "qmc"] = "tpe"

    @model_validator(mode="after")
    def _is_installed(self) -> Self:
        require_extra("search.method: optuna", "optuna", "optuna")
        return self
