"""The part of a result that every workflow reports alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rltune.analysis.diagnostics import of_sampling
from rltune.analysis.findings import gravest_first
from rltune.envs.real_simulators import is_twin
from rltune.phrases import counted
from rltune.results.diagnostics import findings_of, random_play
from rltune.results.records import GAMED_REWARD, Evaluation, LearnerRecord, clears
from rltune.results.types import Seconds, locations
from rltune.runner.experiment import Experiment, threshold_of
from rltune.runner.session import Session

_EPISODES_TO_SOLVE = 8

TWIN_ONLY = (
    "The score is the twin's, because the real simulator is not installed. "
    'To stop and score in Box2D: pip install "gymnasium[box2d]"'
)


def reward_warnings(experiment: Experiment, record: LearnerRecord) -> list[str]:
    return [GAMED_REWARD] if record.games_its_reward and not experiment.trains_on_its_score else []


def _what_was_cut(test: Evaluation, wanted: int, cut_at: int | None) -> Iterator[str]:
    if test.episodes < wanted:
        yield f"The budget had room for {test.episodes:,} of {wanted:,} test episodes."
    if test.cut:
        yield (
            f"To fit the budget, {counted(test.cut, 'test episode')} ended after "
            f"{cut_at:,} steps, and the score counts only those steps. "
            "Raise the budget, or set env.max_episode_steps."
        )


def of_identical_episodes(test: Evaluation) -> Iterator[str]:
    if test.identical:
        yield (
            f"All {test.identical:,} test episodes were the same, so they count as one, and the "
            "score says nothing of any other. If they should differ, draw from the seed of reset."
        )


def _of_constraints(test: Evaluation, validation: Evaluation | None) -> Iterator[str]:
    if validation and validation.feasible is False:
        though = ", and it does meet them on the test episodes" if test.feasible else ""
        yield (
            f"Nothing met the constraints in validation. This agent came nearest{though}. Train "
            "for longer, or check that the limits can be kept."
        )
    elif test.feasible is False:
        yield (
            "The agent met the constraints in validation, and breaks them on the test episodes. "
            "Raise eval.episodes, validate on data more like the test's, or tighten the limits."
        )


def _random_score(session: Session, test: Evaluation) -> float | None:
    if test.random_score is not None or session.task.holds_data_out:
        return test.random_score
    return known.mean if (known := random_play(session.journal)) else None


def shared_fields(
    experiment: Experiment,
    session: Session,
    env_steps: int,
    test: Evaluation,
    notes: Sequence[str],
    learner: str | None = None,
    *,
    reached: bool,
    cut_at: int | None = None,
    validation: Evaluation | None = None,
) -> dict[str, Any]:
    """The result's fields that do not depend on the workflow.

    `reached` says that other episodes than those of `test` have cleared the threshold. `cut_at` is
    the step at which a time budget ended test episodes, if it did. `validation` is what the agent
    was chosen by.
    """
    config, task, compilation = experiment.config, experiment.task, session.compilation
    threshold, sign, solved = threshold_of(config, task), config.score.sign, None
    notes = [*notes, *_of_constraints(test, validation), *of_identical_episodes(test)]
    notes += _what_was_cut(test, config.eval.test_episodes, cut_at)
    if threshold is not None and not test.cut:
        beyond = sign * (test.mean - threshold) >= 0 and test.feasible is not False
        # The few episodes that a budget left room for may all score alike by chance.
        enough = test.episodes >= min(_EPISODES_TO_SOLVE, config.eval.test_episodes)
        solved = beyond and (reached or (enough and clears(test, threshold, sign)))
        if beyond and not enough and not solved:
            notes = [*notes, "That is too few to call the task solved."]
        elif beyond and not solved:
            notes = [*notes, f"The score is too close to {threshold:g} to call the task solved."]
    if is_twin(task) and not session.real:
        test, notes = replace(test, twin=True), [*notes, TWIN_ONLY]
    findings = findings_of(session.run, learner, config, solved=bool(solved)) if learner else ()
    gap = of_sampling(
        test.sampling, sign, test.random_score, deterministic=config.eval.deterministic
    )
    return {
        **locations(session.run),
        "score": test.mean,
        "evaluation": test.counted_once(),
        "feasible": None if test.cut and test.feasible else test.feasible,
        "constraints": test.constraints,
        "baseline": test.baseline,
        "random_score": _random_score(session, test),
        "solved": solved,
        "learner": learner,
        "diagnostics": tuple(gravest_first([*findings, *gap])),
        "env_steps": env_steps,
        "backend": task.backend,
        "seconds": Seconds(round(session.elapsed, 3), round(compilation.seconds, 3)),
        "programs_compiled": compilation.compiled,
        "notes": (*notes, *session.callbacks.notes()),
    }
