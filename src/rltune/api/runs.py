"""Training, tuning and resuming, and using what comes of them."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, cast

from rltune import command_clock
from rltune.api.arguments import Overrides, PathLike
from rltune.api.objects import environment_of, hold_again, merged, remembering, with_references
from rltune.dialects.dialect import Document
from rltune.dialects.loading import Source, find, read_document
from rltune.errors import DETACHED, InputError
from rltune.identity.trust import Trust
from rltune.policy.policy import Policy
from rltune.registry import workflow_entry
from rltune.results.records import Evaluation
from rltune.results.types import ABResult, RunResult, TrainResult, TuneResult
from rltune.runner.callbacks import Callback, checked_callbacks
from rltune.runner.console import Console
from rltune.runner.experiment import Env, Experiment, prepare
from rltune.runner.init_from import source_of
from rltune.runner.launchers.launcher import launcher_for
from rltune.store.runs import find_run, runs_folder
from rltune.workflows import check as checking
from rltune.workflows import launch, resuming
from rltune.workflows.base import Invocation
from rltune.workflows.experiments import ab as pairing
from rltune.workflows.experiments.arms import arms_of
from rltune.workflows.playback import evaluate as evaluating
from rltune.workflows.playback import play as playing
from rltune.workflows.playback import record as recording
from rltune.workflows.playback.record import Recording
from rltune.workflows.resolving import config_of_run, resolve
from rltune.workflows.tune import write_back

Callbacks: TypeAlias = Callback | Sequence[Callback] | None


def tune(
    config: Source = None,
    *,
    env: Env = None,
    algo: str | None = None,
    goal: str | None = None,
    budget: str | float | None = None,
    write: bool = False,
    callbacks: Callbacks = None,
    overrides: Overrides = None,
    seed: int | None = None,
    runs_dir: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    quiet: bool = False,
) -> TuneResult:
    """Searches for settings, confirms them on fresh seeds, and returns the best config and agent.

    `config` is a preset id, a file or a mapping. `env` is an id, a class or a factory. `budget` is
    a time such as "5m", or a number of steps. `overrides` maps dotted keys to values.
    `goal` is "score" or "time". `write` puts a confirmed winner's settings into the config's file.
    `cluster` is "ray", "ray://HOST:PORT", or "slurm", which submits a job and waits for it.
    `callbacks` get a `CallbackEvent` for each evaluation and trial, and return True to stop.
    """
    started = time.monotonic() - command_clock.seconds()
    config, console = with_references(config), _console(quiet, callbacks, cluster)
    options = {"algorithm.name": algo, "search.goal": goal, "search.budget": budget, "seed": seed}
    given = merged(overrides, options)
    target = write_back.target(find(config), given.get("algorithm.name")) if write else None
    with launcher_for(cluster, workers) as launcher:
        experiment = prepare(config, env, given, launcher)
        if target:
            experiment = write_back.with_writable_space(experiment, target)
        runs = runs_folder(runs_dir)
        spec = replace(resolve("tune", experiment, runs), manifest={"write": target})
        return remembering(env, cast(TuneResult, launch.start(spec, runs, console, started)))


def train(
    config: Source = None,
    *,
    env: Env = None,
    algo: str | None = None,
    steps: float | str | None = None,
    budget: str | float | None = None,
    seeds: int | None = None,
    init_from: PathLike | None = None,
    allow_changed: bool = False,
    allow_plugins: bool = False,
    callbacks: Callbacks = None,
    overrides: Overrides = None,
    seed: int | None = None,
    runs_dir: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    quiet: bool = False,
) -> TrainResult:
    """Trains `seeds` learners for `steps` each, and returns the best one's policy.

    `budget` is a time such as "2m", or a number of steps, for all learners together. It replaces
    the config's `train.steps`. With `steps` as well, training ends at whichever comes first.
    A config with a `population` evolves that, and returns its elite's policy.
    `config` may name a run: its config is trained again, or a search's best.
    `init_from` names a run whose agent they start with, and whose config is the default.
    `callbacks` get a `CallbackEvent` for each evaluation, and return True to stop.
    """
    started = time.monotonic() - command_clock.seconds()
    if env is None:
        env = environment_of(init_from if config is None else config)
    config, console = with_references(config), _console(quiet, callbacks, cluster)
    runs, init_from = runs_folder(runs_dir), os.fspath(init_from) if init_from else None
    source: Source | Document = config
    stored = config_of_run(config, runs)
    if init_from and config is None:
        stored = source_of(init_from, runs, allow_changed=allow_changed)[0].leading_config
    if stored:
        document, own = read_document(stored), {"env.id": "given"} if env else {}
        trusted = Trust(stored, runs, allow_plugins).config(document.data, own)
        source = document._replace(data=trusted)
    options = {"algorithm.name": algo, "train.steps": steps, "train.seeds": seeds, "seed": seed}
    given = merged(overrides, options | {"train.budget": budget, "train.init_from": init_from})
    with launcher_for(cluster, workers) as launcher:
        experiment = prepare(source, env, given, launcher)
        spec = resolve("train", experiment, runs, allow_changed=allow_changed)
        return remembering(env, cast(TrainResult, launch.start(spec, runs, console, started)))


def ab(
    config: Source = None,
    *,
    arms: Mapping[str, Mapping[str, Any]],
    seeds: int = 8,
    metrics: Sequence[str] | None = None,
    env: Env = None,
    algo: str | None = None,
    steps: float | str | None = None,
    overrides: Overrides = None,
    seed: int | None = None,
    runs_dir: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    quiet: bool = False,
) -> ABResult:
    """Trains the config and each arm on the same seeds, and tests the differences.

    `arms` maps names to overrides. `metrics` are compared besides the score: `env_steps`, or keys
    of the last step's `info`, each perhaps followed by `:min`.
    """
    started, console = time.monotonic() - command_clock.seconds(), Console(quiet)
    given = merged(overrides, {"algorithm.name": algo, "train.steps": steps, "seed": seed})
    config, arms = with_references(config), {k: with_references(x) for k, x in arms.items()}
    with launcher_for(cluster, workers) as launcher:
        runs = runs_folder(runs_dir)
        found = arms_of(
            lambda own: prepare(config, env, {**given, **own}, launcher), arms, seeds, runs
        )
        spec = pairing.design(found, seeds, metrics)
        return cast(ABResult, launch.start(spec, runs, console, started, env))


def resume(
    run: PathLike = "@last",
    *,
    budget: str | float | None = None,
    env: Env = None,
    objects: Sequence[Callable[..., Any]] = (),
    allow_changed: bool = False,
    callbacks: Callbacks = None,
    runs_dir: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    quiet: bool = False,
) -> RunResult:
    """Continues an interrupted run. `budget`, a new total, also extends a finished search.

    `env` is needed where the run's was a Python object that no file or module holds. So are its
    other `objects`, such as a score function, in a process that did not start the run.
    """
    started = time.monotonic() - command_clock.seconds()
    found, console = find_run(run, runs_folder(runs_dir)), _console(quiet, callbacks, cluster)
    if console.callbacks and not workflow_entry(found.workflow).has_policy:
        raise InputError(
            f"callbacks: {found.id} was made by `{found.workflow}`, and only `train` and `tune` "
            "call them. Leave them out."
        )
    held = hold_again(objects)
    result = resuming.finished(found, budget, env)
    env = environment_of(run) if env is None else env
    if result:
        return remembering(env, result)
    with launcher_for(cluster, workers, allow_changed=allow_changed) as launcher:
        call = Invocation(found, launcher, console, started, env, held, allow_changed=allow_changed)
        return remembering(env, resuming.resume(call, budget))


def evaluate(
    target: PathLike = "@last",
    *,
    episodes: int | None = None,
    reference: bool = False,
    env: Env = None,
    allow_plugins: bool = False,
    overrides: Overrides = None,
    seed: int | None = None,
    runs_dir: PathLike | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Evaluation:
    """Scores a result, a run or a policy file. `reference` plays in Gymnasium's own version."""
    options = {
        "eval.test_episodes": episodes,
        "env.backend": "python" if reference else None,
        "seed": seed,
    }
    given = merged(overrides, options)
    policy, experiment = _open_policy(target, runs_dir, env, given, workers, allow_plugins)
    return evaluating.evaluate(policy, experiment, Console(quiet))


