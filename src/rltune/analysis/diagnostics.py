"""Reads one learner's rows of metrics, and says what is going wrong and what to try."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from rltune.analysis.causes import Case, Setup, causes, lowered
from rltune.analysis.findings import (
    DOWN,
    ENTROPY,
    NORMALIZE,
    RATE,
    UP,
    Finding,
    Severity,
    Suspicion,
    gravest_first,
    ranked,
)
from rltune.analysis.progress import Progress, RandomPlay, Rows, progress_of, recent, values_of
from rltune.phrases import number

NOT_LEARNED, SAMPLING_GAP = "no_better_than_random", "sampling_gap"
STALLED, FALLING = "reward_stalled", "reward_falling"

_COLLAPSED_SHARE, _COLLAPSED_NATS = 0.25, math.log(10)
_LARGE_GAP = 0.25  # of what had been gained

# Each symptom's advice, and the settings that it moves.
_ADVICE: dict[str, tuple[str, dict[str, int]]] = {
    NOT_LEARNED: ("Check the reward and the observations, then train for longer.", {}),
    FALLING: (
        "Lower the learning rate or let it decay. The best checkpoint is kept.",
        {RATE: DOWN},
    ),
    STALLED: ("If a better score is possible, let `rltune tune` look for it.", {}),
    "entropy_collapse": ("Raise ent_coef.", {ENTROPY: UP}),
    "kl_high": ("Lower the learning rate or n_epochs, or set target_kl.", {RATE: DOWN}),
    "kl_low": ("Raise the learning rate or n_epochs.", {RATE: UP}),
    "clip_fraction_high": ("Lower the learning rate or n_epochs.", {RATE: DOWN}),
    "clip_fraction_low": ("Raise the learning rate or n_epochs.", {RATE: UP}),
    "explained_variance_poor": ("Normalise rewards, or raise value_lr.", {NORMALIZE: UP}),
}
# A metric's healthy range, and the findings below and above it.
_RANGES = {
    "approx_kl": (0.001, 0.05, "kl_low", "kl_high"),
    "clip_fraction": (0.05, 0.5, "clip_fraction_low", "clip_fraction_high"),
    "explained_variance": (0.5, math.inf, "explained_variance_poor", ""),
}
_OF_SMALL_UPDATES = ("kl_low", "clip_fraction_low")
_OF_LARGE_UPDATES = ("kl_high", "clip_fraction_high", "entropy_collapse")


@dataclass(frozen=True)
class SamplingGap:
    """One policy's scores on the same few episodes, with its likeliest actions and by sampling."""

    deterministic: float
    sampled: float
    error: float  # standard, of their difference


def diagnose(rows: Rows, setup: Setup, random: RandomPlay | None, *, solved: bool) -> list[Finding]:
    """The findings, gravest first and a cause before its symptoms. Once solved, all are INFO."""
    progress = None if solved else progress_of(rows, setup.sign, setup.episodes, random)
    symptoms = [*_of_updates(rows), *_of_entropy(rows, random)]
    if rows and rows[0].get("clone"):  # whose updates are small on purpose
        symptoms = [(name, message) for name, message in symptoms if name not in _OF_SMALL_UPDATES]
    found: list[Suspicion] = []
    if progress:
        symptoms = [*_of_scores(progress, rows[-1]["steps"], random), *symptoms]
        found += causes(Case(rows, setup, progress, random))
    # Healthy runs leave the textbook ranges all the time, and a known cause has the advice.
    advises = not found and not solved
    for name, message in symptoms:
        advice, moves = _ADVICE[name]
        severity = _severity(name, progress)
        is_news = advises and (severity != "INFO" or name == STALLED)
        finding = Finding(name, severity, message, advice if is_news else "")
        if is_news and name == FALLING and (rates := values_of(rows, "learning_rate")):
            finding = replace(finding, settings={RATE: lowered(max(rates))})
        found.append(Suspicion(finding, moves))
    return ranked(found)


def of_sampling(
    gap: SamplingGap | None, sign: int, random: float | None, *, deterministic: bool
) -> list[Finding]:
    """A finding if the gap is beyond the noise, and large beside the distance from random play."""
    if not gap:
        return []
    scores, lead = (gap.deterministic, gap.sampled), sign * (gap.sampled - gap.deterministic)
    scale = max(abs(score - (random or 0.0)) for score in scores)
    if abs(lead) <= max(3 * gap.error, _LARGE_GAP * scale):
        return []
    message = (
        f"On the same episodes, sampled actions score {number(gap.sampled)} and the deterministic "
        f"policy {number(gap.deterministic)}."
    )
    if (lead > 0) == deterministic:
        advice = f"Set eval.deterministic to {str(not deterministic).lower()} to use the better."
        return [
            Finding(
                SAMPLING_GAP, "WARNING", message, advice, {"eval.deterministic": not deterministic}
            )
        ]
    # Exploring usually costs something, which is news only to those who chose to sample.
    return [] if deterministic else [Finding(SAMPLING_GAP, "INFO", message, "")]


def after_tuning(
    found: Sequence[Finding], tried: Collection[str], *, learned: bool
) -> list[Finding]:
    """What is left to say of a tuned agent. `tried` holds the settings that other trials changed.

    Whether it has levelled off, and what to do once it has learned, is for the next step to say.
    """
    kept = []
    for finding in found:
        if finding.name == STALLED or (learned and finding.name == NOT_LEARNED):
            continue
        remedies = {*finding.settings, *_ADVICE.get(finding.name, ("", {}))[1]}
        if learned or remedies.intersection(tried):
            finding = replace(finding, severity="INFO", advice="", settings={})
        kept.append(finding)
    return gravest_first(kept)


def _severity(name: str, progress: Progress | None) -> Severity:
    if name in (NOT_LEARNED, FALLING):
        return "CRITICAL"
    return "WARNING" if progress and progress.is_failing and name in _OF_LARGE_UPDATES else "INFO"


def _of_scores(
    progress: Progress, steps: int, random: RandomPlay | None
) -> Iterator[tuple[str, str]]:
    score = "Over three validations, the score"
    now, peak = number(progress.now), number(progress.peak)
    if random and not progress.has_learned:
        floor = number(random.mean)
        yield NOT_LEARNED, f"{score} is {now}: not clearly better than random play's {floor}."
    elif progress.has_fallen:
        yield FALLING, f"{score} went from {peak} at step {progress.peak_at:,} to {now}."
    elif progress.stall:
        when = f"{number(progress.stall[1])} by step {progress.stall[0]:,} of {steps:,}"
        yield STALLED, f"{score} was {when}, and its best is {peak}."


def _of_updates(rows: Rows) -> Iterator[tuple[str, str]]:
    for metric, (low, high, below, above) in _RANGES.items():
        if (value := recent(rows, metric)) is not None and not low <= value <= high:
            side = f"below {low}" if value < low else f"above {high}"
            yield below if value < low else above, f"{metric} is {number(value, 3)}, {side}."


def _of_entropy(rows: Rows, random: RandomPlay | None) -> Iterator[tuple[str, str]]:
    first, now = recent(rows[:1], "entropy"), recent(rows[1:], "entropy")
    if first is None or now is None:
        return
    # A continuous entropy has no zero, so there a collapse is a spread ten times as small.
    width = random.action_width if random else 0
    limit = first - width * _COLLAPSED_NATS if width else _COLLAPSED_SHARE * first
    if now <= limit:
        yield (
            "entropy_collapse",
            f"The policy's entropy fell from {number(first, 3)} to {number(now, 3)}.",
        )
