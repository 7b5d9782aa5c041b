"""The objective of the shortest time to the threshold."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean, median

from rltune.analysis.times import Time, expected_seconds, median_seconds, speedup
from rltune.config.search import BudgetSpec
from rltune.errors import InputError
from rltune.results.records import LearnerRecord, objective_value
from rltune.results.types import Comparison
from rltune.runner.experiment import Experiment, threshold_of
from rltune.runner.job import Job
from rltune.runner.jobs import Jobs
from rltune.search import confirmation
from rltune.search.methods.guided import BRIEF_SLACK
from rltune.search.plan import Plan
from rltune.search.study import Evidence, Fitness, Request, Trial
from rltune.seeds import derive
from rltune.workflows.tune.objective import Objective, Outcome, Pairs

_CEILING_SHARE = 0.1  # of the budget: the most that one trial may take, over all its seeds
_TRIALS_IN_FULL, _MIN_SEEDS, _MAX_SEEDS = 80, 4, 16
_EXPECTED_GAIN = 2  # of the usual incumbent over the baseline
_PATIENCE = 5  # times the leader's time, before which no run on a fresh seed is stopped
_EVALUATION_PER_TRAINING_STEP = {"compiled": 4, "python": 1}
_OVERHEAD = 1.15  # of saving and messages, on a run's own time
_START_SECONDS = 0.03  # to create a learner and to drop it
_FRESH_RUNS = 44  # of a confirmation, for the time that each may have
_NO_SCORE = -1e30


def resolve(experiment: Experiment) -> Experiment:
    """Spells out the settings that must be the same for every trial."""
    config, task = experiment.config, experiment.task
    if BudgetSpec.parse(config.search.budget).unit != "seconds":
        raise InputError(
            f"--budget: {config.search.budget} steps cannot bound a search for time. "
            "Write a time such as 5m."
        )
    if (threshold := threshold_of(config, task)) is None:
        raise InputError(
            f"train.stop_at: missing, and {config.env.id} has no threshold that holds here. "
            "--goal time needs the score to reach."
        )
    played = config.eval.episodes * task.episode_length
    every = config.eval.every or math.ceil(played / _EVALUATION_PER_TRAINING_STEP[task.backend])
    return experiment.updated({"train.stop_at": threshold, "eval.every": every})


class TimeObjective(Objective):
    """The least mean seconds, where an unsolved seed ranks last. Its rungs are numbers of seeds."""

    unit = "s"

    def plan(self) -> Plan:
        """The baseline's first two seeds run, and decide how many a trial gets."""
        tuning, default = self._tuning, self._tuning.study.default
        whole = tuning.first_budget.amount * tuning.session.allocation.workers
        ceiling, seeds = _CEILING_SHARE * whole, self._config.search.seeds
        if not seeds:
            tuning.show("Timing the baseline")
            baseline = [self._job(default, index) for index in range(2)]
            runs = tuning.jobs.run(_limited(baseline, tuning.jobs, ceiling))
            per_trial = _EXPECTED_GAIN * whole / _TRIALS_IN_FULL
            affordable = per_trial / expected_seconds(_times(runs), ceiling)
            seeds = int(min(max(affordable, _MIN_SEEDS), _MAX_SEEDS))
        return Plan(_rungs(seeds), seeds, _TRIALS_IN_FULL, ceiling=ceiling)

    def jobs(self, request: Request) -> list[Job]:
        """Jobs that stop once, together, they have taken longer than the incumbent's would."""
        seeds = self._plan.rungs[request.rung]
        slack = 1 if seeds == self._plan.seeds else BRIEF_SLACK
        limit = seeds * min(slack * self._seconds_to_beat(), self._longest)
        jobs = [self._job(request.trial, index) for index in range(seeds)]
        return _limited(jobs, self._tuning.jobs, limit)

    def test_length(self) -> int:
        return self._config.train.steps

    def fresh_job(self, name: str, trial: Trial, seed: int, length: int) -> Job:
        job = self._tuning.job(name, trial, length, seed=seed, test_seed=derive(seed, "episodes"))
        return _limited([job], self._tuning.jobs, self._fresh_limit)[0]

    def steps(self, request: Request) -> int:
        return 0  # the budget is a time

    def outcome(self, request: Request, records: Sequence[LearnerRecord]) -> Outcome | None:
        if not (fitness := self.fresh_fitness(records)):
            return None
        if not (best := [record.best for record in records if record.best]):
            return Outcome(fitness, None, None)
        return Outcome(fitness, fmean(x.mean for x in best), fmean(x.std for x in best))

    def fresh_fitness(self, records: Sequence[LearnerRecord]) -> Fitness | None:
        if any(record.error for record in records):
            return None
        scores = [objective_value(record.best, self._config) for record in records if record.best]
        seconds = expected_seconds(_times(records), self._plan.ceiling)
        return Fitness(-seconds, fmean(scores or [_NO_SCORE]))

    def value(self, fitness: Fitness) -> float | None:
        return -fitness.score if -fitness.score <= self._plan.ceiling else None

    def run_cost(self, trial: Trial, length: int) -> float:
        seconds = min(-trial.fitness.score if trial.fitness else math.inf, self._fresh_limit)
        test = self._config.eval.test_episodes * self._tuning.episode_seconds(trial.learner(0))
        return _OVERHEAD * (seconds + test) + _START_SECONDS

    def evidence(
        self, request: Request, records: Sequence[LearnerRecord], seconds: float, end: float
    ) -> Evidence:
        ran = [record for record in records if record.steps] or records
        costs = super().evidence(request, records, seconds, end)
        seconds, steps = fmean(run.work for run in ran), fmean(run.steps for run in ran)
        simulating = steps * self._tuning.experiment.task.step_seconds / max(seconds, 1e-9)
        findings = Counter(name for run in ran for name in run.findings)
        return replace(
            costs,
            rerun_cost=self._share(sum(run.seconds for run in ran)),
            seeds=len(records),
            solved=sum(record.reached for record in records),
            seconds=seconds,
            steps=steps,
            progress=steps / self._config.train.steps,
            learning_share=max(0.0, 1 - simulating),
            findings=tuple(name for name, count in findings.items() if 2 * count >= len(ran)),
        )

    def compare(self, pairs: Pairs, length: int, look: int) -> Comparison:
        limit, (ours, theirs) = self._fresh_limit, map(_times, zip(*pairs, strict=True))
        ratio, interval, verdict, judged = speedup(ours, theirs, limit, look)
        tuned, default = (tuple(time.seconds for time in side) for side in (ours, theirs))
        solved = sum(time.solved for time in ours), sum(time.solved for time in theirs)
        return Comparison(
            len(pairs),
            median_seconds(ours) or median(tuned),
            median_seconds(theirs) or median(default),
            interval,
            verdict,
            tuned,
            default,
            ratio,
            solved,
            confidence=judged.confidence,
            missed_collapse=judged.missed_collapse,
            seeds_needed=judged.seeds_needed,
        )

    def is_behind(self, comparison: Comparison) -> bool:
        slower = comparison.interval is not None and comparison.interval[1] < 1
        return slower or comparison.verdict == "worse"

    def _job(self, trial: Trial, index: int) -> Job:
        return self._tuning.job(trial.learner(index), trial, self._config.train.steps)

    @property
    def _longest(self) -> float:
        return self._plan.ceiling / self._plan.seeds

    @property
    def _fresh_limit(self) -> float:
        """The seconds for a fresh seed: all that can be spared, as the leader's are partly luck."""
        if (leading := self._seconds_to_beat()) > self._plan.ceiling:
            return self._longest
        budget = self._tuning.budget
        runs = math.ceil(_FRESH_RUNS / budget.workers)
        return max(_PATIENCE * leading, confirmation.SHARE * budget.amount / runs / _OVERHEAD)

    def _seconds_to_beat(self) -> float:
        for leader in self._tuning.study.leaders(1):
            if leader.fitness and leader.rung == len(self._plan.rungs) - 1:
                return -leader.fitness.score
        return math.inf


def _rungs(seeds: int) -> tuple[int, ...]:
    brief = max(2, seeds // 3)
    return (brief, seeds) if brief < seeds else (seeds,)


def _limited(group: list[Job], jobs: Jobs, seconds: float) -> list[Job]:
    """The same jobs, which all give up once they have worked for so long together."""

    def too_slow() -> bool:
        return sum(jobs.record(job.name).work for job in group) >= seconds

    return [replace(job, gives_up=too_slow) for job in group]


def _times(records: Iterable[LearnerRecord]) -> list[Time]:
    return [Time(max(record.work, 1e-6), record.reached) for record in records]
