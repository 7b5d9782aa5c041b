"""The claim about settings: re-ranks a search's finalists, and tests its winner on new seeds."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from rltune import names
from rltune.analysis.comparison import seeds_needed
from rltune.results.records import LearnerRecord
from rltune.results.types import Comparison
from rltune.runner.job import Job
from rltune.search import confirmation
from rltune.search.confirmation import Confirmation
from rltune.search.study import Trial
from rltune.seeds import derive
from rltune.store.events import FinalistsChosen, StageBegan
from rltune.workflows.tune.objective import Objective
from rltune.workflows.tune.tune_run import TuneRun

_VALIDATION_SLACK = 1.2
_UNTESTED = "The settings are untested: "
THE_VERDICT = "The verdict"
# How notes on a test begin, so that they can follow it from one result to the next.
NOTES_ON_A_TEST = (_UNTESTED, THE_VERDICT, "No finalist beat", "No trial beat")


@dataclass(frozen=True)
class Tested:
    """The config that a search stands by, and what its test showed."""

    winner: Trial
    comparison: Comparison
    notes: tuple[str, ...] = ()
    learners: tuple[str, ...] = ()  # the winner's, on the test seeds
    unused_steps: int = 0  # granted to a test that did not take place


class Confirming:
    """The stage after a search, which may take `share` of the budget."""

    def __init__(
        self, tuning: TuneRun, objective: Objective, share: float, beside: int = 0
    ) -> None:
        """`beside` counts the workers that train something else."""
        self._cores = max(1, tuning.cores - beside)
        self._tuning, self._objective, self._allowance = tuning, objective, share * tuning.total
        self._budget, self._session = tuning.budget, tuning.session
        events: list[StageBegan | FinalistsChosen]
        events = tuning.of_latest_budget().events(StageBegan, FinalistsChosen)
        # A choice from before the latest test stage is one that 0.1.0 left unfinished.
        began = max((n for n, x in enumerate(events) if _begins_test(x)), default=len(events))
        self._decision = next((x for x in events[began:] if isinstance(x, FinalistsChosen)), None)
        tests = [x for x in tuning.session.journal.events(FinalistsChosen) if x.confirmation]
        self._look = self._decision.round + 1 if self._decision else len(tests) + 1
        self._sizes = confirmation.options(tuning.settings, seeds_needed(self._look))

    def reserve(self, room: float = math.inf) -> float:
        """What a search must leave for this stage: nothing, if it cannot take place in `room`."""
        if (length := self._objective.test_length()) is None:
            return 0.0
        study, cores = self._tuning.study, self._cores
        default, *costs = (
            self._objective.run_cost(trial, length) for trial in (study.default, *study.leaders(8))
        )
        rival = max(costs, default=default)
        cheapest = min(costs, default=default)
        room = min(room, self._allowance)
        if not confirmation.affordable(self._sizes, cheapest, default, cores, room):
            return 0.0
        return min(self._allowance, self._sizes[0].cost(rival, default, cores))

    def waits_for_the_default(self, trained: int, end: float) -> bool:
        """Whether all that a test lacks is that the default, now `trained` long, levels off."""
        if self._decision or not self._rivals() or self._objective.test_length() is not None:
            return False
        return self._affordable(trained, end) is not None

    def run(self, end: float) -> Tested:
        """Spends until `end` at most. After a stop, it finds its finished runs in the journal."""
        tuning, study = self._tuning, self._tuning.study
        decision = self._decision or self._decide(end)
        leader = next(iter([] if study.no_signal else tuning.finalists()), study.default)
        if not decision.confirmation:
            return Tested(leader, Comparison(), (decision.note,) if decision.note else ())
        sizes, rivals = Confirmation(**decision.confirmation), map(tuning.trial, decision.trials)
        winner = self._validate(list(rivals), sizes, decision, end)
        if winner is study.default:
            note = "No finalist beat the default on the validation seeds, so none was tested."
            costs, default = self._costs(decision.length)
            validation = replace(sizes, test_seeds=0).cost(costs, default, 1)
            unused = decision.steps - (self._budget.steps_in(validation) or 0)
            return Tested(winner, Comparison(), (note,), unused_steps=unused)
        return self._test(winner, sizes.test_seeds, decision, end)

    def _decide(self, end: float) -> FinalistsChosen:
        tuning, default = self._tuning, self._tuning.study.default
        rivals = self._rivals()
        chosen = FinalistsChosen(trials=[], confirmation=None, round=self._look - 1, steps=0)
        if not rivals:
            return self._session.journal.record(chosen)
        if (length := self._objective.test_length()) is None:
            note = f"{_UNTESTED}the default has not levelled off, so no length would be fair to it."
            return self._session.journal.record(replace(chosen, note=note))
        if not (sizes := self._affordable(length, end)):
            note = f"{_UNTESTED}{self._sizes[-1].test_seeds} seeds a side do not fit the budget."
            chosen = replace(chosen, note=note)
        elif sizes.validation_seeds or tuning.finalists()[0] is not default:
            steps = self._budget.steps_in(sizes.cost(*self._costs(length), 1)) or 0
            trials = [trial.number for trial in rivals[: sizes.finalists]]
            chosen = replace(
                chosen, trials=trials, confirmation=asdict(sizes), length=length, steps=steps
            )
            self._budget.grant(steps)
        else:
            chosen = replace(chosen, note="No trial beat the default, so none was tested.")
        return self._session.journal.record(chosen)

    def _rivals(self) -> list[Trial]:
        study = self._tuning.study
        leaders = [] if study.no_signal else self._tuning.finalists()
        return [trial for trial in leaders if trial is not study.default]

    def _costs(self, length: int) -> tuple[list[float], float]:
        """Of one run of each rival, and of one of the default."""
        costs = [self._objective.run_cost(trial, length) for trial in self._rivals()]
        return costs, self._objective.run_cost(self._tuning.study.default, length)

    def _affordable(self, length: int, end: float) -> Confirmation | None:
        room = min(self._allowance, end - self._budget.spent())
        return confirmation.affordable(self._sizes, *self._costs(length), self._cores, room)

    def _validate(
        self, rivals: list[Trial], sizes: Confirmation, decision: FinalistsChosen, end: float
    ) -> Trial:
        """The best trial on new seeds. A rival must beat the default outright."""
        if not sizes.validation_seeds:
            return rivals[0]
        self._tuning.show(f"Validating {len(rivals)} finalists beside the default")
        trials = [self._tuning.study.default, *rivals]
        # It leaves the test its share if the machine slows down.
        default, *costs = (self._objective.run_cost(x, decision.length) for x in trials)
        validation = sizes.validation_seeds * (default + sum(costs))
        share = validation / (validation + sizes.test_seeds * (default + max(costs)))
        now = self._budget.spent()
        limit = now + (end - now) * min(1, _VALIDATION_SLACK * share)
        records = self._fresh_runs(trials, "validation", sizes.validation_seeds, decision, limit)
        for by_name in records:
            self._session.run.forget(by_name)
        # A seed counts only if the deadline let every config finish on it.
        by_seed = zip(*(by_name.values() for by_name in records), strict=True)
        whole = [runs for runs in by_seed if not any(run.cut_short for run in runs)]
        fitness = [self._objective.fresh_fitness(runs) or () for runs in zip(*whole, strict=True)]
        return trials[fitness.index(max(fitness))] if fitness else rivals[0]

    def _test(self, winner: Trial, seeds: int, decision: FinalistsChosen, end: float) -> Tested:
        self._tuning.show(f"Testing on {seeds} untouched seeds")
        default, notes = self._tuning.study.default, []
        ours, theirs = self._fresh_runs([winner, default], "test", seeds, decision, end)
        runs = zip(ours.values(), theirs.values(), strict=True)
        pairs, comparison = [(a, b) for a, b in runs if a.test and b.test], Comparison()
        if failures := [f"{n} failed: {x.error}" for n, x in (ours | theirs).items() if x.error]:
            notes.append(failures[0])
        elif len(pairs) < seeds_needed(self._look):
            notes.append(f"{_UNTESTED}time ran out after {len(pairs)} of {seeds} test seeds.")
        # Leaving out the seeds on which the winner failed would flatter it.
        if len(pairs) >= seeds_needed(self._look) and not any(x.error for x in ours.values()):
            comparison = replace(
                self._objective.compare(pairs, decision.length, self._look),
                trial=winner.number,
                settings=winner.values,
                look=self._look,
            )
        if self._objective.is_behind(comparison) and self._session.task.holds_data_out:
            notes.append(
                f"Trial {winner.number} tested worse than the default. It is kept all the same, "
                "since choosing on the test data would flatter the score."
            )
        elif self._objective.is_behind(comparison):
            notes.append(f"Trial {winner.number} tested worse than the default.")
            winner, ours = default, theirs
        tested = tuple(name for name, record in ours.items() if record.test)
        return Tested(winner, comparison, tuple(notes), tested)

    def _fresh_runs(
        self, trials: list[Trial], stage: str, seeds: int, decision: FinalistsChosen, limit: float
    ) -> list[dict[str, LearnerRecord]]:
        """Each trial's records by learner. They run seed by seed, so pairs finish together."""
        jobs, named_stage = [], f"{stage}{decision.round or ''}"
        for index in range(seeds):
            seed = derive(self._tuning.prepared.test_seed, named_stage, index)
            for trial in trials:
                name = names.of_trial(trial.number, index, named_stage)
                job = self._objective.fresh_job(name, trial, seed, decision.length)
                jobs.append(replace(job, final=stage == "test"))
        named = list(zip((job.name for job in jobs), self._run(jobs, limit), strict=True))
        return [dict(named[index :: len(trials)]) for index in range(len(trials))]

    def _run(self, jobs: Iterable[Job], limit: float) -> list[LearnerRecord]:
        deadline = self._budget.deadline(limit)
        return self._tuning.jobs.run(replace(job, deadline=lambda: deadline) for job in jobs)


def _begins_test(event: StageBegan | FinalistsChosen) -> bool:
    return isinstance(event, StageBegan) and event.stage == "test"
