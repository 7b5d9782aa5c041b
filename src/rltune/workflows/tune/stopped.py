"""The end of a `tune` that a callback has stopped: nothing trains on, and the best is scored."""

from rltune import names
from rltune.errors import Cancelled, RunError
from rltune.results.types import Comparison
from rltune.runner.callbacks import STOPPED
from rltune.runner.job import Job
from rltune.seeds import derive
from rltune.store.events import FinalistsChosen
from rltune.workflows.tune import scouts
from rltune.workflows.tune.conclusion import Choice
from rltune.workflows.tune.confirming import Confirming, Tested
from rltune.workflows.tune.objective import Objective
from rltune.workflows.tune.tune_run import TuneRun


def choose(tuning: TuneRun, objective: Objective) -> Choice:
    """Scores the learner with the best validation, and the anchor on the same episodes."""
    tuning.jobs.settle()
    tuning.show("Scoring")
    tested, for_score = _tested(tuning, objective), tuning.settings.goal == "score"
    if not (candidates := _scored_learners(tuning)):
        raise Cancelled  # there is no result yet, so the run is left to be resumed
    if not for_score:  # the fastest config leads, whatever its score
        candidates = [x for x in candidates if x in tuning.learners(tested.winner)] or candidates
    best = tuning.best_of(candidates)
    trial = tuning.trial(names.parse(best).number)
    if for_score:
        scouts.enter_from_search(tuning, trial, 0)
    compared = for_score and scouts.ANCHOR in candidates
    learners = list(dict.fromkeys([best, scouts.ANCHOR] if compared else [best]))
    records = tuning.jobs.run(_scoring(tuning, name, reported=name == best) for name in learners)
    if not (test := records[0].test):
        raise RunError(f"Trial {trial.number} failed: {records[0].error}")
    anchor = records[-1].test if compared else None
    return Choice(trial, best, test, tested.comparison, tested.notes, anchor, STOPPED)


def _tested(tuning: TuneRun, objective: Objective) -> Tested:
    """The test of settings, from those of its runs that are over."""
    stage, has_deadlines = tuning.stage, tuning.first_budget.unit == "seconds"
    began = tuning.of_latest_budget().has(FinalistsChosen)
    if began and stage and (stage.stage != "test" or has_deadlines):
        return Confirming(tuning, objective, share=0).run(end=0)
    return Tested(next(iter(tuning.finalists()), tuning.study.default), Comparison())


def _scored_learners(tuning: TuneRun) -> list[str]:
    """Those of the trials' own learners that have a best checkpoint on disk."""
    saved = (name for name in tuning.session.run.learners() if name.startswith("trial-"))
    own = [name for name in saved if names.parse(name).stage == names.SEED]
    scored = [name for name in own if tuning.jobs.saved_record(name).best]
    return [name for name in scored if not tuning.record(name).error] or scored


def _scoring(tuning: TuneRun, name: str, *, reported: bool) -> Job:
    seed = derive(tuning.prepared.test_seed, "test episodes", tuning.extensions)
    trial = tuning.trial(names.parse(name).number)
    return tuning.job(name, trial, 1, test_seed=seed, reported=reported, elastic=True, real=True)
