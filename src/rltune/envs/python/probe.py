"""Builds and tries a Python environment, to describe it as a `Task` and catch mistakes early."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

import gymnasium

from rltune import plugins
from rltune.config.credentials import shareable
from rltune.config.task import Score
from rltune.envs.building.layers import is_in_jax, layers_of
from rltune.envs.building.normalizers import normalizing_layers
from rltune.envs.building.registration import (
    registered_threshold,
    registering_package,
    vector_threshold,
)
from rltune.envs.building.several_rewards import SeveralRewards, declares_several
from rltune.envs.building.team import Team
from rltune.envs.building.vectors import is_vector
from rltune.envs.magnitudes import x64_is_on
from rltune.envs.python import vector_probe
from rltune.envs.python.goal_probe import with_goals
from rltune.envs.python.hidden_state import hidden_state
from rltune.envs.python.random_steps import DEFAULT_EPISODE_CAP, RandomSteps
from rltune.envs.readings import BY_WRAPPERS, SETTLED, TERMS_DIFFER
from rltune.envs.recipe import Recipe, Vector
from rltune.envs.task import Task
from rltune.envs.vector.making import size_parameter, vector_spec
from rltune.errors import InputError, MissingPackage, brief, one_line
from rltune.own_code import line_to_blame, users_line
from rltune.policy.needs import ALONE, Needs
from rltune.processes import watchdog
from rltune.spaces.actions import Choices
from rltune.spaces.gymnasium import read_spaces
from rltune.spaces.layout import Spaces
from rltune.spaces.masks import mask_and_source
from rltune.spaces.nesting import chooses

_SLOW_START = 5.0  # seconds, beyond which a second instance is not built just to time it
_LEAVING_OBSERVATIONS_ALONE = (
    gymnasium.wrappers.ClipReward,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.RecordEpisodeStatistics,
    gymnasium.wrappers.TimeLimit,
)


class Probe:
    """Tries one recipe, in a child process where a crash, a hang or a print does no harm."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._env: Any = None

    def describe(self, reason: str) -> Task | None:
        """Returns the task, or None for an environment that is written in JAX."""
        try:
            with suppress(SeveralRewards):
                return self._describe(reason)
            self.close()
            self._recipe = replace(self._recipe, several_rewards=True)
            return self._describe(reason)
        except InputError:
            raise
        except gymnasium.error.DependencyNotInstalled as error:
            box2d = "box2d" in str(error).lower()
            fix = 'Run: pip install "gymnasium[box2d]"' if box2d else str(error)
            raise MissingPackage(f"env.id: {self._recipe.env.id} lacks a package. {fix}") from None
        except (Exception, SystemExit) as error:
            raise InputError(f"env.id: {self._recipe.env.id}{self._explained(error)}") from None

    def _explained(self, error: BaseException) -> str:
        settings, line = self._recipe.env, users_line(error)
        if isinstance(error, gymnasium.error.DeprecatedEnv | gymnasium.error.VersionNotFound):
            return f": {error}"
        if isinstance(error, gymnasium.error.Error) and self._env is None and not line:
            return f": {error} {_ways_to_name(settings.id)}"
        fix = f"See {line_to_blame(error)}."
        if self._env is None and isinstance(error, TypeError):
            check = f"Check env.kwargs, now {brief(shareable(settings.kwargs))}."
            fix = f"{check} {fix}" if line else check
        elif isinstance(error, FileNotFoundError):
            fix += " Name the file in env.kwargs, or set env.folder to where its path starts."
        return f" raised {one_line(error).removesuffix('.')}. {fix}"

    def close(self) -> None:
        with watchdog, suppress(Exception):
            self._env.close()

    def _describe(self, reason: str) -> Task | None:
        if function := self._recipe.score.function:
            plugins.load(function, "score.function")
        start_seconds = self._build()
        if not self._recipe.vector and declares_several(self._env):
            self._recipe = replace(self._recipe, several_rewards=True)
        base, recipe = self._env, self._recipe
        if is_in_jax(base):
            return None
        if recipe.vector:
            with watchdog:
                vector_probe.require_reachable_normalizers(base, recipe.env.id)
        else:
            _require_single_env(base, recipe.env.id)
        scored = recipe.wrap(base, training=False)
        evaluated = _read_spaces(scored)
        with watchdog:
            threshold = _threshold(scored, base, recipe)
        self._env = recipe.wrap(base, training=True)
        if _read_spaces(self._env) != evaluated:
            raise InputError(
                "env.wrappers: a train_only wrapper changes the observation or action space, so "
                "the policy could not be evaluated. Set train_only: false."
            )
        trial = RandomSteps(self._env, recipe)
        observation, info = trial.reset(seed=0)
        mask, source = mask_and_source(self._env, observation, info)
        masked = isinstance(evaluated.actions, Choices) and mask is not None
        if mask is not None and not masked and chooses(evaluated.actions):
            raise InputError(
                f"env.id: {recipe.env.id} has a mask in {source}, and actions that mix choices "
                "with a Box cannot be masked. Make them all discrete, or remove the mask."
            )
        spaces = replace(evaluated, masked=masked)
        trial.run(spaces, observation, info)
        masks = {ALONE: source} if masked else {}
        if spaces.groups:
            masks = self._env.mask_sources

        limit = recipe.env.max_episode_steps or self._own_limit(scored)
        cap = limit or DEFAULT_EPISODE_CAP
        task = Task(
            replace(recipe, follows_terms=BY_WRAPPERS in trial.terms),
            "python",
            reason,
            spaces,
            trial.terms,
            episode_cap=cap,
            # Trained policies often last several times longer than random ones.
            episode_length=min(cap, 5 * trial.steps / max(trial.episodes, 1)),
            random_length=trial.steps / trial.episodes if trial.episodes else None,
            step_seconds=trial.seconds / (trial.steps - 1),
            reset_seconds=fmean(trial.reset_seconds[1:] or trial.reset_seconds),
            start_seconds=start_seconds,
            waiting_seconds=trial.waiting_seconds,
            draws_globally=trial.draws_globally,
            threshold=threshold,
            largest_terms=tuple(trial.largest_terms.tolist()),
            x64=x64_is_on(),
            terms_add_up=trial.terms_add_up,
            frame_stack=_frame_stack(self._env) if len(spaces.observations.leaves) == 1 else 1,
            info_keys=tuple(sorted(trial.info_keys - {"reward_terms", SETTLED})),
            renders="rgb_array" in (getattr(base, "metadata", None) or {}).get("render_modes", ()),
            hidden_state=hidden_state(trial.transitions),
            notes=_notes(trial, limit, recipe.score),
            needs=Needs(tuple(masks.items()), preprocessing=_preprocessing(base)),
        )
        if recipe.vector:
            task = vector_probe.for_each_row(task, self._env.adapter)
            return _with_normalizers(task, self._env.adapter.env, trial)
        if trial.goal_steps:
            task = with_goals(task, self._env, trial.goal_steps)
        return _with_normalizers(vector_probe.with_native_vector(task), self._env, trial)

    def _own_limit(self, scored: Any) -> int | None:
        with watchdog:
            limit: int | None = (
                self._env.adapter.episode_limit()
                if self._recipe.vector
                else getattr(getattr(scored, "spec", None), "max_episode_steps", None)
            )
        return limit

    def _build(self) -> float:
        """Builds the environment, and returns the seconds that one more instance would take."""
        size = self._recipe.env.n_envs
        with watchdog:
            self._recipe.entry_point()
            modules, started = len(sys.modules), time.perf_counter()
            self._env = self._recipe.build(size)
            seconds = time.perf_counter() - started
        if is_vector(self._env):
            self._recipe = _as_vector(self._recipe, self._env)
        is_timed = len(sys.modules) == modules or seconds > _SLOW_START or is_in_jax(self._env)
        if is_timed and self._has_its_size():
            return seconds
        self.close()  # much of that time went on imports, which happen once
        with watchdog:
            started = time.perf_counter()
            self._env = self._recipe.build(size)
            seconds = time.perf_counter() - started
        if not self._has_its_size():
            raise InputError(
                f"env.id: {self._recipe.env.id} was asked for {size} environments, and gave "
                f"{self._env.num_envs}. Use its num_envs or n_envs parameter, or remove it."
            )
        return seconds

    def _has_its_size(self) -> bool:
        return not self._recipe.vector or self._env.num_envs == self._recipe.vector.size


