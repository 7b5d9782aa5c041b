"""The stages of a `tune` for score: train first, and search with what the agent cannot use."""

import math
from dataclasses import replace

from rltune.phrases import number, quantity
from rltune.reporting.text.judging import breaks
from rltune.results.types import Comparison
from rltune.runner.experiment import threshold_of
from rltune.search import confirmation
from rltune.search.plan import Plan
from rltune.search.scouting import Field, Scout
from rltune.store.events import Entered, StageBegan
from rltune.workflows.tune import scouts
from rltune.workflows.tune.challengers import Challengers
from rltune.workflows.tune.conclusion import Choice
from rltune.workflows.tune.confirming import THE_VERDICT, Confirming, Tested
from rltune.workflows.tune.finish import Finish
from rltune.workflows.tune.planning import Planner
from rltune.workflows.tune.race import Pick, Race
from rltune.workflows.tune.score_objective import ScoreObjective
from rltune.workflows.tune.scouts import Challenger
from rltune.workflows.tune.search_loop import SearchLoop
from rltune.workflows.tune.tune_run import TuneRun

# Shares of the budget.
_FINISH, _FINISH_WHEN_SETTLED, _FINISH_OF_A_REWARD_SEARCH = 0.35, 0.2, 0.15
_COOL_DOWN = 0.25
_TEST = 0.25  # unless the user asked for the search
_SEARCH_BESIDE_A_RISING_AGENT = 0.25  # where it has to take turns with that
_SCOUTING_IF_ASKED_TO_SEARCH, _SCOUTING_WHILE_UNSOLVED = 0.25, 0.3
_SEARCH_OF_ITS_ROOM = 0.7  # about; the rest is the test's
_MOST_KEPT_FOR_A_TEST = 0.6  # of that room, or a short search would get no trial
_EARLY = 0.9  # an end after this would save too little
_MOST_TO_FINISH = 4  # times a settled leader's steps, under a step budget

_AT_CEILING = "the task is solved beyond doubt: unrelated learners get one score in every episode"
_USED_UP = "the space is used up, and the best learner has levelled off"


