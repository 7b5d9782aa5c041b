"""The part of a result that every workflow reports alike."""

from collections.abc import Sequence
from typing import Any

from rltune.workflows.prepare import Experiment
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
) -> dict[str, Any]:
    config, task, compilation = experiment.config, experiment.task, session.compilation
    threshold = config.train.stop_at
    if threshold is None and config.score.is_return:
        threshold = task.threshold
    return {
        **locations(session.run),
        "score": test.mean,
        "evaluation": test,
        "solved": None if threshold is None else config.score.sign * (test.mean - threshold) >= 0,
        "env_steps": env_steps,
        "backend": task.backend,
        "seconds": Seconds(round(session.elapsed, 3), round(compilation.seconds, 3)),
        "programs_compiled": compilation.compiled,
        "notes": tuple(notes),
    }