def play(
    target: PathLike = "@last",
    *,
    out: PathLike | None = None,
    episodes: int | None = None,
    best: bool = False,
    env: Env = None,
    allow_plugins: bool = False,
    overrides: Overrides = None,
    seed: int | None = None,
    runs_dir: PathLike | None = None,
    quiet: bool = False,
) -> Evaluation:
    """Writes an MP4 or a GIF of a run's policy, or a policy file's, in the Python environment.

    With `best` it shows the best of the episodes beside untrained play, and `out` may be left to
    the run, whose report then shows it.
    """
    episodes = (playing.BEST_OF if best else 1) if episodes is None else episodes
    options = {"eval.test_episodes": episodes, "env.backend": "python", "seed": seed}
    given = merged(overrides, options)
    file = playing.film_file(out, lambda: find_run(target, runs_folder(runs_dir)), best=best)
    policy, experiment = _open_policy(target, runs_dir, env, given, 1, allow_plugins)
    return playing.play(policy, experiment, file, Console(quiet), best=best)


def record(
    target: PathLike = "@last",
    *,
    out: PathLike | None = None,
    minari: str | None = None,
    episodes: int = 100,
    epsilon: float | Sequence[float] = 0.0,
    env: Env = None,
    allow_plugins: bool = False,
    overrides: Overrides = None,
    seed: int | None = None,
    runs_dir: PathLike | None = None,
    quiet: bool = False,
) -> Recording:
    """Writes a policy's episodes to the HDF5 file `out`, or to Minari's store under an id.

    `epsilon` is the share of random actions. Episodes take turns at several.
    """
    epsilons = list(epsilon) if isinstance(epsilon, Sequence) else [epsilon]
    where = recording.destination(Path(out) if out else None, minari, epsilons)
    given = merged(overrides, {"eval.test_episodes": episodes, "seed": seed})
    opened = _open_policy(target, runs_dir, env, given, 1, allow_plugins, as_tested=False)
    return recording.record(*opened, where, epsilons, Console(quiet))