def _ways_to_name(env_id: str) -> str:
    if ":" in env_id:
        return "Check the id after the colon."
    if package := registering_package(env_id):
        return f"Write {package}:{env_id}, which imports the package that registers it."
    atari = "An Atari game is written ALE/Name-v5. " if env_id.endswith("-v5") else ""
    return f"{atari}A package's id is written package:{env_id}, and your own ./file.py:Name."


def _threshold(scored: Any, base: Any, recipe: Recipe) -> float | None:
    if not recipe.vector:
        return registered_threshold(scored, base, recipe.entry_point(), recipe.env)
    spec = vector_spec(recipe.entry_point(), recipe.env)
    return vector_threshold(spec, recipe.env) if spec else None


def _as_vector(recipe: Recipe, env: Any) -> Recipe:
    made_by, settings = recipe.entry_point(), recipe.env
    if vector_spec(made_by, settings) or size_parameter(made_by, settings.kwargs):
        return replace(recipe, vector=Vector(settings.n_envs, is_fixed=False))
    return replace(recipe, vector=Vector(int(env.num_envs), is_fixed=True))


def _preprocessing(env: Any) -> tuple[str, ...]:
    """The wrappers that a suite adds to a simulator, and `gymnasium.make` would not."""
    kinds = (type(layer) for layer in reversed(layers_of(env)))
    own = (x for x in kinds if x.__module__.startswith("rltune.envs.suites."))
    return tuple(f"{x.__module__}:{x.__name__}" for x in own if not hasattr(x, "train_only"))


