"""What to try on a core that no scout deserves."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from rltune.errors import InputError
from rltune.runner.feasibility import require_feasible, require_room
from rltune.search.scouting import Field
from rltune.search.space import Values
from rltune.seeds import derive
from rltune.workflows.tune import complements, scouts
from rltune.workflows.tune.candidates import build_space
from rltune.workflows.tune.scouts import ANCHOR, Challenger
from rltune.workflows.tune.tune_run import TuneRun

_COMPILE_SECONDS = 4.0  # of a new program, until one has been timed
_FEW_CORES = 4  # all of which the complements can fill
_SCOUTS_AMONG_TRIALS = 4  # one in so many of `search.max_trials`
_UPDATES_TO_JUDGE = 8
_MOST_REPEATS = 20  # of random points, before the space counts as used up


class Challengers:
    """Proposes new scouts. It only reads the run, so asking changes nothing."""

    def __init__(self, tuning: TuneRun) -> None:
        self._tuning, self._task, self._config = tuning, tuning.experiment.task, tuning.config
        self._other = complements.other_algorithm(self._config, self._task, tuning.first_budget)
        self._space = build_space(self._config)
        self._infeasible: list[Values] = []

    def opening(self, left: float) -> Challenger | None:
        """One of the complements that train whatever the anchor's curve says."""
        return self._first_new(self._opening(), left)

    def next(self, field: Field, left: float) -> Challenger | None:
        """`left` is what remains for scouting."""
        return self._first_new(self._candidates(field), left)

    def in_kind(self, field: Field, left: float) -> Challenger | None:
        """A config that differs in kind, once the scouts have stalled."""
        return self._first_new(self._in_kind(field), left) if field.has_stalled else None

    def fork(self, field: Field, left: float) -> Challenger | None:
        """A variation of the leader that goes on from where it is."""
        return self._first_new(self._variations(field), left) if field.has_learned else None

    def _opening(self) -> Iterator[Challenger]:
        tuning = self._tuning
        if self._other:
            yield Challenger(self._other.values, self._other.reason, role="rival")
        frugal = complements.frugal(self._config, tuning.first_budget)
        if frugal and tuning.jobs.saved_record(ANCHOR).best and not tuning.record(ANCHOR).error:
            yield Challenger(frugal.values, frugal.reason, ANCHOR, "successor")

    def _candidates(self, field: Field) -> Iterator[Challenger]:
        tuning = self._tuning
        opening = tuning.cost(ANCHOR) < tuning.entries[ANCHOR].judged_from
        opening = opening and not tuning.record(ANCHOR).error
        if not (opening or field.is_rising):
            yield from self._in_kind(field)
        if opening:
            yield from (Challenger(x, "search.initial") for x in self._config.search.initial)
        spare = tuning.cores > 1 and not tuning.session.allocation.spare_core
        stuck = not (opening or field.has_learned)
        if not tuning.settings.eager and (stuck or (spare and not field.has_settled)):
            yield from self._variations(field)
        if tuning.cores > 2:
            yield from self._in_kind(field)
        if opening and (tuning.settings.eager or tuning.cores > _FEW_CORES):
            yield from self._random_points()

    def _in_kind(self, field: Field) -> Iterator[Challenger]:
        """Each kind of change, for the testbed's config or else for the anchor's."""
        order: tuple[str, ...] = ("horizon", "algorithm", "noise", "memory")
        if field.leader and field.leader.curve and not field.has_learned:
            # Where rewards do come and nothing is learned, information is likelier to be missing.
            rewarded = field.leader.curve.floor.spread > 0
            order = ("memory", "noise", "horizon") if rewarded else ("noise", "memory", "horizon")
        tuning, bases = self._tuning, [self._tuning.study.default]
        if field.testbed and field.has_learned:
            bases.insert(0, scouts.trial_of(tuning, field.heir_of(field.testbed.family)))
        elif self._other:
            bases += [x for x in tuning.study.scouts if x.values == self._other.values]
        tried = {entry.reason for entry in tuning.entries.values()}
        episode, found = self._longest_episodes(field), list[Challenger]()
        for choice in order:
            if choice == "algorithm":
                found += self._undiscounted(field)
                continue
            found += [
                Challenger(base.values | self._affordable(change.values), change.reason)
                for base in bases
                for change in complements.in_kind(tuning.config_of(base), episode, order=(choice,))
            ]
        yield from (each for each in found if each.reason not in tried)
        if not field.has_learned:
            yield from found

    def _undiscounted(self, field: Field) -> list[Challenger]:
        linear = complements.undiscounted(self._config, self._task, self._longest_episodes(field))
        return [Challenger(linear.values, linear.reason)] if linear else []

    def _longest_episodes(self, field: Field) -> float:
        played = (self._tuning.record(scout.name).latest for scout in field.scouts)
        return max((x.mean_length for x in played if x), default=self._task.episode_length)

    def _variations(self, field: Field) -> Iterator[Challenger]:
        tuning, leader = self._tuning, field.leader
        if leader and field.has_learned and tuning.jobs.saved_record(leader.name).best:
            trial, parent = scouts.trial_of(tuning, leader.name), leader.name
            tried = {
                entry.reason
                for name, entry in tuning.entries.items()
                if scouts.lineage(tuning, name)[0].learner == leader.family
            }
        else:
            trial, parent, tried = tuning.study.default, None, set()
        for change in complements.variations(tuning.config_of(trial)):
            if change.reason not in tried and self._affordable(change.values):
                yield Challenger(trial.values | change.values, change.reason, parent)

    def _random_points(self) -> Iterator[Challenger]:
        if self._tuning.settings.max_trials:
            return  # the method gets those few
        for index in count():
            if index > len(self._tuning.entries) + _MOST_REPEATS:
                return
            rng = np.random.default_rng(derive(self._config.seed, "scout", index))
            point = rng.random(len(self._space)).tolist()
            yield Challenger(self._space.decode(point), "a random point")

    def _affordable(self, values: Values) -> Values:
        """Without a longer rollout, if a scout would then get too few updates to be judged."""
        tuning, key = self._tuning, f"algorithm.{self._config.algorithm.rollout_field}"
        record = tuning.record(ANCHOR)
        if key not in values or not record.steps:
            return values
        steps = scouts.patience(tuning) * record.steps / tuning.cost(ANCHOR)
        fits = values[key] * self._config.env.n_envs * _UPDATES_TO_JUDGE <= steps
        return {other: value for other, value in values.items() if fits or other != key}

    def _first_new(self, candidates: Iterator[Challenger], left: float) -> Challenger | None:
        tuning, most = self._tuning, self._tuning.settings.max_trials
        if most and len(tuning.study.trials) >= most / _SCOUTS_AMONG_TRIALS:
            return None
        compiling = tuning.record(ANCHOR).compile_seconds or _COMPILE_SECONDS
        # It must have its chance, and compiling cannot be stopped at a deadline.
        if left < scouts.patience(tuning) + tuning.budget.cost(steps=0, seconds=compiling):
            return None
        known = [entry.settings for entry in tuning.entries.values()]
        new = (x for x in candidates if x.values not in known and self._is_feasible(x.values))
        return next(new, None)

    def _is_feasible(self, values: Values) -> bool:
        if values in self._infeasible:
            return False
        try:
            config = complements.with_values(self._config, values)
            require_feasible(config, self._task)
            require_room(config, self._task, self._tuning.session.allocation.here, "--workers")
        except InputError:
            self._infeasible.append(values)
            return False
        return True
