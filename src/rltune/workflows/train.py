"""Trains one config: on one or more seeds, or as a population."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from rltune import names
from rltune.config.experiment import Config
from rltune.errors import RunError
from rltune.phrases import counted, number, quantity
from rltune.reporting.text.judging import breaks
from rltune.results.next_step import after_training
from rltune.results.records import GAMED_REWARD, LearnerRecord
from rltune.results.types import SeedResult, TrainResult, save_result
from rltune.runner.callbacks import ENDED_EARLY
from rltune.runner.console import Pace
from rltune.runner.experiment import Experiment, evaluation_interval
from rltune.runner.feasibility import require_room
from rltune.runner.init_from import store_agent
from rltune.runner.job import Job
from rltune.runner.jobs import Jobs
from rltune.runner.judging import validation_episodes
from rltune.runner.outcome import reward_warnings, shared_fields
from rltune.runner.session import Session
from rltune.runner.turns import Turns
from rltune.search.study import Fitness
from rltune.seeds import derive
from rltune.store.runs import Run
from rltune.trees import Arrays
from rltune.workflows import reconciling, train_budget
from rltune.workflows.base import Invocation, Workflow
from rltune.workflows.population import cycles, evolve, generation
from rltune.workflows.supervised import setup
from rltune.workflows.supervised.hook import Supervisor


def resolve(experiment: Experiment, runs: Path | None) -> Experiment:
    experiment = train_budget.resolved(experiment)
    if (given := experiment.config).constraints and not given.train.seconds:
        episodes = validation_episodes(given, experiment.task, given.train.steps)
        experiment = experiment.updated({"eval.episodes": episodes})
    if experiment.config.population:
        return evolve.resolved(experiment)
    config, task = experiment.config, experiment.task
    forks = 2 if config.supervisor and config.supervisor.try_before_applying else 0
    require_room(
        config, task, (1 + forks) * experiment.allocation(config.train.seeds).here, "--workers"
    )
    # By the episodes as given: validations steer the penalties, and must not become rare.
    every = config.eval.every if config.train.seconds else evaluation_interval(given, task)
    return setup.resolved(experiment.updated({"eval.every": every}), runs)


def train(invocation: Invocation) -> TrainResult:
    run, experiment, console = invocation.run, invocation.experiment, invocation.console
    config = experiment.config
    if config.population:
        return evolve.evolve(run, experiment, console, invocation.started)
    supervisor = setup.supervisor_of(run, config.supervisor) if config.supervisor else None
    session = Session(run, experiment.allocation(config.train.seeds), console, invocation.started)
    console.say(
        f"Training {counted(config.train.seeds, 'seed')} for {train_budget.length(config)}."
    )
    with session.opened(experiment.task, config):
        return _Seeds(experiment, session).train(supervisor)


def _warm_start(run: Run, config: Config, agent: Arrays) -> None:
    if config.population:
        generation.save(run, cycles.founders(config, agent))
    else:
        store_agent(run, agent)


WORKFLOW = Workflow(train, resolve, _warm_start, reconcile=reconciling.keep_agents)


class _Seeds:
    """Trains one learner for each seed, and keeps the best of them published."""

    def __init__(self, experiment: Experiment, session: Session) -> None:
        self._experiment, self._session, self._jobs = experiment, session, Jobs(session)
        self._config = config = experiment.config
        self._names = [names.of_seed(index) for index in range(config.train.seeds)]
        self._published: LearnerRecord | None = None
        self._watching_reward = not experiment.trains_on_its_score
        self._pace = Pace(config.train.steps * config.train.seeds)
        self._turns = Turns(time, session, config) if (time := config.train.seconds) else None

    def train(self, supervisor: Supervisor | None) -> TrainResult:
        config, session = self._config, self._session
        session.begin_stage(self._status_line)
        try:
            with session.every_second(self._publish_and_warn):
                outcomes = session.unless_ended_early(partial(self._outcomes, supervisor))
                outcomes = outcomes or self._as_they_stand(supervisor)
        finally:
            session.halt()
            self._publish_and_warn()
        best = self._best()
        failures = [f"{name}: {x.error}" for name, x in outcomes.items() if x.error]
        if (test := outcomes[best].test) is None:
            raise RunError(f"{failures[0]}. The last good state is in {session.run.path}.")
        supervised, notes = None, list[str]()
        if supervisor:
            supervised, notes = setup.conclude(session, config, outcomes)
        notes += failures + reward_warnings(self._experiment, self._jobs.record(best))
        notes += [ENDED_EARLY] if session.ends_early else []
        steps, reached = self._jobs.steps, outcomes[best].reached
        notes += train_budget.notes(config, session.elapsed, outcomes[best].steps, reached=reached)
        cut_at = self._turns.budget.allowance.episode_steps if self._turns else None
        result = TrainResult(
            **shared_fields(
                self._experiment,
                session,
                steps,
                test,
                notes,
                best,
                reached=reached,
                cut_at=cut_at,
                validation=outcomes[best].best,
            ),
            seeds=tuple(map(_seed_result, outcomes.values())),
            supervisor=supervised,
        )
        step = after_training(result, config, self._experiment.task, outcomes[best].steps)
        save_result(session.run, result := replace(result, next_step=step))
        return result

    def _outcomes(self, supervisor: Supervisor | None) -> dict[str, LearnerRecord]:
        """Trains every seed and returns the records by learner. A failure is announced at once."""
        # A learner that has had its turn and its test gets no second one on `resume`.
        ended = {
            name: x for name in self._names if self._turns and (x := self._jobs.record(name)).test
        }
        jobs = (job for job in self._jobs_for(supervisor) if job.name not in ended)
        for job, outcome in self._jobs.stream(jobs):
            ended[job.name] = outcome
            if outcome.error and len(ended) < len(self._names):
                self._session.console.say(f"{job.name} failed: {outcome.error}")
        return {name: ended[name] for name in self._names}

    def _as_they_stand(self, supervisor: Supervisor | None) -> dict[str, LearnerRecord]:
        """Scores the learners that have begun, and trains none on."""
        self._jobs.settle()
        saved = {name: self._jobs.saved_record(name) for name in self._names}
        due = [name for name, x in saved.items() if (x.steps or x.best) and not (x.test or x.error)]
        self._jobs.run(replace(x, until=1) for x in self._jobs_for(supervisor) if x.name in due)
        return {name: self._jobs.record(name) for name in self._names}

    def _jobs_for(self, supervisor: Supervisor | None) -> Iterator[Job]:
        config, hooks = self._config, supervisor.hooks(self._session) if supervisor else {}
        for index, name in enumerate(self._names):
            seed = derive(config.seed, "learner", index)
            test_seed = derive(seed, "real episodes" if self._session.real else "test episodes")
            steps = config.train.steps
            job = Job(name, config, seed, steps, test_seed, reported=True, hooks=hooks, real=True)
            record = partial(self._jobs.record, name)
            yield self._turns.timed(job, index, record) if self._turns else job

    def _best(self) -> str:
        def rank(name: str) -> tuple[bool, bool, Fitness | tuple[()], int]:
            saved = self._jobs.saved_record(name)
            return not saved.error, saved.reached, saved.fitness(self._config) or (), saved.steps

        return max(self._names, key=rank)

    def _publish_and_warn(self) -> None:
        """Publishes the best save so far, and warns once of a reward that is gamed."""
        best = self._best()
        if (saved := self._jobs.saved_record(best)) != self._published:
            steps = self._turns.horizon(saved) if self._turns else None
            self._jobs.publish(best, self._config.without_budget(steps))
            self._published = saved
        learners = [self._jobs.record(name) for name in self._names]
        if self._watching_reward and any(learner.games_its_reward for learner in learners):
            self._watching_reward = False
            self._session.console.say(f"Warning: {GAMED_REWARD}")

    def _status_line(self) -> str:
        config, now = self._config, self._session.elapsed
        learners = [self._jobs.record(name) for name in self._names]
        done, total = sum(p.steps for p in learners), config.train.steps * len(learners)
        line = (
            f"{quantity(done)} steps"
            if self._turns
            else f"{quantity(done)} of {quantity(total)} steps"
        )
        if bests := [p.best for p in learners if p.best]:
            best = max(bests, key=lambda each: (-each.shortfall, config.score.sign * each.mean))
            line += f", best score {number(best.mean)}{breaks(vars(best))}"
        if self._turns:
            return f"{line}, {self._turns.budget.describe_left(done)}"
        return line + self._pace(done, now)


def _seed_result(outcome: LearnerRecord) -> SeedResult:
    score, info = (outcome.test.mean, outcome.test.info) if outcome.test else (None, {})
    seconds = outcome.work if outcome.reached else None
    feasible = outcome.test.feasible if outcome.test else None
    return SeedResult(score, outcome.steps, outcome.error, seconds, info, feasible)
