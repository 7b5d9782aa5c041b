"""One process's stretch of work on a run: its pool, its clock, and stopping cleanly."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from rltune.config.experiment import Config
from rltune.engine.evaluators.real_simulator import RealSimulator
from rltune.engine.messages import Compilation
from rltune.engine.pools.factory import open_pool
from rltune.engine.pools.pool import Pool
from rltune.engine.resources.allocation import Allocation
from rltune.envs.real_simulators import real_task
from rltune.envs.task import Task
from rltune.errors import Cancelled, InputError, Interrupted, RunError, Stalled, one_line
from rltune.identity.moves import Move, move_of
from rltune.own_code import line_to_blame
from rltune.phrases import counted
from rltune.runner.callbacks import Callbacks
from rltune.runner.console import Console
from rltune.runner.executor import Executor
from rltune.runner.trackers import Tracking
from rltune.store.files import LineWriter
from rltune.store.journal import Journal
from rltune.store.runs import Run
from rltune.store.status import Ownership, State, read_status, stop_requested

T = TypeVar("T")

logger = logging.getLogger(__name__)

_POLL, _HEARTBEAT = 0.1, 1.0  # seconds


class Session:
    """Owns a run. Work takes a thread per worker, while the main thread reports and listens."""

    task: Task
    move: Move  # of the project, since the run began
    journal: Journal
    metrics: LineWriter

    def __init__(self, run: Run, allocation: Allocation, console: Console, started: float) -> None:
        self.run, self.allocation, self.console = run, allocation, console
        self.stopping = threading.Event()
        self.ends_early = False  # a callback wants the result as it stands
        self.callbacks = Callbacks(console.callbacks, run.path, self._end_early, self._interrupt)
        self._may_break_off = False
        self.real: RealSimulator | None = None  # behind the task, if that is a twin
        self._pool: Pool | None = None
        self._status_line: Callable[[], str] = lambda: "Starting"
        self._periodic: list[Callable[[], None]] = []
        self._ownership = Ownership(run)
        before = read_status(run)
        self._zero = started - before.get("seconds", 0.0)
        self._compiled_before = Compilation(**before.get("compilation", {}))
        self._executor = Executor(allocation.workers)
        self._signalled, self._last_beat, self._last_poll = False, -math.inf, -math.inf

    @property
    def pool(self) -> Pool:
        assert self._pool, "only while it works on a task"
        return self._pool

    @property
    def workers(self) -> int:
        """How many workers there are just now, since a cluster's machines come and go."""
        return self._pool.capacity if self._pool else self.allocation.workers

    @property
    def elapsed(self) -> float:
        """Seconds spent on the run, earlier sessions included."""
        return float(time.monotonic() - self._zero)

    @property
    def compilation(self) -> Compilation:
        now = self._pool.compilation if self._pool else Compilation()
        return self._compiled_before + now

    def begin_stage(self, status_line: Callable[[], str]) -> None:
        """Starts the run's next stage, which `status_line` describes without side effects."""
        self._status_line = status_line

    @contextmanager
    def every_second(self, task: Callable[[], None]) -> Iterator[None]:
        """Calls `task` on the main thread about once a second, while that waits for work."""
        self._periodic.append(task)
        try:
            yield
        finally:
            self._periodic.remove(task)

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        return self._executor.submit(partial(function, *args))

    def wait_for_any(self, work: Collection[Future[Any]]) -> None:
        """Waits for one to end. Raises what it raised, or `Cancelled` on a request to stop."""
        while True:
            done, _ = futures.wait(work, _POLL, futures.FIRST_COMPLETED)
            self._poll()
            for future in done:
                future.result()
            if done or not work:
                return

    def _poll(self) -> None:
        """Reports, and raises `Cancelled` on a request to stop."""
        if self._signalled:
            raise Cancelled
        if self.elapsed - self._last_poll < _POLL / 2:
            return
        if stop_requested(self.run):
            raise Cancelled
        if self.elapsed - self._last_beat >= _HEARTBEAT:
            self._write_status("running")
            for task in self._periodic:
                task()
        self._executor.resize(self.workers)
        self.console.status(self._status_line())
        self._last_poll = self.elapsed

    def gather(self, work: Collection[Future[T]]) -> list[T]:
        while unfinished := [future for future in work if not future.done()]:
            self.wait_for_any(unfinished + [f for f in work if f.done() and f.exception()])
        return [future.result() for future in work]

    def unless_ended_early(self, work: Callable[[], T]) -> T | None:
        """Does the work, or returns None once a callback has ended it and its learners have saved.

        The pool stays open, so that they can still be scored.
        """
        self._may_break_off, result = True, None
        try:
            result = work()
        except Cancelled:
            if not self.ends_early or self._signalled:
                raise
        finally:
            self._may_break_off = False
        if self.ends_early:
            self._executor.shutdown()
            self.stopping.clear()
        return result

    def _end_early(self) -> None:
        self.ends_early = True
        if self._may_break_off:
            self.stopping.set()

    def _interrupt(self) -> None:
        self._signalled = True
        self.stopping.set()

    def halt(self) -> None:
        """Ends all work, and returns once it has saved its state."""
        self.stopping.set()
        if self._pool:
            self._pool.cancel()
        self._executor.shutdown()

    @contextmanager
    def opened(self, task: Task | None, config: Config | None = None) -> Iterator[None]:
        """Opens the run's files, and a pool if all its work is on one `task`."""
        with ExitStack() as stack:
            stack.callback(self._ownership.release)
            # With several tasks, `config` is only the first one's.
            stack.enter_context(self.console.logging_to(self.run, config if task else None))
            stack.enter_context(self._stopping_on_signals())
            stack.enter_context(self._recording_the_end())
            self.move = move_of(self.run)
            self.journal = Journal(self.run, self.move.applied)  # a trial's settings may be paths
            stack.callback(self.journal.close)
            self.metrics = LineWriter(self.run.metrics)
            stack.callback(self.metrics.close)
            self.journal.listeners.append(partial(logger.debug, "%s"))
            self.metrics.listeners.append(partial(logger.debug, "Metrics %s"))
            self.metrics.listeners.append(self.callbacks.evaluation)
            if config and config.track:
                tracking = Tracking(self.run, config.track, self.console.say)
                stack.callback(tracking.close)
                self.metrics.listeners.append(tracking.metrics)
                self.journal.listeners.append(tracking.event)
            if task:
                stack.enter_context(self.working_on(task, self.allocation))
            stack.callback(self.halt)
            yield

    @contextmanager
    def working_on(self, task: Task, allocation: Allocation) -> Iterator[None]:
        """Opens a pool for the task. No earlier work may be under way."""
        self._executor.resize(allocation.workers)
        logger.debug("Backend %s, with %s.", task.backend, counted(allocation.workers, "worker"))
        if allocation.devices:
            devices = counted(allocation.devices, "device")
            self.console.say(f"Up to {allocation.workers:,} learners run in batches on {devices}.")
        self._compiled_before = self.compilation
        self.task, self.allocation, self._pool = task, allocation, open_pool(task, allocation)
        real = real_task(task)
        self.real = RealSimulator(real, allocation.cores_here, self.stopping) if real else None
        try:
            yield
        except BaseException:
            self.halt()
            raise
        finally:
            self.pool.close()
            if self.real:
                self.real.close()

    def reallocate(self, allocation: Allocation) -> None:
        """Shares the cores out anew. No work may be under way."""
        self._compiled_before = self.compilation
        self.pool.close()
        self.allocation, self._pool = allocation, open_pool(self.task, allocation)
        self._executor.resize(allocation.workers)

    @contextmanager
    def _recording_the_end(self) -> Iterator[None]:
        try:
            self._write_status("running")
            yield
        except (Cancelled, KeyboardInterrupt):
            self._write_status("interrupted")
            raise Interrupted(self.run.path) from None
        except Stalled as error:
            with suppress(Stalled):  # the disk may be what is at fault
                self._write_status("interrupted", error=str(error))
            resume = f"Continue with: rltune resume {self.run.path}"
            raise Stalled(f"{error}\n{resume}") from None
        except Exception as error:
            message = one_line(error)
            if not isinstance(error, RunError | InputError):  # which name their place themselves
                message += f" ({line_to_blame(error)})"
            self._write_status("failed", error=message)
            raise
        else:
            self.run.forget_previous_saves()
            self._write_status("done")
        finally:
            self.console.clear()

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        def handle(number: int, _: object) -> None:
            if self._signalled and number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signalled = True

        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        previous = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _write_status(self, state: State, **more: Any) -> None:
        self._last_beat = self.elapsed
        self._ownership.publish(
            state,
            seconds=self.elapsed,
            compilation=asdict(self.compilation),
            progress=self._status_line(),
            **more,
        )
