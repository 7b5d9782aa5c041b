"""The configs that a search may try: its space, checked against the experiment."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rltune.config.experiment import Config
from rltune.config.kinds import KINDS
from rltune.config.overrides import lookup
from rltune.config.search import Dimension
from rltune.config.training_env import is_argument, stored_key
from rltune.envs.task import Task
from rltune.errors import InputError
from rltune.runner.experiment import Experiment
from rltune.runner.feasibility import require_feasible
from rltune.runner.training_envs import require_fitting, require_possible_changes
from rltune.search.model.axes import WEIGHT_RANGE
from rltune.search.space import Space
from rltune.workflows.tune.conditions import meeting_conditions, with_implied_conditions

_SEARCHABLE = ("algorithm.*", "network.*", "reward.weights.*", "reward.scale", "env.n_envs")
_ARGUMENTS = "env.kwargs.*, env.wrappers.0.kwargs.*"
_MOST_TRIED = 8  # environments, since each takes a process. Further choices fail as trials
_SAMPLES = 48
_ENVIRONMENTS, _LAYERS = [16, 64], [[64], [64, 64], [128, 128]]  # few, since each compiles


def with_resolved_space(experiment: Experiment) -> Experiment:
    """Spells out `search.space`. A mode picks its halves, and fills in one that is missing."""
    config, mode = experiment.config, experiment.config.search.mode
    given = config.to_dict()["search"]["space"] or {}
    space = given
    if mode or not given:
        reward = {key: dimension for key, dimension in given.items() if key.startswith("reward.")}
        others = {key: dimension for key, dimension in given.items() if key not in reward}
        space = (
            {}
            if mode == "reward"
            else dict(others or _default_hyperparameters(config, experiment.task))
        )
        if mode in ("reward", "joint"):
            space |= reward or _default_weights(experiment)
    experiment = _with_integer_arguments(experiment.updated({"search.space": space}))
    experiment = with_implied_conditions(experiment)
    notes = _notes(experiment, left_out=[key for key in given if key not in space])
    return experiment.with_notes(*notes)


def require_valid_space(experiment: Experiment) -> None:
    """Tries the ends of every range and every choice, so that a bad one is refused up front."""
    config = experiment.config
    for key, dimension in (config.search.space or {}).items():
        parents = meeting_conditions(key, config)
        if key in KINDS and not dimension.choices:
            raise InputError(f"search.space.{key}: a name has no range. Write a list of names.")
        if config.search.method == "guided" and (key in KINDS or is_argument(key)):
            raise InputError(
                f"search.space.{key}: the guided search does not vary it. Set search.method: bayes."
            )
        for value in dimension.extremes:
            _require_valid(experiment, {**parents, key: value}, "search.space.")
    for index, values in enumerate(config.search.initial):
        _require_valid(experiment, values, f"search.initial.{index}: ")
        _require_fitting_env(experiment, values, f"search.initial.{index}")
    _require_fitting_arguments(experiment)


def build_space(config: Config) -> Space:
    dimensions, data, integers = config.search.space or {}, config.to_dict(), set()
    for key, dimension in dimensions.items():
        if not dimension.choices:
            highest = config.with_values(
                meeting_conditions(key, config) | {key: dimension.bounds[1]}
            )
            if dimension.integer or type(highest.values([key])[key]) is int:
                integers.add(key)
    keys = {*dimensions, *(parent for d in dimensions.values() for parent in d.when)}
    # A schedule stays whole, for a method that changes more of it than its start.
    schedules = {
        key: value for key in keys if isinstance(value := lookup(data, stored_key(key)), dict)
    }
    return Space(dimensions, config.values(keys) | schedules, integers)


def sample_configs(config: Config, space: Space) -> Iterator[Config]:
    """The given configs, the space's two corners and a fixed sample, for sizing the plan."""
    corners = np.repeat([[0.0], [1.0]], len(space), axis=1)
    points = [*corners, *np.random.default_rng(0).random((_SAMPLES, len(space)))]
    for values in [{}, *config.search.initial, *(space.decode(p.tolist()) for p in points)]:
        try:
            yield config.with_values(values)
        except InputError:
            continue  # a combination that is not valid fails alone when it is proposed


def _default_hyperparameters(config: Config, task: Task) -> dict[str, Any]:
    if not config.algorithm.default_space:
        raise InputError(
            f"search.space: missing, and {config.algorithm.name} has no default one. "
            "Add a dimension such as algorithm.learning_rate: {low: 1e-5, high: 1e-2, log: true}."
        )
    if config.search.goal == "score":
        return config.algorithm.default_space
    shapes: dict[str, Any] = {}
    is_limited = config.env.max_instances or task.recipe.fixed_size
    if not is_limited and config.algorithm.defaults.get("env.n_envs") != 1:
        shapes["env.n_envs"] = _ENVIRONMENTS
    if config.network.encoder == "mlp" and not config.train.init_from:
        shapes["network.hidden"] = _LAYERS
    return config.algorithm.default_space | config.algorithm.speed_space | shapes


