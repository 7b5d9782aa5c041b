"""What a `tune` settles before it trains: what it may choose, its space, and its workers."""

import math
from pathlib import Path
from typing import Any

from rltune.analysis.comparison import MIN_SEEDS
from rltune.config.experiment import Config
from rltune.config.search import BudgetSpec, SearchSettings
from rltune.engine.resources import sizes
from rltune.engine.resources.allocation import Allocation
from rltune.runner import limits
from rltune.runner.allowance import allowance_for
from rltune.runner.experiment import Experiment, for_one_learner
from rltune.runner.feasibility import require_room
from rltune.workflows.tune import complements, priors, time_objective
from rltune.workflows.tune.candidates import require_valid_space, with_resolved_space
from rltune.workflows.tune.warm_start import with_earlier_winners, with_general_defaults

_MIN_WINDOW = 8  # also makes a step budget give the same result on one to four workers
_SLOW_STEP = 1e-3  # seconds, from which a simulator gains from every further core
_STARTUP_SECONDS = 6.0  # importing and compiling
_PROCESS_BYTES = 450e6
_KEPT_LEARNERS = 40
# They say how long a tune runs and what ranks its agents, and so ask for no search.
_NOT_A_REQUEST = {"budget", "goal", "choose", "eager", "window", "variance_penalty"}
_NOT_A_REQUEST |= {"warm_start", "priors"}


def resolve(experiment: Experiment, runs: Path | None) -> Experiment:
    """The experiment with its search spelled out and checked. With `runs`, it gets warm starts."""
    config = experiment.config
    choices = {"search.choose": complements.open_choices(config), "search.eager": _is_eager(config)}
    experiment = for_one_learner(experiment, "a search").updated(choices)
    if config.search.goal == "time":
        experiment = time_objective.resolve(experiment)
    if (config.search.test_seeds or MIN_SEEDS) < MIN_SEEDS:
        experiment = experiment.with_notes(
            f"search.test_seeds is {config.search.test_seeds}, and a verdict takes {MIN_SEEDS}. "
            "The test has that many."
        )
    experiment = with_resolved_space(experiment)
    widest = experiment.allocation(math.inf)
    window = config.search.window or max(_MIN_WINDOW, 2 * max(experiment.cores, widest.workers))
    experiment = experiment.updated({"search.window": window})
    require_room(experiment.config, experiment.task, allocation(experiment).here, "--workers")
    require_valid_space(experiment)
    if runs:
        priors.require_readable(config, runs)
        experiment = with_earlier_winners(with_general_defaults(experiment), runs)
    return experiment


def is_starved(experiment: Experiment) -> bool:
    """Whether the simulator is so slow that one core cannot train one learner in the time."""
    config, task = experiment.config, experiment.task
    budget = BudgetSpec.parse(config.search.budget)
    if budget.unit != "seconds" or task.backend != "python" or config.search.goal != "score":
        return False
    steps = budget.amount / sizes.seconds_per_step(config, task)
    return task.simulation_seconds >= _SLOW_STEP and steps < config.train.steps


def allocation(experiment: Experiment) -> Allocation:
    """A core for each learner, unless a slow simulator makes better use of them."""
    if not is_starved(experiment) or experiment.config.search.eager:
        return experiment.allocation(math.inf)
    return experiment.allocation(2 if _other_algorithm(experiment) else 1)


def overrides(experiment: Experiment) -> dict[str, Any]:
    """What turns the config as given into the anchor's."""
    if experiment.config.search.goal == "time":
        return {"train.seeds": 1}
    budget = BudgetSpec.parse(experiment.config.search.budget)
    fitted = limits.fitted_to(experiment, budget, allocation(experiment), scouts=True)
    return fitted | {"train.seeds": 1, "train.stop_at": None}


def forecast(experiment: Experiment) -> dict[str, Any]:
    """What is known of a `tune` before anything has trained."""
    task, changes, shares = experiment.task, overrides(experiment), allocation(experiment)
    config, lanes = experiment.config.updated(changes), shares.helpers or 1
    budget = BudgetSpec.parse(config.search.budget)
    cut_at = allowance_for(task, budget).episode_steps
    frugal = complements.frugal(config, budget)
    pace = sizes.seconds_per_step(config.updated(frugal.values if frugal else {}), task) / lanes
    episode = sizes.episode_seconds(task, min(task.episode_length, cut_at or math.inf)) / lanes
    start = sizes.reused_build_seconds(config, task) + sizes.start_seconds(config, task)
    once = _STARTUP_SECONDS + start / lanes
    if budget.unit == "seconds":  # at least a rollout, a validation episode and a test episode
        seconds = max(budget.amount, once + config.rollout_steps * pace + 2 * episode)
    else:
        seconds = once + budget.amount * pace + config.eval.test_episodes * episode
    per_worker = sizes.learner_bytes(limits.with_room_for(config, task, budget), task)
    if task.backend == "python" or shares.isolated:
        per_worker += int(_PROCESS_BYTES + max(shares.helpers - 1, 0) * sizes.HELPER_BYTES)
    other, rollout = _other_algorithm(experiment), f"algorithm.{config.algorithm.rollout_field}"
    return {
        "goal": config.search.goal,
        "method": config.search.method,
        "eager": config.search.eager,
        "choose": config.search.choose or [],
        "algorithms": [config.algorithm.name, *([other.values["algorithm.name"]] if other else [])],
        "goes_on_with": frugal.reason if frugal else None,
        "limits": {key: changes[key] for key in ("env.n_envs", rollout) if key in changes},
        "episode_steps": cut_at,
        "workers": shares.workers,
        "seconds": seconds,
        "memory_bytes": int(_PROCESS_BYTES + shares.workers * per_worker),
        "disk_bytes": 2 * _KEPT_LEARNERS * sizes.checkpoint_bytes(config, task),
    }


def _other_algorithm(experiment: Experiment) -> complements.Complement | None:
    budget = BudgetSpec.parse(experiment.config.search.budget)
    return complements.other_algorithm(experiment.config, experiment.task, budget)


def _is_eager(config: Config) -> bool:
    """Whether the user asked for a search, by saying how it should go."""
    if config.search.eager is not None:
        return config.search.eager
    usual = SearchSettings().model_dump()
    asked = (
        key for key, value in config.search.model_dump().items() if value != usual.get(key, value)
    )
    named = "method" in config.search.model_fields_set
    return config.search.goal == "time" or named or any(key not in _NOT_A_REQUEST for key in asked)
