"""The end of a `tune` for score: the best learners cool down, and one is chosen and scored."""

import math
from dataclasses import replace

from rltune.config.fields import MAX_STEPS
from rltune.errors import RunError
from rltune.results.records import LearnerRecord, objective_value, rank_after
from rltune.results.types import Comparison
from rltune.runner.job import Job
from rltune.runner.limits import TEST_SHARE
from rltune.runner.timeline import StepTimeline
from rltune.search.scouting import Field
from rltune.seeds import derive
from rltune.store.events import Cooling
from rltune.workflows.tune import race, scouts
from rltune.workflows.tune.challengers import Challengers
from rltune.workflows.tune.conclusion import Choice
from rltune.workflows.tune.confirming import Tested
from rltune.workflows.tune.scouts import ANCHOR
from rltune.workflows.tune.setup import is_starved
from rltune.workflows.tune.tune_run import TuneRun

_NO_FURTHER = 1  # a step that a learner is already past
_CHOICE_SHARE = 0.01  # of a time budget, for each agent's episodes in the final choice
_FEWEST_TO_CHOOSE = 4  # episodes
_MOST_TO_CHOOSE = 10  # times the test's episodes, where they are quick
_CURVE_WEIGHT = 8  # the episodes that a curve counts for in that choice
_MOST_PAUSED = 2  # in the final choice, besides the anchor
_SAVE_SECONDS = 0.15  # to store the chosen agent and load it for its test
_MOST_FOR_SAVING = 0.01  # of the budget, since a guess must not leave a short one unused
_REOPENING_SECONDS = 25.0  # of training, from which new processes pay for their start


