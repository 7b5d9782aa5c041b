"""What a finding is, and how several are put in order without contradicting each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

Severity: TypeAlias = Literal["CRITICAL", "WARNING", "INFO"]

UP, DOWN = 1, -1
RATE, GAMMA = "algorithm.learning_rate", "algorithm.gamma"
ENTROPY, NORMALIZE = "algorithm.ent_coef", "algorithm.normalize_rewards"

_SEVERITIES = "CRITICAL", "WARNING", "INFO"


@dataclass(frozen=True)
class Finding:
    name: str
    severity: Severity
    message: str  # with the figures that it rests on
    advice: str
    settings: dict[str, Any] = field(default_factory=dict)  # that would follow the advice


class Suspicion(NamedTuple):
    """A finding, and the way in which its advice moves each setting."""

    finding: Finding
    moves: Mapping[str, int]


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def ranked(suspicions: Iterable[Suspicion]) -> list[Finding]:
    """The gravest first, and else as given. One that pulls against an earlier one is left out."""
    kept: list[Finding] = []
    moved: dict[str, int] = {}
    for finding, moves in sorted(suspicions, key=lambda x: _SEVERITIES.index(x.finding.severity)):
        if all(moved.get(key, way) == way for key, way in moves.items()):
            kept.append(finding)
            moved |= moves
    return kept
