"""The search stage: asks for trials, runs them, and tells their results."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import asdict, replace

from rltune.errors import InputError, RunError
from rltune.phrases import counted, number
from rltune.results.records import LearnerRecord
from rltune.runner.feasibility import require_feasible
from rltune.runner.job import Job
from rltune.runner.jobs import finished
from rltune.search.study import Request
from rltune.store.events import Ask, IterationEnded, Tell
from rltune.workflows.tune.iterations import describe_iteration
from rltune.workflows.tune.objective import Objective
from rltune.workflows.tune.tune_run import TuneRun

_HOPELESS = 8  # failures before any success, after which the settings are not to blame


class SearchLoop:
    """Starts requests while the budget has room, and journals each ask and each result."""

    def __init__(
        self, tuning: TuneRun, objective: Objective, beside: Callable[[], int] = lambda: 0
    ) -> None:
        """`beside` counts the workers that train something else just now."""
        self._tuning, self._objective, self._sampler = tuning, objective, tuning.sampler()
        self._beside = beside
        self._study, self._budget, self._session = tuning.study, tuning.budget, tuning.session
        self._running: dict[Request, list[Future[LearnerRecord]]] = {}
        self._seconds_before: dict[Request, float] = {}  # of scouts, and of trials that go on
        self._busy: set[Future[LearnerRecord]] = set()
        self._done: deque[Future[LearnerRecord]] = deque()  # of those, as they finish
        self._on_disk = set(self._study.trials.values())
        self._failures, self._closed, self._limit = 0, False, math.inf
        self._reported = len(self._session.journal.events(IterationEnded))

    @property
    def is_used_up(self) -> bool:
        """After `run`: whether it ended for lack of anything to try."""
        return not self._closed

    def run(self, limit: Callable[[], float]) -> None:
        """Searches until what `limit` returns has been spent."""
        self._session.begin_stage(self._describe)
        while True:
            self._limit = limit()
            while self._has_room() and (request := self._next_request()):
                self._start(request)
            if not self._running:
                return
            self._tell_or_wait()

    def _deadline(self) -> float:
        return self._budget.deadline(self._limit)

    def _has_room(self) -> bool:
        if self._session.elapsed >= self._deadline():
            self._closed = True
        unfinished_jobs = len(self._busy) - len(self._done) + self._beside()
        return not self._closed and self._budget.has_room(len(self._running), unfinished_jobs)

    def _next_request(self) -> Request | None:
        """A request that an earlier session left unfinished, or else a new one."""
        for request in self._study.pending.values():
            if request not in self._running:
                return request
        known = len(self._study.proposals)
        new = self._sampler.ask()
        self._session.journal.record(
            Ask(
                request=new.number if new else None,
                trial=new.trial.number if new else None,
                until=self._study.rungs[new.rung] if new else None,
                settings=new.trial.values if new else None,
                proposals=[(point, by.number) for point, by in self._study.proposals[known:]],
                repeats=new.trial.repeats if new else None,
            )
        )
        return new

    def _start(self, request: Request) -> None:
        if not self._budget.admit(self._objective.steps(request), self._limit):
            self._closed = True
            return
        self._on_disk.add(request.trial)
        try:
            jobs = [replace(job, deadline=self._deadline) for job in self._objective.jobs(request)]
            require_feasible(jobs[0].config, self._tuning.experiment.task)
        except InputError as error:
            self._running[request] = [finished(LearnerRecord(error=str(error)))]
            return
        self._seconds_before[request] = _seconds(self._tuning.record(job.name) for job in jobs)
        self._running[request] = [self._submit(job) for job in jobs]
        for future in self._running[request]:
            self._busy.add(future)
            future.add_done_callback(self._done.append)

    def _submit(self, job: Job) -> Future[LearnerRecord]:
        if self._objective.has_trained(job):
            return finished(replace(self._tuning.record(job.name), cut_short=False))
        return self._tuning.jobs.submit(job)

    def _tell_or_wait(self) -> None:
        while self._done:
            self._busy.discard(future := self._done.popleft())
            future.result()  # raises what concerns the whole run
        awaited: list[Future[LearnerRecord]] = []
        for request in self._budget.next_in_line(self._running):
            if all(future.done() for future in self._running[request]):
                self._tell(request, [future.result() for future in self._running.pop(request)])
                return
            awaited += self._busy.intersection(self._running[request])
        self._session.wait_for_any(awaited)

    def _tell(self, request: Request, records: list[LearnerRecord]) -> None:
        if any(record.cut_short for record in records):
            self._closed = True  # it stays pending, for a longer budget to finish
            return
        steps = self._objective.steps(request)
        fitness, mean, std = self._objective.outcome(request, records) or (None, None, None)
        self._budget.charge(steps)
        seconds = max(_seconds(records) - self._seconds_before.pop(request, 0), 0)
        evidence = self._objective.evidence(request, records, seconds, self._limit)
        error = next((record.error for record in records if record.error), None)
        self._session.journal.record(
            Tell(
                request=request.number,
                trial=request.trial.number,
                steps=steps,
                until=self._study.rungs[request.rung],
                fitness=fitness,
                mean=mean,
                std=std,
                error=error,
                spent=self._budget.spent(),
                evidence=asdict(evidence),
            )
        )
        self._sampler.tell(request.number, fitness, evidence)
        self._report_iterations()
        self._prune()
        if error:
            self._failures += 1
            self._session.console.say(f"Trial {request.trial.number} failed: {error}")
            if self._failures >= _HOPELESS and not self._study.leaders(1):
                raise RunError(f"The first {_HOPELESS} trials all failed. The last: {error}")

    def _report_iterations(self) -> None:
        for iteration in self._sampler.method.iterations[self._reported :]:
            self._session.journal.record(IterationEnded(**asdict(iteration)))
            self._session.console.say(*describe_iteration(iteration))
            self._reported += 1

    def _prune(self) -> None:
        tuning = self._tuning
        needed = {self._study.default, *tuning.kept_leaders(), *self._sampler.may_go_on()}
        needed.update(tuning.trial(entry.trial) for entry in tuning.entries.values())
        for trial in self._on_disk - needed:
            self._session.run.forget(tuning.learners(trial))
        self._on_disk &= needed

    def _describe(self) -> str:
        line, leader = (
            f"Searching: {counted(len(self._study.trials), 'trial')}",
            next(iter(self._study.leaders(1)), None),
        )
        if (
            leader
            and leader.fitness
            and (best := self._objective.value(leader.fitness)) is not None
        ):
            line += f", best so far {number(best)}{self._objective.unit} (trial {leader.number})"
        return f"{line}, {self._budget.describe_left(self._tuning.jobs.steps)}"


def _seconds(records: Iterable[LearnerRecord]) -> float:
    return sum(record.seconds + record.compile_seconds for record in records)
