"""A larger budget for a search. Its result stands until the search has a better one."""

from dataclasses import replace

from rltune.config.search import BudgetSpec
from rltune.config.yaml import read_yaml
from rltune.errors import InputError
from rltune.phrases import number
from rltune.results.types import TuneResult
from rltune.store.events import BudgetExtended
from rltune.store.journal import read_journal
from rltune.store.runs import Run
from rltune.store.status import read_status
from rltune.workflows.tune.confirming import NOTES_ON_A_TEST
from rltune.workflows.tune.history import granted_steps
from rltune.workflows.tune.tune_run import TuneRun

# What a result says of the search as a whole. The rest describes the policy and its config.
_OF_THE_SEARCH = (
    "env_steps",
    "seconds",
    "programs_compiled",
    "trials",
    "failed_trials",
    "pareto",
    "progress",
    "iterations",
    "scouts",
    "ended_early",
    "next_step",  # an earlier one may ask for the budget that has just been spent
)
_NOTES_ON_THE_SEARCH = ("It ended", "Trial ", "The search found no signal")
_STANDS = "The earlier result stands"


def checked_extension(run: Run, text: object) -> BudgetSpec | None:
    """The new total in `text`, or None where it only repeats an extension that is under way."""
    old = BudgetSpec.parse(read_yaml(run.config)["search"]["budget"])
    journal = read_journal(run)
    spent = read_status(run).get("seconds", 0) if old.unit == "seconds" else granted_steps(journal)
    try:
        new = BudgetSpec.parse(text)
    except ValueError as error:
        raise InputError(f"--budget: {text!r} is not valid: {error}.") from None
    latest = [event.budget for event in journal.events(BudgetExtended)][-1:]
    if latest == [str(new)] and not run.is_finished:
        return None
    if new.unit != old.unit or new.amount <= spent:
        raise InputError(
            f"--budget: {text} is a new total, and {run.id} has spent "
            f"{BudgetSpec(round(spent, 1), old.unit)} of a budget in {old.unit}. "
            f"Give more {old.unit} than that."
        )
    return new


def shortfall(new: TuneResult, standing: TuneResult, tuning: TuneRun) -> str | None:
    """Why the new agent may not take the place of the standing one. None if it is no worse."""
    sign = tuning.config.score.sign
    if standing.goal == "time" and _speedup(new) < _speedup(standing):
        return "found no config that tested faster"
    # Scoring one agent again and again, and keeping its highest score, would flatter it.
    same = new.agent and standing.agent and new.agent.checkpoint == standing.agent.checkpoint
    if standing.goal == "score" and same and new.learner == standing.learner:
        return "found no better policy"
    if tuning.session.task.holds_data_out:  # its test scores may decide nothing
        ahead = tuning.best_of([str(new.learner), str(standing.learner)]) == new.learner
        return None if ahead else "found a policy that does worse on the validation data"
    if (breach := new.evaluation.breach) != standing.evaluation.breach:
        nearer = breach < standing.evaluation.breach
        return None if nearer else "found a policy that is further from meeting the constraints"
    if standing.solved and not new.solved:
        return "found a policy that does not solve the task"
    if standing.goal == "score" and sign * new.score < sign * standing.score:
        return f"found a policy that scores {number(new.score)}"
    return None


def upheld(standing: TuneResult, new: TuneResult, why: str) -> TuneResult:
    """The standing agent, with the search's figures and its claim about settings up to date."""
    settings = ", ".join(f"{key}={value}" for key, value in new.settings.items()) or "the default"
    found = f" ({settings})" if new.settings != standing.settings else ""
    renewed = _NOTES_ON_THE_SEARCH + (NOTES_ON_A_TEST if standing.goal == "score" else ())
    notes = [note for note in new.notes if note.startswith(renewed)]
    notes += [note for note in standing.notes if not note.startswith((_STANDS, *renewed))]
    return replace(
        standing,
        **{field: getattr(new, field) for field in _OF_THE_SEARCH},
        test=new.test if standing.goal == "score" else standing.test,
        notes=(*notes, f"{_STANDS}: the larger budget {why}{found}."),
    )


def with_a_test(result: TuneResult, standing: TuneResult) -> TuneResult:
    """A test of settings holds until there is another, whichever agent is returned."""
    if result.test.seeds or not standing.test.seeds:
        return result
    test = standing.test
    if test.trial is None:  # as 0.1.0 stored it, when it was always the returned config's
        test = replace(test, trial=standing.winner, settings=standing.settings)
    notes = [note for note in result.notes if not note.startswith(NOTES_ON_A_TEST)]
    notes += [note for note in standing.notes if note.startswith(NOTES_ON_A_TEST)]
    return replace(result, test=test, notes=tuple(notes))


def _speedup(result: TuneResult) -> float:
    return (result.test.speedup or 1.0) if result.test.verdict == "better" else 1.0
