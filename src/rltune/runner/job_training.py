"""One job's learner as the trainer steps it: training, validation, hooks and its checkpoint."""

import math
import time
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from rltune.analysis.diagnostics import diagnose
from rltune.engine.messages import (
    Advance,
    Configure,
    ExportPolicy,
    LearnerSpec,
    Message,
    Reply,
    Report,
    Restore,
    Snapshot,
    Timed,
)
from rltune.engine.pools.pool import Handle
from rltune.errors import LearnerFailed
from rltune.policy.file import save_policy
from rltune.results.diagnostics import random_play, setup_of
from rltune.results.records import (
    Evaluation,
    LearnerRecord,
    error_between,
    leads,
    metrics_row,
    objective_value,
    rank,
    rank_after,
)
from rltune.runner.curriculum import Curriculum, as_saved
from rltune.runner.evaluation import LearnerEvaluator
from rltune.runner.imitation import start_from_clone
from rltune.runner.job import Hook, Job
from rltune.runner.session import Session
from rltune.runner.trainer import Trainable, Trainer
from rltune.seeds import derive
from rltune.store import checkpoints
from rltune.store.events import RandomScored
from rltune.store.files import read_arrays

WARM_START = "initial"  # the checkpoint whose agent new learners begin with, if a run has one

_SLICE = 0.25  # seconds of training between looks at the clock
_MESSAGES_A_SECOND = 100  # over all workers, beyond which slices get longer


