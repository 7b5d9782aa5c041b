"""Why a learner does badly. Each rule needs evidence of its own, and cites it."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from rltune.analysis.findings import (
    DOWN,
    ENTROPY,
    GAMMA,
    NORMALIZE,
    RATE,
    UP,
    Finding,
    Severity,
    Suspicion,
)
from rltune.analysis.progress import WINDOW, Progress, RandomPlay, Rows, recent, values_of
from rltune.phrases import number

_WILD_KL, _STILL_KL = 0.05, 1e-4
_TIMES_TOO_HIGH, _TIMES_TOO_LOW = 10, 30  # the usual learning rate
_MYOPIC, _SHORT = 6, 30  # steps of horizon, for a learner that is stuck and one that fails
_HORIZONS_AN_EPISODE = 3
_LEVEL = 0.1  # of its rise, within which a training reward has levelled off
_VALUES = 0.01, 3000  # that a network fits well without normalising


@dataclass(frozen=True)
class Setup:
    """What the rules know of a config. None leaves a rule out."""

    sign: int = 1
    episodes: int = 1  # of a validation
    gamma: float | None = None
    usual_rate: float | None = None
    normalizes_rewards: bool | None = None
    is_shaped: bool = False  # it trains on another reward than its score
    could_remember: bool = False  # it has no memory, and its algorithm can take one


@dataclass(frozen=True)
class Case:
    rows: Rows
    setup: Setup
    progress: Progress
    random: RandomPlay | None

    def suspect(
        self, name: str, message: str, advice: str, moves: dict[str, int], settings: dict[str, Any]
    ) -> Suspicion:
        severity: Severity = "CRITICAL" if self.progress.is_failing else "WARNING"
        return Suspicion(Finding(name, severity, message, advice, settings), moves)

    @property
    def rate(self) -> float | None:
        return max(values_of(self.rows, "learning_rate"), default=None)

    @property
    def horizon(self) -> float | None:
        gamma = recent(self.rows, "gamma") or self.setup.gamma
        return 1 / (1 - gamma) if gamma is not None and gamma < 1 else None

    @property
    def episode_length(self) -> float:
        return recent(self.rows, "episode_length") or 0


def causes(case: Case) -> Iterator[Suspicion]:
    """The likeliest first: a fault early in this order also shows as the later ones."""
    rules = _gamed, _scale, _rate_high, _rate_low, _horizon, _memory, _sparse
    return filter(None, (rule(case) for rule in rules))


def _gamed(case: Case) -> Suspicion | None:
    paid = [sum(row["terms"].values()) for row in case.rows if row.get("terms")]
    returns = values_of(case.rows, "shaped_return")
    if (
        not (case.setup.is_shaped and case.progress.is_failing)
        or min(len(paid), len(returns)) < WINDOW
    ):
        return None
    # Longer episodes alone can lower a return that is being maximised, and the reverse.
    unit, series = "an episode", returns
    if not _has_risen(returns):
        unit, series = "a step", paid
    sign, later = case.setup.sign, series[len(series) // 2 :]
    change = sign * (case.progress.now - case.rows[0]["score"])
    # While a dense reward still rises, a score that stands still may only be late.
    is_level = max(later) - min(later) < _LEVEL * (series[-1] - series[0])
    is_worse = change < 0 or case.progress.has_fallen
    stands_still = change <= _LEVEL * abs(case.progress.now)
    if not _has_risen(series) or not (is_worse or (is_level and stands_still)):
        return None
    terms = next(row["terms"] for row in reversed(case.rows) if row.get("terms"))
    most = max(terms, key=terms.__getitem__)
    return case.suspect(
        "reward_gamed",
        f"The training reward rose from {number(series[0], 3)} to {number(series[-1], 3)} {unit} "
        f"while the score went from {number(case.rows[0]['score'])} to "
        f"{number(case.progress.now)}. The term that pays best is {most}.",
        "The reward seems to pay for something else than the task. Change or search its weights.",
        {},
        {},
    )


def _has_risen(series: list[float]) -> bool:
    """Whether its later half lies above its start by more than it wavers there."""
    later = series[len(series) // 2 :]
    return fmean(later) - series[0] > max(later) - min(later) + 0.05 * abs(series[0])


def _scale(case: Case) -> Suspicion | None:
    sizes = [sum(map(abs, row["terms"].values())) for row in case.rows if row.get("terms")]
    if case.setup.normalizes_rewards is not False or not sizes:
        return None
    value = fmean(sizes) * min(case.horizon or case.episode_length, case.episode_length)
    fits = (recent(case.rows, "explained_variance") or 0) > 0.5 and not case.progress.is_stuck
    if (
        fits
        or (value < _VALUES[0] and _sparse(case))
        or not value
        or _VALUES[0] <= value <= _VALUES[1]
    ):
        return None
    return case.suspect(
        "reward_scale",
        f"Rewards of about {number(fmean(sizes), 3)} a step are not normalised, so the network "
        f"has to predict values of about {number(value, 3)}.",
        "Normalise rewards.",
        {NORMALIZE: UP},
        {NORMALIZE: True},
    )


def _rate_high(case: Case) -> Suspicion | None:
    rate, usual, kl = case.rate, case.setup.usual_rate, values_of(case.rows, "approx_kl")
    wild = bool(kl) and fmean(kl) > _WILD_KL
    high = bool(rate and usual and rate >= _TIMES_TOO_HIGH * usual)
    is_still = bool(kl) and max(kl) < _STILL_KL
    if not rate or is_still or sum([high, wild, case.progress.is_failing]) < 2:
        return None
    moved = (
        f"Updates moved the policy by a KL of {number(fmean(kl), 2)} on average. " if wild else ""
    )
    return case.suspect(
        "rate_high",
        moved + _of_the_rate(rate, usual),
        "Lower the learning rate.",
        {RATE: DOWN},
        {RATE: usual if high else lowered(rate)},
    )


def _rate_low(case: Case) -> Suspicion | None:
    rate, usual, kl = case.rate, case.setup.usual_rate, values_of(case.rows, "approx_kl")
    if rate is None or not usual or rate >= usual or case.rows[0].get("clone"):
        return None
    still = bool(kl) and median(kl) < _STILL_KL
    if not ((still and case.progress.is_failing) or _TIMES_TOO_LOW * rate <= usual):
        return None
    moved = f"Updates moved the policy by a KL of only {number(median(kl), 2)}. " if still else ""
    return case.suspect(
        "rate_low",
        moved + _of_the_rate(rate, usual),
        "Raise the learning rate.",
        {RATE: UP},
        {RATE: usual},
    )


def lowered(rate: float) -> float:
    return float(f"{rate / 3:.2g}")


def _of_the_rate(rate: float, usual: float | None) -> str:
    beside = f", where {number(usual)} is usual" if usual else ""
    return f"The learning rate is {number(rate, 3)}{beside}."


def _horizon(case: Case) -> Suspicion | None:
    horizon, length = case.horizon, case.episode_length
    if not horizon or length < _HORIZONS_AN_EPISODE * horizon:
        return None
    if horizon >= (_SHORT if case.progress.is_failing else _MYOPIC):
        return None
    return case.suspect(
        "horizon_short",
        f"A gamma of {number(1 - 1 / horizon)} looks about {number(horizon, 2)} steps ahead, and "
        f"episodes last {length:,.0f}.",
        "Raise gamma, if an action's reward can come later than that.",
        {GAMMA: UP},
        {GAMMA: 0.99},
    )


def _memory(case: Case) -> Suspicion | None:
    hidden = case.random.hidden_state if case.random else None
    if not (hidden and case.setup.could_remember and case.progress.is_stuck):
        return None
    what, present, with_past = hidden
    return case.suspect(
        "memory_missing",
        f"Under random actions, the observation and action explain {present:.0%} of {what}, and "
        f"with an earlier step they explain {with_past:.0%}.",
        "Give the agent a memory, or put what is hidden into the observation.",
        {},
        {"network.encoder": "lstm"},
    )


def _sparse(case: Case) -> Suspicion | None:
    rows = [row for row in case.rows if row.get("shaped_return") is not None]
    if case.progress.has_learned or len(rows) < WINDOW or (case.random and case.random.error):
        return None
    usual = median(row["shaped_return"] for row in rows)
    tolerance = 1e-4 * abs(usual)  # of sums in float32
    other = [row for row in rows if abs(row["shaped_return"] - usual) > tolerance]
    if 4 * len(other) > len(rows):
        return None
    alike = sum(row.get("episodes", 0) for row in rows) - sum(x.get("episodes", 0) for x in other)
    return case.suspect(
        "reward_sparse",
        f"In {len(rows) - len(other)} of {len(rows)} stretches of training, with {alike:,} "
        f"episodes, the mean return was the same {number(usual)}: there is little to learn from.",
        "Reward progress towards the goal, start episodes nearer to it, or explore more.",
        {ENTROPY: UP},
        {},
    )
