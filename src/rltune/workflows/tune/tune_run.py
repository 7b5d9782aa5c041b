"""What the stages of a `tune` share: its budget, its trials, and their learners."""

import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from rltune.config.experiment import Config
from rltune.config.search import METHODS, BudgetSpec
from rltune.reporting.text.plans import describe_search
from rltune.results.diagnostics import random_play
from rltune.results.records import LearnerRecord, standing
from rltune.runner import limits
from rltune.runner.budget import Budget
from rltune.runner.experiment import TRAINING_PER_EVALUATION_STEP, Experiment
from rltune.runner.job import Job
from rltune.runner.jobs import Jobs
from rltune.runner.session import Session
from rltune.search.method import Iteration
from rltune.search.model.prior import Source
from rltune.search.plan import Plan
from rltune.search.sampler import Sampler, resume_sampler
from rltune.search.study import Study, Trial
from rltune.seeds import derive
from rltune.store.events import BudgetExtended, Entered, Planned, Prepared, StageBegan
from rltune.store.journal import EventLog
from rltune.workflows.tune import complements, priors
from rltune.workflows.tune.candidates import build_space
from rltune.workflows.tune.history import read_iterations, read_plan, read_study

_LEADERS = 32  # whose configs are remembered, besides those under way
_PUBLISHING_COST = 0.01  # the share of the time that it may take