class JobTraining(Trainable[LearnerRecord]):
    """Carries out a `Job`. Other threads may read its `record`, and the one that it `saved`."""

    _handle: Handle

    def __init__(self, session: Session, job: Job) -> None:
        self.record = self.saved = LearnerRecord()
        self._session, self.job, self.name, self._config = session, job, job.name, job.config
        self._clock, self._rollout_seconds = time.monotonic(), 0.0
        self._slice = max(_SLICE, session.workers / _MESSAGES_A_SECOND)
        self._in_twin = job.real and session.real is not None
        self._created: list[Handle] = []
        self._hooks: dict[str, Hook] = {}
        self._rows: list[dict[str, Any]] = []
        self._has_trained = False

    def run(self) -> LearnerRecord:
        """A failure of the learner is in the result. Anything raised concerns the whole run."""
        if self._out_of_time() and not self.job.elastic:
            return LearnerRecord(cut_short=True)
        try:
            return Trainer(self._session, self._config, self).run()
        except LearnerFailed as error:
            return replace(self.record, error=str(error))

    def restore(self, attempt: int) -> None:
        session, job = self._session, self.job
        file, initial = session.run.checkpoint(job.name), session.run.checkpoint(WARM_START)
        arrays, header = checkpoints.load(file, "checkpoint", session.console.say) or ({}, {})
        self._curriculum = Curriculum(job.config, header.get("earned", {}))
        spec = LearnerSpec(as_saved(job.config, session.move.applied(header)), job.seed, attempt)
        self._handle = session.pool.create(spec)
        self._created, self.record = [self._handle], LearnerRecord()
        if header:
            self._call(Restore(arrays))
            self.record = self.saved = LearnerRecord.from_dict(header["progress"])
            self.saved_steps = self.saved.steps
        elif initial.exists():
            self._call(Restore(read_arrays(initial, "checkpoint")[0]))
        elif job.config.train.imitate:
            start_from_clone(session, self._handle, job.allowance.end)
        self._starts_from_agent = initial.exists() or bool(job.config.train.imitate)
        self._hooks = {
            key: make(job.name, self._handle, header.get(key)) for key, make in job.hooks.items()
        }
        if self._hooks:
            self._reconfigure()
        started = time.monotonic()
        if not self.finished:
            self._call(Advance(0))  # compiles, which is kept off the learner's own clock
        self._clock = time.monotonic()
        self._update(compile_seconds=self._clock - started)

    @property
    def finished(self) -> bool:
        record = self.record
        if self._awaits_real_simulator:
            return False
        stopped = record.is_over or record.gave_up or record.cut_short
        if (timeline := self.job.timeline) and timeline.is_over(record):
            stopped = stopped or 0 < record.steps == record.evaluated_at
        return stopped or record.evaluated_at >= self.job.until

    def step(self, *, smallest: bool) -> None:
        record = self.record
        try:
            if self._starts_from_agent and not record.steps and not record.best:
                self._score_the_starting_agent()
            elif self._awaits_real_simulator:
                holds = self._evaluator(best=True).holds_in_real(self._seed_for("real threshold"))
                self._update(reached=holds, reached_in_real=holds)
            elif record.steps and self.job.gives_up():
                self._update(gave_up=True)
            else:
                self._train(0 if smallest else self._slice)
        except LearnerFailed:
            self.save()  # a learner only ever holds its last good state
            raise

    def save(self) -> None:
        run = self._session.run
        if self._has_trained:
            self._update(steps=self._call(Advance(0))[0])
        record = replace(self.record, cut_short=False, gave_up=False)
        save_policy(run.learner_policy(self.name), self._call(ExportPolicy()), self._config)
        header = {key: hook.state() for key, hook in self._hooks.items()}
        header["progress"] = asdict(record)
        header |= self._curriculum.state(self._handle.spec.config)
        checkpoints.save(run.checkpoint(self.name), "checkpoint", self._call(Snapshot()), header)
        self.saved, self.saved_steps = record, record.steps

    def conclude(self) -> LearnerRecord:
        job, config = self.job, self._config
        random, solved = random_play(self._session.journal), self.record.reached
        found = diagnose(self._rows, setup_of(config.to_dict()), random, solved=solved)
        self._update(findings=tuple(finding.name for finding in found))
        if job.test_seed is not None and job.choice_episodes:
            return self._choose_best_or_last(job.test_seed)
        if job.keeps_state:
            self.save()
        if job.test_seed is not None and (job.elastic or not self.record.cut_short):
            # The test counts neither as the learner's work nor among its seconds.
            evaluator = LearnerEvaluator(self._session, job, self._handle, best=True)
            test = evaluator.test(job.test_seed, final=job.final, reported=job.reported)
            self.record = replace(self.record, test=test)
        return self.record

    def release(self) -> None:
        self._session.pool.drop(self._created)
        self._created = []

    @property
    def _awaits_real_simulator(self) -> bool:
        """Whether an earlier job stopped it at the threshold on the twin's word alone."""
        return self._in_twin and self.record.reached and not self.record.reached_in_real

    @property
    def _starter_is_best(self) -> bool:
        """Then only a clear lead displaces it."""
        return self._starts_from_agent and not self.record.best_at

    def _choose_best_or_last(self, seed: int) -> LearnerRecord:
        """The best of many validations is partly luck, so the last agent gets a fair match."""
        job, record = self.job, self.record

        def play(*, best: bool) -> Evaluation:
            evaluator = LearnerEvaluator(self._session, job, self._handle, best=best)
            return evaluator.play_for_choice(job.choice_episodes, seed)

        played = play(best=True)
        if record.best and record.latest and record.best_at < record.evaluated_at == record.steps:
            last, config = play(best=False), self._config
            safety, value = rank_after(record.best, played, config)
            if self._starter_is_best:
                value += error_between(last, played)
            if rank_after(record.latest, last, config) >= (safety, value):
                self._call(Report(keep_as_best=True))
                self.record, played = (
                    replace(record, best=record.latest, best_at=record.steps),
                    last,
                )
        self._clock = time.monotonic()
        self.save()
        return replace(self.record, test=played)

    def _next_validation(self) -> tuple[int, float]:
        """The step at which one is due, and the seconds until it is where the clock decides."""
        job, record, settings = self.job, self.record, self._config.eval
        due: float = job.until
        seconds = math.inf
        if settings.every:
            due = (record.evaluated_at // settings.every + 1) * settings.every
        elif job.timeline:
            due, seconds = job.timeline.next_stop(record)
            ends_at = self._session.elapsed + seconds + record.validation_seconds
            if job.elastic and ends_at > job.deadline():
                # It would be the last, and leave unused the time that is kept for that one.
                due, seconds = job.until, math.inf
        due = max(due, settings.after)
        if job.timeline and job.timeline.is_over(record):
            due = 0
        return int(min(job.until, max(due, record.evaluated_at + 1))), seconds

    def _train(self, seconds: float) -> None:
        """Serves whichever is due first: a hook, an evaluation, the deadline or more training."""
        job, steps, evaluated_at = self.job, self.record.steps, self.record.evaluated_at
        if self._curriculum.next_step <= steps:
            self._reconfigure()
            self._call(Advance(0))
        self._has_trained = True
        due, seconds_to_due = self._next_validation()
        for hook in self._hooks.values():
            if done := hook.intervene(steps, self._horizon()):
                steps = self._call(Advance(0))[0] if done.seconds else steps
                self._update(steps=steps, halted=done.halts, work=self.record.work + done.seconds)
                return
        if steps >= due:
            self._evaluate()
        elif steps and self._out_of_time():
            if job.elastic and steps > evaluated_at:
                self._evaluate()
            # A validation that was quicker than expected moves the deadline.
            self._update(cut_short=self._out_of_time())
        else:
            if job.timeline:
                self._call(job.timeline.schedule(self.record, self._session.elapsed))
            left = max(0.0, job.deadline() - self._session.elapsed)
            advance = Advance(
                min(due, self._curriculum.next_step), min(seconds, seconds_to_due, left)
            )
            (reached, took), work = self._call(Timed(advance))
            self._rollout_seconds = took / max(1, (reached - steps) / self._config.rollout_steps)
            self._update(steps=reached, work=self.record.work + work)

    def _horizon(self) -> int:
        """The steps that the learner's schedules span just now."""
        if not self.job.timeline:
            return self._config.train.steps
        return int(self.job.timeline.schedule(self.record, self._session.elapsed).horizon)

    def _reconfigure(self) -> None:
        config = self._curriculum.config_at(self.record.steps)
        for hook in self._hooks.values():
            config = hook.configure(config)
        self._call(Configure(config))

    def _score_the_starting_agent(self) -> None:
        """Makes it the first checkpoint, so that further training cannot return a worse one."""
        evaluator = self._evaluator(best=False)
        now = evaluator.summary(evaluator.validate())
        self._call(Report(keep_as_best=True))
        self._update(best=now)
        self._log(now, {"clone": True} if self._config.train.imitate else {})

    def _evaluate(self) -> None:
        config, before, started = self._config, self.record, time.monotonic()
        evaluator = self._evaluator(best=False)
        played = evaluator.validate()
        now = evaluator.summary(played)
        episode_seconds = (time.monotonic() - started) / now.episodes
        improved, reached = self._judge(now)
        metrics = self._call(Report(keep_as_best=improved))
        shaped = metrics.get("shaped_return")
        best = {"best": now, "best_at": before.steps, "shaped_at_best": shaped} if improved else {}
        self._update(
            drifted=before.drift_after(now, shaped, config.score.sign),
            evaluated_at=before.steps,
            area=before.area + objective_value(now, config) * (before.steps - before.evaluated_at),
            episode_seconds=episode_seconds,
            reached=reached,
            reached_in_real=reached and self._in_twin,
            **best,
        )
        if self.job.timeline:
            curve = self.record.curve_with(objective_value(now, config), now, shaped)
            self._update(latest=now, curve=curve)
        self._rows.append(row := self._log(now, metrics | self._try_for_a_change()))
        for hook in self._hooks.values():
            hook.after_evaluation(row, played, is_best=improved)
        if not before.evaluated_at and not self._session.journal.has(RandomScored):
            self._play_at_random()

    def _try_for_a_change(self) -> dict[str, Any]:
        """Plays for the next of `train.changes` that waits for a score. Returns its metrics."""
        curriculum, steps = self._curriculum, self.record.steps
        if not curriculum.awaited(steps):
            return {}
        episodes, seed = self._config.eval.episodes, self._seed_for("change")
        played = self._evaluator(best=False).play_anew(episodes, seed, as_trained=True)
        curriculum.note_score(played.mean, steps)
        return {"training_score": played.mean, "changes_earned": len(curriculum.earned)}

    def _log(self, now: Evaluation, metrics: dict[str, Any]) -> dict[str, Any]:
        """Appends a validation to the run's metrics. The row that it returns has no clocks."""
        record = self.record
        row = metrics_row(self.name, record.steps, record.seconds, now, metrics)
        clocks = {"work": round(record.work, 4), "elapsed": round(self._session.elapsed, 2)}
        self._session.metrics.append(row | clocks | {"reached": record.reached})
        return row

    def _judge(self, now: Evaluation) -> tuple[bool, bool]:
        """Whether the current agent becomes the best, and whether the threshold is reached."""
        config, best = self._config, self.record.best
        improved = best is None or rank(now, config) >= rank(best, config)
        if improved and best and self._starter_is_best:
            improved = self._wins_a_rematch(now, best)
        # A starting agent that still leads has not had its turn at the threshold.
        starter_leads = not improved and not self.record.evaluated_at
        if best and starter_leads and self._reaches_threshold(best, best=True):
            return False, True
        reached = self._reaches_threshold(now, best=False)
        return improved or reached, reached

    def _wins_a_rematch(self, now: Evaluation, start: Evaluation) -> bool:
        """A lead over the starting agent that may be luck has to hold on more episodes."""
        if leads(now, start, self._config, errors=2):
            return True
        episodes, seed = self._config.eval.test_episodes, self._seed_for("rematch")
        now, start = (self._evaluator(best=x).play_anew(episodes, seed) for x in (False, True))
        return leads(now, start, self._config, errors=1)

    def _reaches_threshold(self, validation: Evaluation, *, best: bool) -> bool:
        """A lucky evaluation must not end training, so more episodes have to clear it too."""
        threshold, sign = self._config.train.stop_at, self._config.score.sign
        if threshold is None or sign * (validation.mean - threshold) < 0:
            return False
        evaluator = self._evaluator(best=best)
        played = evaluator.play(self._seed_for("threshold"))
        return evaluator.confirms_threshold(played, self._seed_for("real threshold"))

    def _play_at_random(self) -> None:
        """Records random play's score, once a run and off the learner's clock."""
        if self._out_of_time():
            return
        evaluator = LearnerEvaluator(self._session, self.job, self._handle, best=False)
        with suppress(LearnerFailed):
            self._session.journal.record(RandomScored(evaluator.play_at_random()))
        self._clock = time.monotonic()

    def _evaluator(self, *, best: bool) -> LearnerEvaluator:
        """An evaluator whose seconds count as the learner's work."""

        def add(seconds: float) -> None:
            self._update(work=self.record.work + seconds)

        return LearnerEvaluator(self._session, self.job, self._handle, best=best, on_work=add)

    def _seed_for(self, purpose: str) -> int:
        return derive(self.job.seed, purpose, self.record.steps)

    def _out_of_time(self) -> bool:
        """Whether one more rollout would end further from the deadline than stopping now."""
        return self._session.elapsed + self._rollout_seconds / 2 >= self.job.deadline()

    def _update(self, **changes: Any) -> None:
        """Changes the record, and adds the time since the last change to its seconds."""
        before, self._clock = self._clock, time.monotonic()
        seconds = self.record.seconds + self._clock - before
        self.record = replace(self.record, seconds=seconds, **changes)

    def _call(self, message: Message[Reply]) -> Reply:
        return self._session.pool.call(self._handle, message)
