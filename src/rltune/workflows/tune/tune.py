"""Runs a `tune`: opens its budget, goes through the stages of its goal, and reports."""

import json
from dataclasses import replace

from rltune.config.experiment import Config
from rltune.config.search import BudgetSpec
from rltune.reporting.text.plans import describe_plan
from rltune.results.trials import Trials
from rltune.results.types import TuneResult
from rltune.runner.allowance import allowance_for
from rltune.runner.budget import Budget, StepBudget, TimeBudget
from rltune.runner.experiment import Experiment
from rltune.runner.session import Session
from rltune.seeds import derive
from rltune.store.events import BudgetExtended, Prepared
from rltune.store.files import write_json
from rltune.workflows.base import Invocation, Workflow
from rltune.workflows.tune import setup, stopped
from rltune.workflows.tune.conclusion import conclude
from rltune.workflows.tune.extension import checked_extension
from rltune.workflows.tune.for_score import ScoreStages
from rltune.workflows.tune.for_time import TimeStages
from rltune.workflows.tune.history import granted_steps
from rltune.workflows.tune.migration import migrate
from rltune.workflows.tune.trial_log import TrialLog
from rltune.workflows.tune.tune_run import TuneRun

_STAGES: dict[str, type[ScoreStages | TimeStages]] = {"score": ScoreStages, "time": TimeStages}


def execute(call: Invocation) -> TuneResult:
    """Runs a `tune`, or goes on with the one in the run's journal."""
    experiment, config = call.experiment, call.experiment.config
    session = Session(call.run, setup.allocation(experiment), call.console, call.started)
    with session.opened(experiment.task, config):
        first, journal = BudgetSpec.parse(config.search.budget), session.journal
        test_seed = _test_seed(config, call.run.id if first.unit == "seconds" else "")
        migrate(journal, first, session.elapsed, test_seed)
        if not journal.has(Prepared):
            journal.record(Prepared(setup.overrides(experiment), test_seed))
            call.console.say(*describe_plan(setup.forecast(experiment)))
        tuning = TuneRun(experiment, session, _open_budget(experiment, session, call.budget))
        if tuning.study.requests:
            tuning.sampler()  # resuming a method may replace the study, which the stages hold on to
        return _go_through(_STAGES[config.search.goal](tuning), tuning)


def _go_through(stages: ScoreStages | TimeStages, tuning: TuneRun) -> TuneResult:
    session, log = tuning.session, TrialLog(tuning)
    try:
        with session.every_second(tuning.publish_best), session.every_second(log.write_when_due):
            choice = session.unless_ended_early(stages.run)
            choice = choice or stopped.choose(tuning, stages.objective)
    except BaseException:
        session.halt()
        tuning.publish_best(now=True)
        log.write()
        raise
    rows = log.finish()
    result = conclude(tuning, stages.objective, choice)
    return replace(result, trials=Trials(result.trials, rows))


def _test_seed(config: Config, run_id: str) -> int:
    """Another for each search, so that trying again is no second chance on the same seeds.

    Under a step budget the same search gives the same result, which is no second chance either.
    """
    data = config.to_dict()
    search = {key: x for key, x in data["search"].items() if key not in ("window", "method")}
    method = config.search.method.rpartition(":")[2]  # without the path of a plug-in's file
    parts = data["algorithm"] | {"name": None}, data["network"] | {"encoder": None}
    asked = [search, method, *parts, data["reward"]["weights"], config.env.n_envs]
    return derive(config.seed, "test", json.dumps(asked, sort_keys=True), run_id)


def _open_budget(experiment: Experiment, session: Session, extension: BudgetSpec | None) -> Budget:
    """The latest total, with what has been spent of it. An `extension` is recorded."""
    settings, journal = experiment.config.search, session.journal
    first, earlier = BudgetSpec.parse(settings.budget), journal.events(BudgetExtended)
    amount = (extension or (BudgetSpec.parse(earlier[-1].budget) if earlier else first)).amount
    allowance = allowance_for(experiment.task, first)
    budget: Budget
    if first.unit == "seconds":
        budget = TimeBudget(amount, session, allowance)
    else:
        window = settings.window or 1
        budget = StepBudget(amount, session, allowance, granted_steps(journal), window)
    if extension:
        write_json(session.run.extension, {"budget": str(extension)})
        journal.record(BudgetExtended(str(extension), budget.spent()))
    return budget


WORKFLOW = Workflow(execute, setup.resolve, extend=checked_extension)