def check(
    config: Source = None,
    *,
    env: Env = None,
    algo: str | None = None,
    goal: str | None = None,
    budget: str | float | None = None,
    overrides: Overrides = None,
    seed: int | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Validates the config and the environment, and returns the resolved config and the plan."""
    options = {"algorithm.name": algo, "search.goal": goal, "search.budget": budget, "seed": seed}
    given = merged(overrides, options)
    return checking.check(prepare(with_references(config), env, given, workers))


def _console(quiet: bool, callbacks: Callbacks, cluster: str | None) -> Console:
    functions = checked_callbacks(callbacks)
    if functions and cluster in ("slurm", DETACHED):
        raise InputError(
            "callbacks: a Slurm job cannot call functions of this process. Leave them out, or "
            "submit your script itself."
        )
    return Console(quiet, functions)


def _open_policy(
    target: PathLike,
    runs_dir: PathLike | None,
    env: Env,
    overrides: Mapping[str, Any],
    workers: int | None,
    allow_plugins: bool,
    *,
    as_tested: bool = True,
) -> tuple[Policy, Experiment]:
    if env is None and "env.id" not in overrides:
        env = environment_of(target)
    runs = runs_folder(runs_dir)
    return evaluating.open_policy(
        target, runs, env, overrides, workers, allow_plugins, as_tested=as_tested
    )
