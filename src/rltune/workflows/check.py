"""Everything that `train` and `tune` would check and plan, without training."""

from typing import Any

from rltune.engine import sizes
from rltune.workflows import evolve, planning, train, tune
from rltune.workflows.candidates import build_space
from rltune.workflows.prepare import Experiment


def check(experiment: Experiment) -> dict[str, Any]:
    plan = None
    if experiment.config.population:
        experiment = evolve.resolved(experiment)
    elif experiment.config.supervisor:
        experiment = train.resolved(experiment, None)
    elif experiment.config.search.space or experiment.config.algorithm.default_space:
        experiment = tune.resolved(experiment)
        plan = planning.forecast(experiment, *tune.estimate(experiment, build_space(experiment)))
    config, task = experiment.config, experiment.task
    learners = config.population.size if config.population else config.train.seeds
    waves = -(-learners // experiment.allocation(learners).workers)
    return {
        "config": config.to_dict(),
        "backend": task.backend,
        "backend_reason": task.reason,
        "observation_features": task.spaces.observations.width,
        "action_outputs": task.spaces.actions.width,
        "action_masks": task.spaces.masked,
        "reward_terms": list(task.terms),
        "episode_cap": task.episode_cap,
        "train_seconds": waves * config.train.steps * sizes.seconds_per_step(config, task),
        "plan": plan,
        "notes": list(experiment.notes),
    }
