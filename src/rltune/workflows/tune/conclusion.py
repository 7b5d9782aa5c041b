"""The last stage of a `tune`: its result, its policy, and what stays on disk."""

from dataclasses import dataclass, replace
from typing import cast

from rltune.analysis.diagnostics import SAMPLING_GAP
from rltune.analysis.findings import gravest_first
from rltune.envs.real_simulators import is_twin
from rltune.inspection import course
from rltune.results.diagnostics import findings_of_scout
from rltune.results.records import Evaluation
from rltune.results.trials import Trials
from rltune.results.types import (
    Comparison,
    Milestone,
    ParetoPoint,
    ScoutResult,
    Trained,
    TuneResult,
    load_result,
    save_result,
)
from rltune.runner.best import BEST
from rltune.runner.outcome import reward_warnings, shared_fields
from rltune.search.study import Trial
from rltune.store.publishing import publishing
from rltune.store.stored import Stored
from rltune.workflows.tune import complements, extension, recipe, scouts, write_back
from rltune.workflows.tune.next_step import beats_random, next_step
from rltune.workflows.tune.objective import Objective
from rltune.workflows.tune.tune_run import TuneRun

_NO_SIGNAL = "The search found no signal: every trial scored the same. No winner."
_NONE_SOLVED = "No trial reached the threshold on all its seeds. Raise the budget or train.steps."


@dataclass(frozen=True)
class Choice:
    """The learner that a `tune` returns, with its test, and the test of the search's settings."""

    trial: Trial
    learner: str
    test: Evaluation
    comparison: Comparison
    notes: tuple[str, ...] = ()
    anchor: Evaluation | None = None  # on the episodes of `test`
    early: str | None = None  # why the budget was not used up
    cooled_from: int | None = None  # the learner's step


def conclude(tuning: TuneRun, objective: Objective, choice: Choice) -> TuneResult:
    result = _publish(tuning, choice, _result(tuning, objective, choice))
    # What an extension could use stays; all other learners keep only their metrics.
    trials = {tuning.study.default, *tuning.kept_leaders(), *tuning.may_go_on()}
    kept = {BEST, choice.learner, result.learner, *tuning.entries}
    kept.update(name for trial in trials for name in tuning.learners(trial))
    tuning.session.run.forget(set(tuning.session.run.learners()) - kept)
    return result


def _result(tuning: TuneRun, objective: Objective, choice: Choice) -> TuneResult:
    session, study, timed = tuning.session, tuning.study, tuning.settings.goal == "time"
    full = course.of_full_length(course.scored(session.journal), max(study.rungs))
    full = [each for each in full if each.fitness.is_feasible]
    milestones = tuple(
        Milestone(each.spent, each.trial, value)
        for each in course.improvements(full)
        if (value := objective.value(each.fitness)) is not None
    )
    front = [] if timed else course.pareto_front(full, tuning.config.score.sign)
    no_signal, notes = _has_no_signal(tuning), choice.notes
    if timed and not milestones:
        notes = (_NONE_SOLVED, *notes)
    elif no_signal:
        notes = (_NO_SIGNAL, *notes)
    if choice.early:
        notes = (f"It ended before its budget, since {choice.early}.", *notes)
    given, record = tuning.experiment.config, tuning.record(choice.learner)
    chosen = replace(tuning.experiment, config=complements.with_values(given, choice.trial.values))
    scouted, anchor = _scouts(tuning), None
    if choice.anchor:
        anchor = _trained(tuning, study.default, scouts.ANCHOR, choice.anchor)
    tried = {x.number: x.state == "failed" for x in study.trials.values() if x.curve}
    tried |= {x.trial: bool(x.error) or tried.get(x.trial, False) for x in scouted}
    shared = shared_fields(
        chosen,
        session,
        tuning.jobs.steps,
        choice.test,
        (*notes, *reward_warnings(chosen, record)),
        choice.learner,
        reached=record.reached,
        cut_at=tuning.budget.allowance.episode_steps,
        validation=record.best,
    )
    result = TuneResult(
        **shared,
        trials=Trials(max(1, len(tried))),
        failed_trials=sum(tried.values()),
        winner=None if no_signal else choice.trial.number,
        settings=choice.trial.values,
        test=replace(choice.comparison, twin=is_twin(session.task)),
        pareto=tuple(
            ParetoPoint(x.trial, x.mean, x.std, study.trials[x.trial].values) for x in front
        ),
        goal=tuning.settings.goal,
        progress=milestones,
        iterations=tuning.iterations(),
        agent=_trained(tuning, choice.trial, choice.learner, choice.test),
        anchor=anchor,
        scouts=scouted,
        ended_early=choice.early,
    )
    if not timed:
        found = findings_of_scout(
            Stored(session.run),
            choice.learner,
            solved=bool(result.solved),
            learned=beats_random(tuning, result),
        )
        tested = (each for each in result.diagnostics if each.name == SAMPLING_GAP)
        result = replace(result, diagnostics=tuple(gravest_first([*found, *tested])))
    return replace(result, next_step=next_step(tuning, result))


def _has_no_signal(tuning: TuneRun) -> bool:
    """Whether several trials ran, and none of their scores differ."""
    records = [tuning.record(name) for name in tuning.entries]
    scores = [record.best.mean for record in records if record.best]
    if tuning.study.finished:
        return tuning.study.no_signal and len(set(scores)) <= 1
    flat = {(point.value, point.breach) for record in records for point in record.curve}
    return len(scores) > 1 and len(flat) == 1


def _trained(tuning: TuneRun, trial: Trial, learner: str, test: Evaluation) -> Trained:
    record, test = tuning.record(learner), test.counted_once()
    error = test.std / test.episodes**0.5
    return Trained(
        trial=trial.number,
        score=test.mean,
        error=error,
        episodes=test.episodes,
        steps=record.steps,
        seconds=round(record.seconds, 3),
        checkpoint=record.best_at,
        share=round(tuning.cost(learner) / tuning.budget.amount, 3),
        feasible=test.feasible,
    )


def _scouts(tuning: TuneRun) -> tuple[ScoutResult, ...]:
    found = []
    for name, entry in tuning.entries.items():
        record = tuning.record(name)
        found.append(
            ScoutResult(
                trial=entry.trial,
                reason=entry.reason,
                settings=entry.settings,
                parent=tuning.entries[entry.parent].trial if entry.parent else None,
                best_validation=record.best.mean if record.best else None,
                steps=record.steps,
                seconds=round(record.seconds, 3),
                error=record.error,
                feasible=record.best.feasible if record.best else None,
            )
        )
    return tuple(found)


def _publish(tuning: TuneRun, choice: Choice, result: TuneResult) -> TuneResult:
    """Stores the new result with its policy, unless an earlier agent is still the better."""
    run, standing = tuning.session.run, cast(TuneResult | None, load_result(tuning.session.run))
    with publishing(run, run.extension) as staged:
        if standing and (why := extension.shortfall(result, standing, tuning)):
            advice = next_step(tuning, replace(result, solved=standing.solved))
            result = extension.upheld(standing, replace(result, next_step=advice), why)
        else:
            config, schedule = recipe.configs(
                tuning, choice.trial, choice.learner, choice.cooled_from
            )
            if best := tuning.jobs.best_agent(choice.learner, config):
                replace(best, schedule=schedule).write(staged)
        result = write_back.finished(run, tuning.experiment.config, result)
        if standing:
            result = extension.with_a_test(result, standing)
        save_result(staged, result)
    return result
