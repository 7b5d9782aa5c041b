"""Where a run without a result stands, why, and the command that goes on with it."""

import shlex
from typing import Any, NamedTuple

from rltune.store.runs import Run
from rltune.store.status import LIVE, read_status


class Ending(NamedTuple):
    cause: str
    command: str


def state_of(run: Run, status: dict[str, Any]) -> str:
    """Its status's state, except that a run within another may only be waiting for its turn."""
    if run.is_finished and status["state"] != "queued":
        return "done"
    if status["state"] != "interrupted" or not (holder := run.holder):
        return str(status["state"])
    if read_status(holder)["state"] in LIVE:
        return "waiting"
    return "interrupted" if "updated" in status else "not started"


def ending_of(run: Run, status: dict[str, Any], *, by_path: bool) -> Ending | None:
    """None while it is live or waiting, and once it is done."""
    state, resumed = state_of(run, status), run.holder or run
    if state in (*LIVE, "waiting", "done"):
        return None
    if status.get("error"):
        cause = status["error"]
    elif status.get("died"):
        cause = "Its process ended without a word: it was killed, or its machine went down."
    else:
        cause = "It was asked to stop." if "updated" in status else "It never began."
    return Ending(
        cause, shlex.join(["rltune", "resume", str(resumed.path) if by_path else resumed.id])
    )
