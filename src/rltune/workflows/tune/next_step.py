"""What to do after a `tune`, as a command."""

import math
import shlex

from rltune.config.search import BudgetSpec
from rltune.results.diagnostics import random_play
from rltune.results.next_step import LEVELLED_OFF, SOLVED, following, looking
from rltune.results.types import NextStep, TuneResult
from rltune.runner.callbacks import STOPPED
from rltune.store.events import Cooling
from rltune.workflows.tune import scouts
from rltune.workflows.tune.tune_run import TuneRun

_NOTHING_LEARNED = (
    "Nothing did clearly better than random actions. Check that reward arrives and that the "
    "observation holds what a choice depends on; the report has each reward term and the findings."
)


def next_step(tuning: TuneRun, result: TuneResult) -> NextStep:
    run = shlex.quote(str(tuning.session.run.path))

    def more(times: int, reason: str) -> NextStep:
        return NextStep(reason, f"rltune resume {run} --budget {_times(tuning, times)}")

    if result.ended_early == STOPPED:
        times = 1 if 2 * tuning.budget.spent() < tuning.budget.amount else 2
        return more(times, "The search can go on from where it was stopped.")
    # A cool-down lifts any curve, so only what came before it says whether more would help.
    name = scouts.field_of(tuning, 0).heir_of(str(result.learner))
    cooled = [x.since[name] for x in tuning.of_latest_budget().events(Cooling) if name in x.since]
    curve = scouts.curve_of(tuning, tuning.record(name), min(cooled, default=0) or math.inf)
    if result.goal == "time":
        if not result.progress:
            return more(2, "No config reached the threshold on all its seeds.")
    elif result.feasible is False and (best := tuning.record(name).best) and best.shortfall:
        return more(2, "The agent does not yet keep to the constraints.")
    elif not beats_random(tuning, result) and not result.solved:
        if curve and curve.is_rising() and len(curve.scores.costs) < 8:
            return more(
                4, "The agent trained too briefly to do clearly better than random actions."
            )
        if result.diagnostics and result.diagnostics[0].settings:
            return following(result, result.diagnostics[0])
        return NextStep(_NOTHING_LEARNED, f"rltune report {run}")
    elif curve and not result.solved and curve.level < curve.scores.values[0] - curve.uncertainty:
        return more(4, "Training has not yet done better than the policy that it began with.")
    elif not result.ended_early and (curve is None or curve.is_rising()):
        times = 2 ** curve.further_doublings() if curve else 2
        return more(times, f"The agent was still improving. About {times} times the budget may do.")
    if result.test.seeds_needed and result.test.trial == result.winner:
        return more(
            2, f"The settings are ahead, and a verdict takes {result.test.seeds_needed} seeds."
        )
    return looking(result, tuning.experiment.task, SOLVED if result.solved else LEVELLED_OFF)


def beats_random(tuning: TuneRun, result: TuneResult) -> bool:
    curve, agent = scouts.curve_of(tuning, tuning.record(str(result.learner))), result.agent
    if not curve or not agent:
        return False
    floor = curve.floor.mean
    if tuning.experiment.task.variants and result.random_score is not None:  # the test's own
        played = random_play(tuning.session.journal)
        floor += tuning.config.score.sign * (result.random_score - played.mean) if played else 0
    gain = tuning.config.score.sign * agent.score - floor
    return gain > 2 * math.hypot(agent.error, curve.floor.error)


def _times(tuning: TuneRun, times: int) -> str:
    budget = BudgetSpec(math.ceil(times * tuning.budget.amount), tuning.first_budget.unit)
    whole_minutes = budget.unit == "seconds" and not budget.amount % 60
    return f"{budget.amount // 60:.0f}m" if whole_minutes else str(budget)
