"""The part of a result that every workflow reports alike."""

from collections.abc import Sequence
from typing import Any

from rltune.workflows.health import findings_of
from rltune.workflows.prepare import Experiment, threshold_of
from rltune.workflows.progress import GAMED_REWARD, Evaluation, Progress
from rltune.workflows.results import Seconds, locations
from rltune.workflows.session import Session


def reward_warnings(experiment: Experiment, progress: Progress) -> list[str]:
    return [GAMED_REWARD] * (progress.games_its_reward and not experiment.trains_on_its_score)


def shared_fields(
    experiment: Experiment,
    session: Session,
    env_steps: int,
    test: Evaluation,
    notes: Sequence[str],
    learner: str | None = None,
) -> dict[str, Any]:
    config, task, compilation = experiment.config, experiment.task, session.compilation
    threshold = threshold_of(config, task)
    solved = None if threshold is None else config.score.sign * (test.mean - threshold) >= 0
    findings = findings_of(session.run, learner, config, solved=bool(solved)) if learner else ()
    return {
        **locations(session.run),
        "score": test.mean,
        "evaluation": test,
        "solved": solved,
        "learner": learner,
        "diagnostics": findings,
        "env_steps": env_steps,
        "backend": task.backend,
        "seconds": Seconds(round(session.elapsed, 3), round(compilation.seconds, 3)),
        "programs_compiled": compilation.compiled,
        "notes": tuple(notes),
    }
