"""Advisers that tests name as plug-ins."""

import time

from rltune.extend import Adviser, SupervisorSettings


class Insistent(Adviser):
    """Says the same every time, and notes each question in a file."""

    class Settings(SupervisorSettings):
        says: dict
        notes: str | None = None
        pause: float = 0.0

    def advise(self, consultation):
        if self.settings.notes:
            with open(self.settings.notes, "a") as file:  # noqa: PTH123
                print(consultation.role, consultation.briefing["progress"], file=file)
        time.sleep(self.settings.pause)
        return self.settings.says.get(consultation.role, {"recommendation": "continue"})