class ScoreStages:
    """Scout, search, test, finish and cool down. A stage is skipped where it cannot pay."""

    def __init__(self, tuning: TuneRun) -> None:
        self._tuning, self._budget = tuning, tuning.budget
        self.objective, self._planner = ScoreObjective(tuning), Planner(tuning)
        self._challengers = Challengers(tuning)
        space = tuning.settings.space or ()
        self._searches_reward = any(key.startswith("reward.") for key in space)
        cool_down = min(_COOL_DOWN, _FINISH_OF_A_REWARD_SEARCH if self._searches_reward else 1)
        self._finish = Finish(tuning, self._challengers, cool_down * tuning.total)
        self._race = Race(tuning, self._finish.begins_at)

    def run(self) -> Choice:
        tuning = self._tuning
        if not tuning.entries:
            scouts.enter(tuning, Challenger({}, "the config as given", role="anchor"))
        stage = tuning.stage or tuning.enter_stage("scout")
        if stage.stage == "scout":
            stage = self._scout()
        if stage.stage == "search":
            stage = self._search(stage)
        if stage.stage == "test":
            self._level_the_anchor()
        tested = Tested(tuning.study.default, Comparison())
        # From a later stage, this only reads the test's runs.
        if any(x.stage == "test" for x in tuning.of_latest_budget().events(StageBegan)):
            tested = self._confirming().run(self._test_ends_at() if stage.stage == "test" else 0)
        if stage.stage == "test":
            stage = self._enter_finalists(tested, stage)
        if stage.stage == "finish":
            stage = self._train_on(stage)
        self._race.stop()
        choice = self._finish.run(tested, stage.early)
        notes = (*tested.notes, *self._caveats(tested), *choice.notes)
        return replace(choice, comparison=tested.comparison, notes=notes)

    def _caveats(self, tested: Tested) -> list[str]:
        """A default that is flat at the floor has no level, and may only be late to take off."""
        record = self._tuning.record(scouts.ANCHOR)
        curve = scouts.curve_of(self._tuning, record)
        is_whole = record.steps >= self._tuning.experiment.config.train.steps
        if not tested.comparison.interval or is_whole or not curve or curve.has_learned:
            return []
        return [
            f"{THE_VERDICT} is about a default that had learned nothing in "
            f"{quantity(record.steps)} steps. It may still learn in more."
        ]

    def _scout(self) -> StageBegan:
        tuning = self._tuning
        tuning.session.begin_stage(self._describe_scouts)
        self._race.run(self._for_scouting, self._has_scouted)
        field = self._race.field()
        if self._is_at_ceiling(field):
            return tuning.enter_stage("score", early=_AT_CEILING)
        if not self._should_search(field) or not (plan := self._plan(field)):
            return tuning.enter_stage("finish")
        beside = self._beside_the_search(field, plan)
        self._race.keep_only(beside, self._while_rising)
        if not tuning.plan:
            tuning.set_plan(self._planner.with_scouts(plan))
        return tuning.enter_stage("search", end=self._search_ends_at(field))

    def _search(self, stage: StageBegan) -> StageBegan:
        tuning = self._tuning
        end = stage.end or self._search_ends_at(self._race.field())
        confirming = self._confirming()
        loop = SearchLoop(tuning, self.objective, beside=lambda: len(self._race.busy))
        most = _MOST_KEPT_FOR_A_TEST * (end - stage.spent)

        def limit() -> float:
            """Asked before every trial, so it must not read the journal."""
            room = most + max(self._finish.begins_at() - end, 0)
            return end - min(confirming.reserve(room), most)

        loop.run(limit)
        return tuning.enter_stage("test", early=_USED_UP if loop.is_used_up else None)

    def _train_on(self, stage: StageBegan) -> StageBegan:
        """After a search that used up its space, only until the leader has settled."""
        tuning = self._tuning

        def is_done(field: Field) -> bool:
            if not (stage.early and field.leader and field.has_settled) or field.young:
                return False
            return self._budget.spent() + field.leader.cost < _EARLY * self._budget.amount

        tuning.show("Training the best on")
        self._race.run(self._for_finishing, lambda x: is_done(x) or self._finish.should_spread(x))
        if is_done(self._race.field()):
            return tuning.enter_stage("cool down", early=stage.early)
        return replace(stage, early=None)

    def _confirming(self) -> Confirming:
        share = confirmation.SHARE if self._tuning.settings.eager else _TEST
        return Confirming(self._tuning, self.objective, share, len(self._race.busy))

    def _test_ends_at(self) -> float:
        """What the search left for it is the test's, even if the cool-down is shorter for that."""
        stages = self._tuning.of_latest_budget().events(StageBegan)
        return max(self._finish.begins_at(), *(stage.end or 0 for stage in stages))

    def _level_the_anchor(self) -> None:
        """A search may have paused it too early to know a length at which a test is fair."""
        tuning, confirming = self._tuning, self._confirming()
        beside = [scout for scout in self._race.field().scouts if scout.name in self._race.busy]

        def is_over(field: Field) -> bool:
            assert tuning.plan
            record, pace = tuning.record(scouts.ANCHOR), tuning.plan.seconds_per_step
            trained = max(int(record.seconds / pace) if pace else record.steps, *tuning.plan.rungs)
            return not confirming.waits_for_the_default(trained, self._test_ends_at())

        def anchor_first(field: Field, busy: set[str]) -> Pick | None:
            anchor = _first_idle([x for x in field.entered if x.name == scouts.ANCHOR], busy)
            return Pick(anchor) if anchor else self._while_rising(field, busy)

        self._race.run(anchor_first, is_over)
        self._race.keep_only(beside, self._while_rising)

    def _enter_finalists(self, tested: Tested, stage: StageBegan) -> StageBegan:
        """The winner joins the scouts, with time to catch up. So do others while cores are free."""
        tuning = self._tuning
        self._budget.grant(-tested.unused_steps)
        left = self._finish.begins_at() - self._budget.spent()
        # Some of the finalists may have entered before a stop, which must change nothing.
        entries = tuning.of_latest_budget().events(Entered)
        entered = {entry.learner for entry in entries if entry.role == "finalist"}
        leader = next((x for x in self._race.field().ranked if x.name not in entered), None)
        failed = tested.comparison.trial if tested.comparison.trial != tested.winner.number else 0
        others = [x for x in tuning.finalists() if x.number != failed]
        level = leader.curve.level if leader and leader.curve else -math.inf
        ahead = [x for x in others[:2] if x.fitness and x.fitness.score > level]
        for trial in [*list(dict.fromkeys([tested.winner, *others]))[: tuning.cores], *ahead]:
            own = tuning.cost(trial.learner(0))
            judged_from = min(leader.cost if leader else own, own + max(left, 0) / 2)
            scouts.enter_from_search(tuning, trial, judged_from)
        return tuning.enter_stage("finish", early=stage.early)

    def _for_scouting(self, field: Field, busy: set[str]) -> Pick | None:
        left = self._finish.begins_at() - self._budget.spent()
        worthy = field.worth_a_core(self._tuning.cores)
        who = (
            _first_idle(field.young, busy)
            or self._challengers.opening(left)
            or _first_idle(worthy[:1], busy)
            or self._challengers.in_kind(field, left)
            or _first_idle(worthy, busy)
            or self._challengers.next(field, left)
        )
        return Pick(who) if who else self._second_chance(field, busy)

    def _has_scouted(self, field: Field) -> bool:
        """Whether the cores have a better use: the search, or the leader alone."""
        tuning, left = self._tuning, self._finish.begins_at() - self._budget.spent()
        if self._is_at_ceiling(field) or self._finish.should_spread(field):
            return True
        anchor_is_young = any(scout.name == scouts.ANCHOR for scout in field.young)
        if anchor_is_young or self._challengers.opening(left):
            return False
        overdue = field.is_rising or self._spent_share() >= _SCOUTING_IF_ASKED_TO_SEARCH
        asked = tuning.settings.eager and overdue and not field.young
        spare = len(field.worth_a_core(tuning.cores)) < tuning.cores
        spare = spare and not self._challengers.next(field, left) and self._should_search(field)
        return bool((asked or spare) and self._plan(field))

    def _for_finishing(self, field: Field, busy: set[str]) -> Pick | None:
        if worthy := _first_idle(field.worth_a_core(self._tuning.cores), busy):
            return Pick(worthy)
        if not field.has_learned:
            return self._second_chance(field, busy)
        left = self._finish.begins_at() - self._budget.spent()
        if busy and not field.has_settled and (fork := self._challengers.fork(field, left)):
            return Pick(fork)
        return Pick(best) if (best := _first_idle(field.ranked, busy)) else None

    def _while_rising(self, field: Field, busy: set[str]) -> Pick | None:
        worthy = _first_idle(field.worth_a_core(self._tuning.cores), busy)
        return Pick(worthy) if worthy else None

    def _second_chance(self, field: Field, busy: set[str]) -> Pick | None:
        """The least tried scout doubles its length, unless the core is only waiting for others."""
        if not (scout := _first_idle(field.least_tried(), busy)):
            return None
        return Pick(scout, 0.0 if field.young else scout.cost)

    def _should_search(self, field: Field) -> bool:
        """Short trials only mislead while the task is far from learned."""
        if self._tuning.settings.eager or not field.leader:
            return True
        if not field.has_learned:
            return False
        threshold, curve = self._threshold(), field.leader.curve
        if threshold is not None and curve and curve.level >= threshold:
            return True
        scarce = self._budget.amount < self._tuning.experiment.config.train.steps
        if threshold is not None and scarce and scouts.successor(self._tuning):
            return False  # the steps are too few for plain training, let alone for trials
        # A young scout may yet change what is worth varying.
        waited = threshold is None or self._spent_share() >= _SCOUTING_WHILE_UNSOLVED
        return waited and not field.young

    def _plan(self, field: Field) -> Plan | None:
        """The search's plan, if one fits. An extension keeps the plan that there is."""
        tuning = self._tuning
        cores = tuning.cores - len(field.worth_a_core(tuning.cores)[: tuning.cores // 2])
        room = _SEARCH_OF_ITS_ROOM * cores * (self._search_ends_at(field) - self._budget.spent())
        if room <= 0:
            return None
        return tuning.plan or self._planner.plan(field, room)

    def _beside_the_search(self, field: Field, plan: Plan) -> list[Scout]:
        """Whoever is still rising keeps a core, unless the search may want to train it itself."""
        tuning = self._tuning

        def is_free(scout: Scout) -> bool:
            record, length = tuning.record(scout.name), plan.rungs[-1]
            done = record.seconds / plan.seconds_per_step if plan.seconds_per_step else record.steps
            trial = scouts.trial_of(tuning, scout.name)
            return done > length or not self._planner.is_within(trial, tuning.trial(plan.base))

        return list(filter(is_free, field.worth_a_core(tuning.cores)))[: tuning.cores // 2]

    def _search_ends_at(self, field: Field) -> float:
        """Where the search and its test leave the rest to the finish."""
        tuning, total = self._tuning, self._tuning.total
        if self._searches_reward:
            return self._budget.usable - _FINISH_OF_A_REWARD_SEARCH * total
        if field.is_rising and tuning.cores == 1:
            end = self._budget.spent() + _SEARCH_BESIDE_A_RISING_AGENT * total
            return min(end, self._budget.usable - _FINISH * total)
        finish = _FINISH * total
        if field.leader and field.has_settled and field.has_learned:
            steps = _MOST_TO_FINISH * max(field.leader.cost, tuning.config.train.steps)
            finish = min(
                _FINISH_WHEN_SETTLED * total, self._budget.cost(steps=steps, seconds=math.inf)
            )
        return self._budget.usable - finish

    def _is_at_ceiling(self, field: Field) -> bool:
        threshold, tuning = self._threshold(), self._tuning
        asked = tuning.settings.eager or tuning.extensions or tuning.config.constraints
        return threshold is not None and not asked and field.is_at_ceiling(threshold)

    def _threshold(self) -> float | None:
        config = self._tuning.experiment.config
        threshold = threshold_of(config, self._tuning.experiment.task)
        return None if threshold is None else config.score.sign * threshold

    def _spent_share(self) -> float:
        return (self._budget.spent() - self._tuning.start) / self._tuning.total

    def _describe_scouts(self) -> str:
        tuning, line = self._tuning, "Training"
        busy = sorted(tuning.entries[name].trial for name in self._race.busy)
        if busy:
            line += f" trial{'s' if busy[1:] else ''} {', '.join(map(str, busy[:8]))}"
        best = tuning.best_of(list(tuning.entries))
        if evaluation := tuning.record(best).best:
            line += f", best so far {number(evaluation.mean)} (trial {tuning.entries[best].trial})"
            line += breaks(vars(evaluation))
        return f"{line}, {self._budget.describe_left(tuning.jobs.steps)}"


def _first_idle(ordered: list[Scout], busy: set[str]) -> Scout | None:
    return next((scout for scout in ordered if scout.name not in busy), None)