def _with_normalizers(task: Task, env: Any, trial: RandomSteps) -> Task:
    """Notes in the task the running normalisers that have given way to rltune's own."""
    found = list(normalizing_layers(env))
    if not found:
        return task
    names = tuple(dict.fromkeys(type(wrapper).__name__ for wrapper, _ in found))
    if task.recipe.env.legacy_wrappers:
        kept = f"env.legacy_wrappers keeps {names[0]}, so scores vary with its unsaved statistics"
        return replace(task, reason=f"{task.reason}; {kept}")  # resume and evaluate show no notes
    normalizes = tuple(sorted({what for _, what in found}))
    note = (
        f"Left out {', '.join(names)}: rltune's own normalisers, which are saved, take over. "
        "Run the policy without them too, as in rltune.without_normalizers(env)."
    )
    checks = "observations" in normalizes and not trial.starts_near_zero
    needs = replace(task.needs, left_out=names, checks_start=checks)
    return replace(task, normalizes=normalizes, needs=needs, notes=(*task.notes, note))


def _frame_stack(env: Any) -> int:
    """The number of stacked frames, or 1 if a later wrapper may have changed them."""
    while type(env) in _LEAVING_OBSERVATIONS_ALONE:
        env = env.env
    if type(env) is gymnasium.wrappers.FrameStackObservation:
        return int(env.stack_size)
    ours = type(env).__module__.startswith("rltune.")
    return getattr(env, "frame_stack", 1) if ours else 1


def _require_single_env(env: Any, name: str) -> None:
    if is_vector(env):
        raise InputError(
            "env.wrappers: they turn a single environment into a vector. Build the vector in a "
            "function, and name that as env.id."
        )
    needed = ("observation_space", "action_space", "reset", "step")
    if missing := [attribute for attribute in needed if not hasattr(env, attribute)]:
        raise InputError(
            f"env.id: {name} gave a {type(env).__name__} without {', '.join(missing)}. "
            "It must be a Gymnasium environment."
        )
    while hasattr(env, "env"):
        if isinstance(env, gymnasium.wrappers.Autoreset):
            raise InputError(f"env.id: {name} has an Autoreset wrapper. Remove it: rltune resets.")
        env = env.env


def _read_spaces(env: Any) -> Spaces:
    if isinstance(env, Team):
        return env.spaces
    _require_single_env(env, "the wrapped environment")
    return read_spaces(env.observation_space, env.action_space)


def _notes(trial: RandomSteps, limit: int | None, score: Score) -> tuple[str, ...]:
    notes = []
    if score.info and score.info not in trial.info_keys:
        notes.append(f"No random step reported {score.info!r} in its info. Check score.info.")
    if not trial.terms_add_up:
        notes.append(f"The reward terms ({', '.join(trial.terms)}) {TERMS_DIFFER}")
    if not limit and not trial.episodes:
        notes.append(
            f"No episode ended in {trial.steps} random steps, so episodes are cut at "
            f"{DEFAULT_EPISODE_CAP:,}. Set env.max_episode_steps to choose the limit."
        )
    return tuple(notes)
