"""A run's decisions and finished work, in order. Replaying them is how a run resumes."""

from typing import Any

from rltune.store.files import LineWriter, read_lines
from rltune.store.runs import Run


class Journal:
    def __init__(self, run: Run) -> None:
        self._writer = LineWriter(run.journal)
        self._events = list(read_lines(run.journal))
        self._kinds = {entry["event"] for entry in self._events}

    def record(self, event: str, **fields: Any) -> dict[str, Any]:
        entry = {"event": event, **fields}
        self._writer.append(entry)
        self._events.append(entry)
        self._kinds.add(event)
        return entry

    def has(self, kind: str) -> bool:
        return kind in self._kinds

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        return [entry for entry in self._events if entry["event"] in kinds]

    def close(self) -> None:
        self._writer.close()
