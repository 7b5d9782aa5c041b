"""Who is working on a run, how far they are, and asking them to stop."""

import os
import socket
import time
from typing import Any, Literal, TypeAlias

import psutil
from filelock import FileLock, Timeout

from rltune.errors import InputError
from rltune.store.files import read_json, write_json
from rltune.store.runs import Run

State: TypeAlias = Literal["queued", "running", "done", "interrupted", "failed"]

LIVE = ("queued", "running")
_STATUS, _STOP, _LOCK = "status.json", "stop.json", ".lock"
_SILENT_FOR_TOO_LONG = 60.0  # seconds; how a run on another host is known to be dead


class Ownership:
    """The right to write to a run. The operating system takes it back when the process dies."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._lock = FileLock(run.path / _LOCK, timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise _in_use(run) from None
        (run.path / _STOP).unlink(missing_ok=True)
        for leftover in run.path.rglob(".*.tmp"):
            leftover.unlink(missing_ok=True)
        self._owner = _described(os.getpid())

    def publish(self, state: State, **progress: Any) -> None:
        _write(self._run, state, self._owner | progress)

    def stop_requested(self) -> bool:
        return stop_requested(self._run)

    def release(self) -> None:
        (self._run.path / _STOP).unlink(missing_ok=True)
        self._lock.release()


def publish_for(run: Run, pid: int, state: State, **progress: Any) -> None:
    """For a process that has not yet taken the run over."""
    _write(run, state, _described(pid) | progress)


def _write(run: Run, state: State, fields: dict[str, Any]) -> None:
    write_json(run.path / _STATUS, {"state": state, "updated": time.time(), **fields})


def _described(pid: int) -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": pid, "started": psutil.Process(pid).create_time()}


def stop_requested(run: Run) -> bool:
    return (run.path / _STOP).exists()


def require_idle(run: Run) -> None:
    if read_status(run)["state"] in LIVE:
        raise _in_use(run)


def _in_use(run: Run) -> InputError:
    return InputError(f"RUN: {run.id} is running in another process. Use `rltune stop` first.")


def request_stop(run: Run) -> None:
    write_json(run.path / _STOP, {})


def read_status(run: Run) -> dict[str, Any]:
    """The last published status. A run whose process is gone reads as interrupted."""
    if not (run.path / _STATUS).exists():
        return {"state": "interrupted"}
    status = read_json(run.path / _STATUS)
    if status["state"] in LIVE and not _alive(status):
        status["state"] = "interrupted"
    return status


def _alive(status: dict[str, Any]) -> bool:
    if status["host"] != socket.gethostname():
        return bool(time.time() - status["updated"] < _SILENT_FOR_TOO_LONG)
    try:
        process = psutil.Process(status["pid"])
        same = abs(process.create_time() - status["started"]) < 2  # process ids are reused
        return bool(same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
