"""Who is working on a run, how far they are, and asking them to stop."""

import os
import re
import socket
import time
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import psutil
from filelock import FileLock, Timeout

from rltune.errors import InputError
from rltune.store.files import read_json, write_json
from rltune.store.publishing import settle
from rltune.store.renaming import PATIENCE, HeldOpen, remove
from rltune.store.runs import Run
from rltune.store.slurm import cancel_job, job_state, own_job

State: TypeAlias = Literal["queued", "running", "done", "interrupted", "failed"]

LIVE = ("queued", "running")
_STATUS, _STOP, _LOCK = "status.json", "stop.json", ".lock"
_SILENT_FOR_TOO_LONG = 60.0  # seconds; how a run on another host is known to be dead
_PATIENCE_OF_A_BEAT = 0.1  # seconds
_TIME_LEFT = re.compile(r", [^,]* left$")  # with which a line of progress ends


class Ownership:
    """The right to write to a run. The operating system takes it back when the process dies."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._lock = FileLock(run.path / _LOCK, timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            if not _left_by_a_dead_job(run):
                raise _in_use(run) from None
            (run.path / _LOCK).unlink()
            self._lock.acquire()
        remove(run.path / _STOP)
        settle(run)
        for leftover in run.path.rglob(".*.tmp"):
            leftover.unlink(missing_ok=True)
        self._owner = _described(os.getpid()) | {"job": own_job()}

    def publish(self, state: State, **progress: Any) -> None:
        if state != "running":
            _write(self._run, state, self._owner | progress)
            return
        with suppress(HeldOpen):  # the next beat makes up for it
            _write(self._run, state, self._owner | progress, _PATIENCE_OF_A_BEAT)

    def release(self) -> None:
        remove(self._run.path / _STOP)
        self._lock.release()


def publish_for(run: Run, pid: int, state: State, **progress: Any) -> None:
    """Publishes the status of a process that has not yet taken the run over."""
    _write(run, state, _described(pid) | progress)


def publish_job(run: Run, job: str, state: State = "queued", **more: Any) -> None:
    """Publishes the status of a Slurm job with no process on the run. The time spent stays."""
    before = _stored(run)
    kept: dict[str, Any] = {key: before[key] for key in ("seconds", "compilation") if key in before}
    _write(run, state, {**kept, "job": job, "stale_lock": _left_by_a_dead_job(run), **more})


def _write(run: Run, state: State, fields: dict[str, Any], patience: float = PATIENCE) -> None:
    write_json(run.path / _STATUS, {"state": state, "updated": time.time(), **fields}, patience)


def _described(pid: int) -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": pid, "started": psutil.Process(pid).create_time()}


def stop_requested(run: Run) -> bool:
    return (run.path / _STOP).exists()


def require_idle(run: Run) -> None:
    status = read_status(run)
    if status["state"] in LIVE and not (own_job() and status.get("job") == own_job()):
        raise _in_use(run)


def _in_use(run: Run) -> InputError:
    return InputError(f"RUN: {run.id} is running in another process. Use `rltune stop` first.")


def request_stop(run: Run) -> None:
    write_json(run.path / _STOP, {})
    if job := _stored(run).get("job"):
        cancel_job(job)


def read_status(run: Run) -> dict[str, Any]:
    """The last published status. A run whose process is gone reads as interrupted."""
    status = _stored(run)
    if status["state"] in LIVE and not _alive(status):
        requeued = status.get("job") and job_state(status["job"]) not in (None, "ENDED")
        status |= {"state": "queued"} if requeued else {"state": "interrupted", "died": True}
    if status["state"] != "running" and status.get("progress"):
        status["progress"] = _TIME_LEFT.sub("", status["progress"])
    return status


def _stored(run: Run) -> dict[str, Any]:
    file = run.path / _STATUS
    return read_json(file) if file.exists() else {"state": "interrupted"}


def _left_by_a_dead_job(run: Run) -> bool:
    """A shared filesystem may keep the lock of a machine that has crashed."""
    status = _stored(run)
    if not (job := status.get("job")) or status["state"] != "running":
        return bool(status.get("stale_lock"))
    if status["host"] == socket.gethostname():
        return not _alive(status)
    return bool(job == own_job() or job_state(job) == "ENDED")


def _alive(status: dict[str, Any]) -> bool:
    if "host" not in status:
        return False
    if status["host"] != socket.gethostname():
        return bool(time.time() - status["updated"] < _SILENT_FOR_TOO_LONG)
    try:
        process = psutil.Process(status["pid"])
        same = abs(process.create_time() - status["started"]) < 2  # process ids are reused
        return bool(same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
