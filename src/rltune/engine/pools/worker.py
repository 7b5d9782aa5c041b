"""Keeps learners resident and applies messages to them, in this process or in a child."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rltune.engine import messages, runtime
from rltune.engine.batching import Batcher
from rltune.engine.clock import work_clock
from rltune.engine.learner import Learner
from rltune.engine.messages import Compilation, LearnerSpec, Message
from rltune.engine.programs import PROGRAMS
from rltune.engine.resources.allocation import Allocation
from rltune.envs.python.opening import open_vec_env
from rltune.envs.python.vec_env import VecEnv
from rltune.envs.task import Task
from rltune.errors import Cancelled, InputError, LearnerFailed, RunError, one_line
from rltune.own_code import line_to_blame


class Worker:
    def __init__(self, task: Task, allocation: Allocation) -> None:
        compiled = task.backend == "compiled"
        threads = allocation.workers if compiled and not allocation.isolated else 1
        runtime.configure(allocation.devices or threads)
        self._clock = work_clock(
            alone=threads == 1 and not allocation.devices, computes_only=compiled
        )
        self._task, self._spare_core = task, allocation.spare_core
        self._learners: dict[int, Learner] = {}
        self._compiled_before = PROGRAMS.totals
        self._vec_env: VecEnv | None = None
        self._batcher: Batcher | None = None
        if allocation.devices:
            width = math.ceil(allocation.workers / allocation.devices)
            self._batcher = Batcher(allocation.devices, width, self._learners.__len__)
        if task.backend == "python":
            cores, processes = allocation.cores_each, allocation.helpers or 1
            self._vec_env = open_vec_env(task, allocation.instances, cores, processes)

    def create(self, number: int, spec: LearnerSpec) -> None:
        with _failing_alone():
            self._learners[number] = Learner(
                spec, self._task, self._vec_env, self._batcher, self._spare_core
            )

    def apply(self, number: int, message: Message[Any]) -> Any:
        with _failing_alone():
            return reply_to(message, self._learners[number], self._clock)

    def drop(self, number: int) -> None:
        if learner := self._learners.pop(number, None):
            learner.release()

    def serve(self, method: str, *args: object) -> tuple[object, Compilation]:
        """Makes one of the calls above, and adds the compilation totals to its reply."""
        return getattr(self, method)(*args), self.compilation()

    def compilation(self) -> Compilation:
        return PROGRAMS.totals - self._compiled_before

    def close(self) -> None:
        if self._vec_env:
            self._vec_env.close()
        if self._batcher:
            self._batcher.close()


def reply_to(message: Message[Any], learner: Learner, clock: Callable[[], float]) -> Any:
    match message:
        case messages.Advance(until, seconds):
            return learner.advance(until, seconds)
        case messages.Evaluate():
            return learner.evaluate(**vars(message))
        case messages.Report(keep_as_best):
            if keep_as_best:
                learner.keep_as_best()
            return learner.report()
        case messages.Segment(advance, evaluate):
            steps, _ = learner.advance(advance.until, advance.seconds)
            if steps < advance.until:
                return steps, None
            return steps, (learner.evaluate(**vars(evaluate)), learner.report())
        case messages.Timed(inner):
            started = clock()
            return reply_to(inner, learner, clock), clock() - started
        case messages.Reschedule(horizon, cool_down):
            return learner.reschedule(horizon, cool_down)
        case messages.Skip(steps):
            return learner.skip(steps)
        case messages.Configure(config, agent, revision):
            return learner.configure(config, agent, revision)
        case messages.Imitate(demonstrations, seed, seconds):
            return learner.imitate(demonstrations, seed, seconds)
        case messages.Snapshot(parts):
            return learner.snapshot(parts)
        case messages.Restore(arrays):
            return learner.restore(arrays)
        case messages.ExportPolicy(best):
            return learner.policy(best)
    raise TypeError(f"a learner takes no {type(message).__name__}")


@contextmanager
def _failing_alone() -> Iterator[None]:
    """Confines an unexpected exception, from a plug-in for instance, to its learner."""
    try:
        yield
    except (RunError, InputError, Cancelled):
        raise
    except Exception as error:
        raise LearnerFailed(f"{one_line(error)} ({line_to_blame(error)})") from error
