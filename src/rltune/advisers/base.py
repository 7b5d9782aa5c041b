"""The contract between the supervisor and an adviser."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from rltune.supervisor.roles import Role


class Consultation(NamedTuple):
    role: Role
    briefing: Mapping[str, Any]
    seed: int


class Metered(NamedTuple):
    text: str
    tokens: int | None  # None if the server did not say


Advice: TypeAlias = Mapping[str, Any] | str | Metered


class Adviser(ABC):
    """One serves all of a run's learners and roles, from several threads."""

    token_allowance = float("inf")  # of each learner

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def advise(self, consultation: Consultation) -> Advice:
        """`{recommendation, params, reasoning}`, or text that holds it as JSON."""

    def most_tokens(self, consultation: Consultation) -> int:
        return 0

    def redacted(self, text: str) -> str:
        """Fit to be stored."""
        return text