def _default_weights(experiment: Experiment) -> dict[str, Any]:
    """A range for each reward term, from leaving it out to ten times its weight."""
    config, terms = experiment.config, experiment.task.terms
    if len(terms) < 2:
        raise InputError(
            f"search.mode: {config.search.mode!r} needs reward terms to weigh, and the environment "
            f"has only {terms[0]!r}. Return info['reward_terms'], or name some in reward.terms."
        )
    weights = config.values(f"reward.weights.{name}" for name in terms)
    ends = {key: WEIGHT_RANGE * (weight or 1.0) for key, weight in weights.items()}
    return {k: {"low": min(0, x), "high": max(0, x)} for k, x in ends.items()}


def _with_integer_arguments(experiment: Experiment) -> Experiment:
    """An argument has no declared type, so its range is whole if its value and its ends are.

    Not so from 0 to 1, which as whole numbers would have been written as choices.
    """
    config = experiment.config
    for key, dimension in (config.search.space or {}).items():
        (low, high), is_open = dimension.bounds, dimension.integer is None and not dimension.choices
        is_whole = not (low % 1 or high % 1) and high - low > 1
        if is_argument(key) and is_open and is_whole and type(config.values([key])[key]) is int:
            own = dimension.model_dump(exclude_defaults=True) | {"integer": True}
            note = f"{key} takes only whole numbers, as it has one now. Or set `integer: false`."
            experiment = experiment.updated({f"search.space.{key}": own}).with_notes(note)
    return experiment


def _notes(experiment: Experiment, left_out: list[str]) -> Iterator[str]:
    config = experiment.config
    space, settings = config.search.space or {}, config.algorithm.data()
    if arguments := [key for key in space if is_argument(key)]:
        compiles = " Each value may compile anew." * (experiment.task.backend == "compiled")
        yield f"Trials train with their own {', '.join(arguments)}, and are scored alike.{compiles}"
    if left_out:
        yield f"search.mode is {config.search.mode}, which leaves out {', '.join(left_out)}."
    if config.score.is_return and any(key.startswith("reward.weights.") for key in space):
        yield (
            "Reward weights are searched, but the score is the environment's own hand-weighted "
            "return, which tends to favour those weights. Set `score` to what you really want."
        )
    normalised = settings.get("normalize_rewards") and "algorithm.normalize_rewards" not in space
    if "reward.scale" in space and normalised:
        yield "algorithm.normalize_rewards cancels reward.scale. Turn it off to search the scale."


def _require_valid(experiment: Experiment, values: Mapping[str, Any], origin: str) -> None:
    try:
        for key in values:
            if not (key.startswith(tuple(x.rstrip("*") for x in _SEARCHABLE)) or is_argument(key)):
                raise InputError(
                    f"{key}: cannot be searched, since trials must share one task. Search "
                    f"{', '.join(_SEARCHABLE)}, {_ARGUMENTS}."
                )
        config = experiment.config.with_values(values)
        if config.train.init_from and _kind_of(config) != _kind_of(experiment.config):
            raise InputError(f"{key}: cannot differ from train.init_from's run. Leave it out.")
        require_feasible(config, experiment.task)
        if values.keys() & KINDS:
            require_possible_changes(config, experiment.task)
    except InputError as error:
        raise InputError(f"{origin}{error}") from None


def _kind_of(config: Config) -> tuple[object, ...]:
    algorithm = config.algorithm
    return algorithm.name, algorithm.adapter, algorithm.actor_kind, config.network.encoder


def _require_fitting_arguments(experiment: Experiment) -> None:
    """Tries the extremes of all arguments side by side, and alone only where that fails."""
    space = experiment.config.search.space or {}
    arguments = {key: dimension for key, dimension in space.items() if is_argument(key)}
    most = max((len(dimension.extremes) for dimension in arguments.values()), default=0)
    for index in range(min(most, _MOST_TRIED)):
        values = {key: x.extremes[index % len(x.extremes)] for key, x in arguments.items()}
        try:
            _require_fitting_env(experiment, values, "search.space")
        except InputError:
            for key, value in values.items():
                own = meeting_conditions(key, experiment.config) | {key: value}
                _require_fitting_env(experiment, own, f"search.space.{key}", arguments[key])


def _require_fitting_env(
    experiment: Experiment, values: Mapping[str, Any], field: str, of: Dimension | None = None
) -> None:
    if not any(map(is_argument, values)):
        return
    try:
        require_fitting(experiment.config.with_values(values), experiment.task, experiment.launcher)
    except InputError as error:
        of_floats = of and not (of.choices or of.integer) and "float" in str(error)
        hint = " For whole numbers, add `integer: true`." if of_floats else ""
        raise InputError(f"{field}: {error}{hint}") from None
