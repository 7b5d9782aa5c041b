"""Why a run is slow to converge, and which settings to move for each reason."""

from typing import NamedTuple

from rltune.phrases import number
from rltune.search.study import Evidence

UP, DOWN, DECAY = 1, -1, 0
RATE = "algorithm.learning_rate"
RESHAPING = ("env.n_envs", "network.hidden")  # each value compiles a program


class Hypothesis(NamedTuple):
    name: str
    claim: str
    symptoms: tuple[str, ...]  # findings that speak for it
    # The most promising first. Those outside the space are skipped.
    moves: tuple[tuple[str, int], ...]


def _moves(**directions: int) -> tuple[tuple[str, int], ...]:
    places = {"n_envs": "env", "hidden": "network"}
    return tuple((f"{places.get(k, 'algorithm')}.{k}", way) for k, way in directions.items())


UNSTABLE = Hypothesis(
    "unstable",
    "updates overshoot, so smaller and steadier ones should lose less ground",
    ("kl_high", "clip_fraction_high", "entropy_collapse", "reward_falling"),
    (
        (RATE, DECAY),
        *_moves(batch_size=UP, ent_coef=UP, learning_rate=DOWN, clip_range=DOWN, n_epochs=DOWN),
        *_moves(n_steps=UP, tau=DOWN, target_update_interval=UP),
    ),
)
TOO_SLOW = Hypothesis(
    "too slow",
    "updates are timid, so larger and more frequent ones should get there sooner",
    ("kl_low", "clip_fraction_low", "reward_stalled", "no_better_than_random"),
    (
        *_moves(learning_rate=UP, tau=UP, target_update_interval=DOWN, exploration_fraction=DOWN),
        *_moves(clip_range=UP, n_steps=DOWN, ent_coef=DOWN),
    ),
)
SAMPLE_INEFFICIENT = Hypothesis(
    "sample-inefficient",
    "each step teaches little, so better value estimates should need fewer of them",
    ("explained_variance_poor", "reward_stalled"),
    (
        *_moves(normalize_rewards=UP, normalize_observations=UP, gamma=UP, gae_lambda=UP),
        *_moves(gamma=DOWN, gae_lambda=DOWN, n_steps=DOWN),
        *_moves(n_steps=UP, n_epochs=UP, gradient_steps=UP, hidden=UP),
    ),
)
COSTLY = Hypothesis(
    "costly per step",
    "learning takes most of the time, so cheaper updates should save some",
    (),
    (
        *_moves(n_envs=UP, n_steps=DOWN, n_epochs=DOWN, gradient_steps=DOWN),
        *_moves(hidden=DOWN, batch_size=UP, learning_rate=UP),
    ),
)
ELSEWHERE = Hypothesis("like other tasks", "what was quick on those should be quick here", (), ())
UNTRIED = Hypothesis("untried", "the trials point to a mix of settings that none has had", (), ())


def ranked_hypotheses(evidence: Evidence) -> list[tuple[Hypothesis, str, float]]:
    """The hypotheses, likeliest first, each with what speaks for it and how strongly."""
    share, unsolved = evidence.learning_share, evidence.seeds - evidence.solved
    microseconds = 1e6 * evidence.seconds / max(evidence.steps, 1)
    # What speaks for each where the diagnostics are silent, and how strongly.
    priors = {
        UNSTABLE: (0.3 if unsolved else 0.0, f"{unsolved} of {evidence.seeds} seeds unsolved"),
        TOO_SLOW: (0.6, "no sign of overshooting"),
        SAMPLE_INEFFICIENT: (0.5, f"{evidence.steps:,.0f} steps a run"),
        COSTLY: (
            1.7 * share,
            f"{number(microseconds, 3)} microseconds a step, {share:.0%} not simulating",
        ),
    }
    if set(UNSTABLE.symptoms) & set(evidence.findings):
        priors[TOO_SLOW] = 0.2, "the other remedies did not help"
    ranked = []
    for hypothesis, (strength, because) in priors.items():
        seen = [name for name in hypothesis.symptoms if name in evidence.findings]
        ranked.append((hypothesis, ", ".join(seen) or because, strength + len(seen)))
    return sorted(ranked, key=lambda each: -each[2])