class TuneRun:
    """A `tune` under way. Each extension of its budget goes through the stages again."""

    def __init__(self, experiment: Experiment, session: Session, budget: Budget) -> None:
        self.experiment, self.session, self.jobs = experiment, session, Jobs(session)
        self.budget, journal = budget, session.journal
        self.prepared = journal.events(Prepared)[0]
        self.config = experiment.config.updated(self.prepared.overrides)
        self.settings = self.config.search
        self.first_budget = BudgetSpec.parse(self.settings.budget)
        extensions = journal.events(BudgetExtended)
        self.extensions, self.start = len(extensions), extensions[-1].spent if extensions else 0
        self.entries = {entry.learner: entry for entry in journal.events(Entered)}
        self.plan = read_plan(journal)
        self.study: Study = read_study(journal, self.plan.rungs if self.plan else (1,))
        self.config_of = lru_cache(2 * (self.settings.window or 1) + _LEADERS)(self._config_of)
        self._sampler: Sampler | None = None
        self._published: tuple[str, int] | None = None
        self._next_publication = 0.0

    @property
    def total(self) -> float:
        """The budget, or what its latest extension added."""
        return self.budget.amount - self.start

    @property
    def cores(self) -> int:
        """The learners that train at once. Steps are spent by one at a time, on any machine."""
        return min(self.budget.workers, self.session.workers)

    @property
    def stage(self) -> StageBegan | None:
        """The stage that the latest budget has come to."""
        return next(reversed(self.of_latest_budget().events(StageBegan)), None)

    @property
    def training_per_played_step(self) -> int:
        return TRAINING_PER_EVALUATION_STEP[self.experiment.task.backend]

    def of_latest_budget(self) -> EventLog:
        return self.session.journal.after_last(BudgetExtended)

    def enter_stage(
        self, name: str, end: float | None = None, early: str | None = None
    ) -> StageBegan:
        return self.session.journal.record(StageBegan(name, self.budget.spent(), end, early))

    def set_plan(self, plan: Plan) -> None:
        if self.settings.is_modelled:
            config = self.config_of(self.trial(plan.base))
            plan = replace(plan, earlier=priors.earlier_runs(config, self.session.run.path.parent))
        self.session.journal.record(Planned(asdict(plan)))
        self.plan, self.study.rungs = plan, plan.rungs
        self.session.console.say(
            describe_search(asdict(plan), self.settings.method, self.settings.goal)
        )

    def sampler(self) -> Sampler:
        """The search's method, at work on the study."""
        assert self.plan, "only once a search is planned"
        if not self._sampler:
            base = self.trial(self.plan.base)
            config, given = self.config_of(base), [self.trial(x).values for x in self.plan.scouts]
            given = given or [base.values]
            space = build_space(config)
            initial = (space.over(base.values, values) for values in config.search.initial)
            given += [values for values in initial if values not in given]
            start = config.seed, base.values, given, self._sources(), self.plan.trials
            self._sampler = resume_sampler(self.settings, space, self.study, *start)
            self.study = self._sampler.study
        return self._sampler

    def may_go_on(self) -> set[Trial]:
        """The trials whose saved state the search may come to need."""
        return self.sampler().may_go_on() if self.study.requests else set()

    def iterations(self) -> tuple[Iteration, ...]:
        """As they were printed. A method that resumed with another prior would tell them anew."""
        stored = read_iterations(self.session.journal)
        own = self.sampler().method.iterations if self.study.requests else []
        return (*stored, *own[len(stored) :])

    def show(self, activity: str) -> None:
        left = self.budget.describe_left
        self.session.begin_stage(lambda: f"{activity}, {left(self.jobs.steps)}")

    def trial(self, number: int) -> Trial:
        return self.study.trials.get(number, self.study.default)

    def learners(self, trial: Trial) -> list[str]:
        return [trial.learner(index) for index in range(self.plan.seeds if self.plan else 1)]

    def job(self, name: str, trial: Trial, until: int, **more: Any) -> Job:
        """A job for one of a trial's own learners, whose seeds are the same in every trial.

        Scouts have the seed of `train`, so that the anchor is the run that a user would have had.
        """
        is_scout = name in self.entries and self.entries[name].role != "finalist"
        purpose = "learner" if is_scout and self.settings.goal == "score" else "search"
        seed = derive(self.config.seed, purpose, int(name.rpartition("-")[2]))
        if trial.repeats:
            seed = derive(seed, "repeat", trial.number)
        job = Job(name, self.config_of(trial), seed, until, allowance=self.budget.allowance)
        return replace(job, **more)

    def record(self, name: str) -> LearnerRecord:
        """A learner's latest record, also if it is a fork that has not begun."""
        record = self.jobs.record(name)
        return record if record.steps or record.error else self.jobs.saved_record(name)

    def cost(self, name: str) -> float:
        record = self.record(name)
        return self.budget.cost(steps=record.steps, seconds=record.seconds)

    def best_of(self, names: Iterable[str]) -> str:
        """The best learner on the validation episodes. One that reached the threshold leads."""
        records = {name: self.record(name) for name in names}
        reached = [name for name, record in records.items() if record.reached]
        return max(reached or records, key=lambda name: records[name].fitness(self.config) or ())

    def kept_leaders(self) -> list[Trial]:
        """The trials that keep their state, because a later stage may train them on."""
        finalists = (self.settings.finalists or 0) + 1
        contenders = METHODS.implementation(self.settings.method).contenders
        leaders = self.study.leaders(max(contenders, finalists, self.session.allocation.workers))
        highest = self.study.highest
        if self.settings.goal == "score" and highest and highest.trial.fitness == highest.fitness:
            leaders.append(highest.trial)
        return list(dict.fromkeys(leaders))

    def finalists(self) -> list[Trial]:
        """The kept leaders, in the order that the method believes in.

        The search may have ended before it promoted its best short trial, so that one is second.
        """
        if not (kept := self.kept_leaders()):
            return []
        first, *others = self.sampler().method.rank(kept)
        highest = self.study.highest.trial if self.study.highest else first
        is_short = self.settings.goal == "score" and highest.rung < first.rung
        return [first, *sorted(others, key=lambda trial: not (is_short and trial is highest))]

    @property
    def floor(self) -> float | None:
        """What random actions score."""
        played = random_play(self.session.journal)
        return played.mean if played else None

    def episode_seconds(self, name: str) -> float:
        cut_at = self.budget.allowance.episode_steps
        return limits.episode_seconds(self.session.task, self.record(name), cut_at)

    def closing_seconds(self, name: str) -> float:
        return limits.closing_seconds(
            self.session, self.config, self.first_budget, self.record(name)
        )

    def publish_best(self, *, now: bool = False) -> None:
        """Makes the best agent that has been saved the run's, as often as that costs little."""
        if not now and time.monotonic() < self._next_publication:
            return
        owners = {name: self.trial(entry.trial) for name, entry in list(self.entries.items())}
        for trial in [*self.study.leaders(1), self.study.default]:
            owners |= dict.fromkeys(self.learners(trial), trial)

        def rank(name: str) -> tuple[bool, bool, float, int]:
            saved = self.jobs.saved_record(name)
            score = standing(saved.best, self.config) if saved.best else 0.0
            return saved.reached, saved.best is not None, score, min(saved.steps, 1)

        name = max(owners, key=rank)
        saved, started = self.jobs.saved_record(name), time.monotonic()
        if saved.steps and (name, saved.best_at) != self._published:
            self.jobs.publish(name, self.config_of(owners[name]))
            self._published = name, saved.best_at
            self._next_publication = started + (time.monotonic() - started) / _PUBLISHING_COST

    def _sources(self) -> list[Source]:
        assert self.plan
        if not self.settings.is_modelled:
            return []
        config, runs = self.config_of(self.trial(self.plan.base)), self.session.run.path.parent
        timed = bool(self.plan.seconds_per_step) or self.settings.goal == "time"
        say = self.session.console.say
        return priors.sources_for(config, runs, self.plan.earlier, say, timed=timed)

    def _config_of(self, trial: Trial) -> Config:
        config = complements.with_values(self.config, trial.values)
        if not self.prepared.grows_replay:
            return config
        return limits.with_room_for(config, self.experiment.task, self.first_budget)