class Finish:
    """Cools down for `length`, or less if other stages have left less."""

    def __init__(self, tuning: TuneRun, challengers: Challengers, length: float) -> None:
        self._tuning, self._budget, self._session = tuning, tuning.budget, tuning.session
        self._challengers, self._length = challengers, length

    def begins_at(self) -> float:
        """What has been spent by then. It moves as the length of episodes becomes known."""
        return self._training_ends_at() - self._length

    def should_spread(self, field: Field) -> bool:
        """Whether one learner is left, whose simulator is slow enough to fill every core."""
        tuning = self._tuning
        if tuning.cores == 1 or not field.is_rising or len(field.contenders()) > 1 or field.young:
            return False
        left = self._training_ends_at() - self._budget.spent()
        return is_starved(tuning.experiment) and left >= _REOPENING_SECONDS

    def run(self, tested: Tested, early: str | None) -> Choice:
        tuning = self._tuning
        cooling = next(iter(tuning.of_latest_budget().events(Cooling)), None)
        cooling = cooling or self._session.journal.record(self._decide(tested, early))
        if cooling.spread:
            self._session.reallocate(tuning.experiment.allocation(1))
        tuning.show("Cooling down")
        jobs = [self._choosing(name, _NO_FURTHER, cooling) for name in cooling.paused]
        jobs += [self._cooling(name, until, cooling) for name, until in cooling.until.items()]
        records = dict(zip((job.name for job in jobs), tuning.jobs.run(jobs), strict=True))
        notes = [self._failure(name, x) for name, x in records.items() if x.error]
        if notes:  # their best checkpoints still count
            failed = [name for name, x in records.items() if x.error and x.best]
            again = tuning.jobs.run(self._choosing(x, _NO_FURTHER, cooling) for x in failed)
            records |= dict(zip(failed, again, strict=True))
        if not (usable := {name: x for name, x in records.items() if x.best and not x.error}):
            raise RunError(notes[0] if notes else self._failure(ANCHOR, tuning.record(ANCHOR)))
        best = max(usable, key=lambda name: (self._rank(usable[name]), self._claim(name, tested)))
        cooled = None if best in cooling.steady else cooling.since.get(best)
        return replace(self._test(best), notes=tuple(notes), early=early, cooled_from=cooled)

    def _decide(self, tested: Tested, early: str | None) -> Cooling:
        tuning, budget = self._tuning, self._budget
        stage = tuning.stage
        left = (
            0.0 if stage and stage.stage == "score" else self._training_ends_at() - budget.spent()
        )
        field = scouts.field_of(tuning, left)
        if early and field.leader:
            left = min(left, field.leader.cost)
        spread = self.should_spread(field)
        names = self._finishers(field, tested, 1 if spread else tuning.cores, left)
        until, steps = dict.fromkeys(names, MAX_STEPS), 0
        if (affordable := budget.steps_in(left)) is not None and names:
            rollout = tuning.config_of(scouts.trial_of(tuning, names[0])).rollout_steps
            done = tuning.record(names[0]).steps
            steps = max(affordable // rollout, 0 if done else 1) * rollout
            until = {names[0]: min(done + steps, MAX_STEPS)} if steps else {}
        budget.grant(steps)
        return Cooling(
            until=until,
            since={name: tuning.record(name).steps for name in until},
            paused=self._paused_candidates(field, set(until)),
            end=budget.spent() + left if affordable is None else budget.spent(),
            spread=spread,
            episodes=self._choice_episodes(),
            steps=steps,
            steady=scouts.field_of(tuning, left).steady(until),  # with the forks just made
        )

    def _finishers(self, field: Field, tested: Tested, cores: int, left: float) -> list[str]:
        """Those that might win, the tested winner among them, and then forks of the leader."""
        tuning = self._tuning
        if not field.ranked:
            return [scout.name for scout in field.scouts[:1]]
        if left <= 0:
            return []
        ranked = [scout.name for scout in field.contenders()]
        if not field.has_learned:  # their order is then noise
            ranked = list(dict.fromkeys([field.scouts[0].name, *ranked]))
        winners = [x for x in ranked if tuning.entries[x].trial == tested.comparison.trial]
        if tested.comparison.trial == tested.winner.number:
            ranked = list(dict.fromkeys([ranked[0], *winners, *ranked]))
        while len(ranked) < cores and (fork := self._challengers.fork(field, left)):
            ranked.append(scouts.enter(tuning, fork))
        return list(dict.fromkeys([*ranked, *(scout.name for scout in field.ranked)]))[:cores]

    def _paused_candidates(self, field: Field, finishers: set[str]) -> list[str]:
        """The anchor, and the few others whose best validation tops the leader's level."""
        tuning = self._tuning
        level = field.leader.curve.level if field.leader and field.leader.curve else -math.inf
        peaks = {
            name: objective_value(best, tuning.config)
            for name in tuning.entries
            if name not in finishers and (best := tuning.record(name).best)
        }
        hopeful = [name for name in sorted(peaks, key=lambda x: -peaks[x]) if peaks[name] >= level]
        hopeful = [x for x in hopeful if (best := tuning.record(x).best) and not best.shortfall]
        anchor = [ANCHOR] if ANCHOR in peaks else []
        return list(dict.fromkeys([*anchor, *hopeful[:_MOST_PAUSED], *self._safest(finishers)]))

    def _safest(self, finishers: set[str]) -> list[str]:
        """The best that meets the constraints, whatever its curve did afterwards."""
        tuning = self._tuning
        paused = [x for x in tuning.entries if x not in finishers and tuning.record(x).best]
        return [tuning.best_of(paused)] if paused and tuning.config.constraints else []

    def _cooling(self, name: str, until: int, cooling: Cooling) -> Job:
        job, tuning = self._choosing(name, until, cooling), self._tuning
        line = replace(tuning.budget.timeline(job.config, 0, cooling.end), span=race.span(tuning))
        length = min(self._length, cooling.end - self._budget.spent())
        if isinstance(line, StepTimeline):
            line, length = replace(line, end=until), until - cooling.since[name]
        if "decay" in (tuning.settings.choose or ()) and name not in cooling.steady:
            line = replace(line, cool_down=max(length, 0))
        deadline = self._budget.deadline(cooling.end)
        # Its last validation leaves the test its share, and not room for every test episode.
        allowance = replace(job.allowance, test_seconds=TEST_SHARE * tuning.first_budget.amount)
        return replace(job, timeline=line, deadline=lambda: deadline, allowance=allowance)

    def _choosing(self, name: str, until: int, cooling: Cooling) -> Job:
        """A job that ends by playing the episodes of the final choice, if there is time for any."""
        tuning = self._tuning
        seed = derive(tuning.prepared.test_seed, "choice episodes", tuning.extensions)
        job = tuning.job(name, scouts.trial_of(tuning, name), until, elastic=True)
        if not cooling.episodes:
            return job
        return replace(job, test_seed=seed, choice_episodes=cooling.episodes)

    def _rank(self, record: LearnerRecord) -> tuple[float, float]:
        """Its rank in the choice. Where that was cut to a few episodes, its curve counts too."""
        config, curve = self._tuning.config, scouts.curve_of(self._tuning, record)
        assert record.best
        assert curve
        # The best of many validations is partly luck, which the level around it is not.
        expected = (objective_value(record.best, config) + curve.level) / 2
        if not (played := record.test):
            return -record.best.shortfall, expected
        weight = min(_CURVE_WEIGHT, max(config.eval.test_episodes - played.episodes, 0))
        safety, score = rank_after(record.best, played, config)
        return safety, score + (expected - score) * weight / (weight + played.episodes)

    def _claim(self, name: str, tested: Tested) -> tuple[bool, bool]:
        """Breaks a tie for the config that the search stands by, and then for the default."""
        return self._tuning.entries[name].trial == tested.winner.number, name == ANCHOR

    def _test(self, best: str) -> Choice:
        """Scores the choice and the anchor on the same episodes, which have decided nothing."""
        tuning, session = self._tuning, self._session
        tuning.show("Scoring")
        names = list(dict.fromkeys([best, ANCHOR] if tuning.record(ANCHOR).best else [best]))
        seed = derive(tuning.prepared.test_seed, "test episodes", tuning.extensions)
        allowance = self._budget.allowance
        if session.workers < len(names):
            share = 2 / 3 if tuning.config.baseline else 1 / 2
            allowance = replace(allowance, test_seconds=share * (allowance.end - session.elapsed))
        tests = [
            tuning.job(name, scouts.trial_of(tuning, name), _NO_FURTHER, test_seed=seed)
            for name in names
        ]
        tests[0] = replace(tests[0], reported=True)
        how = {"elastic": True, "real": True, "keeps_state": False, "allowance": allowance}
        own, *others = tuning.jobs.run(replace(job, **how) for job in tests)  # type: ignore[arg-type]
        if own.test is None:
            raise RunError(self._failure(best, own))
        anchor = own.test if best == ANCHOR else next((x.test for x in others), None)
        return Choice(scouts.trial_of(tuning, best), best, own.test, Comparison(), anchor=anchor)

    def _failure(self, name: str, record: LearnerRecord) -> str:
        return f"Trial {self._tuning.entries[name].trial} failed: {record.error}"

    def _training_ends_at(self) -> float:
        tuning = self._tuning
        name = max(list(tuning.entries), key=tuning.episode_seconds)
        choosing = 2 * self._choice_episodes() * tuning.episode_seconds(name)
        saving = min(_SAVE_SECONDS, _MOST_FOR_SAVING * tuning.total)
        seconds = tuning.closing_seconds(name) + choosing + saving
        return self._budget.usable - self._budget.cost(steps=0, seconds=seconds)

    def _choice_episodes(self) -> int:
        """As many as fit, or none if that is too few to tell agents apart."""
        tuning, settings = self._tuning, self._tuning.config.eval
        episode = max(map(tuning.episode_seconds, list(tuning.entries)))
        if not (cost := self._budget.cost(steps=0, seconds=episode)):
            return settings.test_episodes
        times = _MOST_TO_CHOOSE if tuning.experiment.task.backend == "python" else 1
        episodes = min(int(_CHOICE_SHARE * tuning.total / cost), times * settings.test_episodes)
        return episodes if episodes >= min(_FEWEST_TO_CHOOSE, settings.test_episodes) else 0
