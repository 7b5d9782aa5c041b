"""The events of a run's journal. Their kinds and field names are a stored format.

Records that belong to higher layers, such as a learner's or a plan, are held as plain data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypedDict

from rltune.phrases import signed


@dataclass(frozen=True)
class Event:
    """One line of a journal. A workflow may define further kinds in its own module."""

    kind: ClassVar[str]

    def to_entry(self) -> dict[str, Any]:
        return {"event": self.kind, **vars(self)}


@dataclass(frozen=True)
class JobFinished(Event):
    """A job has trained a learner towards `until` steps."""

    kind = "fit"
    learner: str
    seed: int
    until: int
    test_seed: int | None
    progress: dict[str, Any]  # a LearnerRecord


@dataclass(frozen=True)
class RandomScored(Event):
    """A uniformly random policy has been evaluated, as a baseline for the diagnostics."""

    kind = "random"
    play: Sequence[Any]  # a RandomPlay


@dataclass(frozen=True)
class Prepared(Event):
    """A `tune` has fitted its config to its budget, and drawn the seed of its tests."""

    kind = "prepared"
    overrides: dict[str, Any]  # turn the config as given into the anchor's
    test_seed: int
    grows_replay: bool = True  # beyond train.steps


@dataclass(frozen=True)
class StageBegan(Event):
    """A `tune` has come to its next stage."""

    kind = "stage"
    stage: str
    spent: float
    end: float | None = None  # what will have been spent when a search and its test are over
    early: str | None = None  # why the rest of the budget is of no use


# The rival is the other algorithm. A successor is a fork that trains in its parent's place.
Role = Literal["anchor", "rival", "successor", "challenger", "finalist"]


@dataclass(frozen=True)
class Entered(Event):
    """A learner has joined the scouts, any of which may become a `tune`'s result."""

    kind = "scout"
    trial: int
    learner: str
    settings: dict[str, Any]
    reason: str
    judged_from: float  # the steps or seconds before which it is not given up
    parent: str | None = None  # the learner that it was forked from
    role: Role = "challenger"


@dataclass(frozen=True)
class Granted(Event):
    """A scout has got a core, `until` this step or, under a time budget, until it loses it."""

    kind = "turn"
    learner: str
    until: int
    steps: int  # of a step budget


@dataclass(frozen=True, kw_only=True)
class Cooling(Event):
    """The learners that a `tune` ends with, and chooses among."""

    kind = "cooling"
    until: dict[str, int]  # the step that each of those that cool down may train to
    since: dict[str, int]  # and the one at which it began
    paused: list[str]  # others, whose best checkpoints take part in the choice
    end: float  # what will have been spent when their training ends
    spread: bool  # one learner gets every core
    episodes: int  # of the choice
    steps: int  # of a step budget
    steady: list[str]  # those of `until` that keep their learning rates


@dataclass(frozen=True)
class Planned(Event):
    """A search has settled what its share of the budget buys."""

    kind = "plan"
    layout: dict[str, Any]  # a Plan; empty where there is none after all


@dataclass(frozen=True)
class Ask(Event):
    """The search method was asked for a trial. The first four fields are None if it had none."""

    kind = "ask"
    request: int | None
    trial: int | None
    until: int | None
    settings: dict[str, Any] | None
    # Each point that it proposed, tried ones too, and the request that answers it. Not in 0.1.0.
    proposals: Sequence[tuple[Sequence[float], int]] = ()
    repeats: int | None = None  # the trial whose settings this one trains on other seeds


@dataclass(frozen=True)
class Tell(Event):
    """The search method was told the result of a request."""

    kind = "tell"
    request: int
    trial: int
    steps: int  # that the request was granted
    until: int
    fitness: Sequence[float] | None  # None if the trial failed
    mean: float | None
    std: float | None
    error: str | None
    spent: float  # of the budget, by all trials so far
    evidence: dict[str, Any]


@dataclass(frozen=True)
class IterationEnded(Event):
    """A method that reasons about its trials has finished a step. The fields are Iteration's."""

    kind = "iteration"
    number: int
    hypothesis: str
    candidates: int
    changes: dict[str, Any]
    result: dict[str, Any] | None
    incumbent: dict[str, Any]
    baseline: dict[str, Any]
    adopted: bool


@dataclass(frozen=True, kw_only=True)
class FinalistsChosen(Event):
    """The trials that are confirmed in a `round`, or with no confirmation, why none is."""

    kind = "finalists"
    trials: list[int]
    confirmation: dict[str, int] | None
    round: int = 0
    length: int = 0  # of each run, as a rung
    note: str | None = None
    steps: int  # that they were granted
    until: Sequence[int] = ()  # in 0.1.0, where unconfirmed trials trained on to


@dataclass(frozen=True)
class BudgetExtended(Event):
    """A search was given a larger total budget."""

    kind = "budget"
    budget: str
    spent: float


@dataclass(frozen=True)
class Charge(Event):
    """Tokens were reserved for an adviser call under way or, if negative, given back."""

    kind = "charge"
    learner: str
    tokens: int


@dataclass(frozen=True, kw_only=True)
class Reply(Event):
    """An adviser has answered."""

    kind = "reply"
    learner: str
    validation: int
    proposal: dict[str, Any]
    tokens: int
    room: int = 0  # tokens that the adviser may spend on reasoning from here on
    text: str | None


@dataclass(frozen=True)
class Decision(Event):
    """What became of one of an adviser's proposals."""

    kind = "decision"
    learner: str
    validation: int
    step: int
    role: str
    action: str | None  # None where there was no usable reply
    status: str
    reason: str
    fitness: float
    proposed: dict[str, float]  # changes to terms' shares
    changes: dict[str, float]  # the same, within the bounds
    reasoning: str  # the adviser's

    def line(self) -> str:
        changes = "".join(f" {term} {signed(change, 2)}" for term, change in self.changes.items())
        what = f"{self.action or self.role}{changes}"
        text = f"{self.learner}, step {self.step:,}: {what}: {self.status} ({self.reason})"
        return "".join(filter(str.isprintable, text))


class LineageEntry(TypedDict):
    member: int
    parent: int
    slot: int
    reason: str
    mutation: str | None
    changes: dict[str, Any]


@dataclass(frozen=True)
class Births(Event):
    """A population has replaced members after a cycle. Cycle 0 makes the founders."""

    kind = "births"
    cycle: int
    births: list[LineageEntry]


@dataclass(frozen=True)
class EliteChanged(Event):
    """A member has become a population's elite."""

    kind = "elite"
    cycle: int
    member: int
    score: float


@dataclass(frozen=True)
class Designed(Event):
    """A sweep has drawn its configurations."""

    kind = "design"
    configs: list[dict[str, Any]]
