"""Fits a config to a budget: its simulators, rollouts, episodes and replay buffer."""

import math
from typing import Any

from rltune.config.experiment import Config, EvalSettings
from rltune.config.search import BudgetSpec
from rltune.engine.resources import sizes
from rltune.engine.resources.allocation import Allocation
from rltune.envs.task import Task
from rltune.results.records import LearnerRecord
from rltune.runner import judging
from rltune.runner.allowance import allowance_for
from rltune.runner.experiment import Experiment
from rltune.runner.session import Session

_START_SHARE = 0.04  # of a time budget, to build and reset one learner's environments
# A rollout cannot be stopped, so under a time budget it is a small part of it.
_MIN_UPDATES = {"steps": 8, "seconds": 40}
_USEFUL_ROLLOUT = 32  # steps of each environment, which fewer environments make room for
_VALIDATION_SHARE, _MOST_FOR_A_VALIDATION = 0.003, 0.03  # of a time budget
_LONG_VALIDATION = 0.5  # seconds, beyond which more points on the curve tell more than episodes
_MOST_FOR_A_POINT, _FEWEST_FOR_A_POINT = 0.005, 4  # of a time budget, so that twenty fit; episodes
_MIN_EPISODES, _USUAL_EPISODES = 2, (8, 64)
TEST_SHARE = 0.04  # of a time budget
_REPLAY_BYTES = 2**28  # up to which a buffer grows beyond `train.steps`
_SMALL_REPLAY_BYTES = 2**26  # below which one is never cut
_FASTEST_REPLAY = 50_000  # steps a second
_SAVED_BYTES_A_SECOND = 6e7  # from a worker to its checkpoint, and on to the run's best


def fitted_to(
    experiment: Experiment, budget: BudgetSpec, allocation: Allocation, *, scouts: bool = False
) -> dict[str, Any]:
    """The overrides without which the budget would go to starting, or to a few updates.

    `scouts` are judged by their curves, which need points more than each point needs episodes.
    """
    config, task, lanes = experiment.config, experiment.task, allocation.helpers or 1
    if config.algorithm.offline:
        return {}
    timed, n_envs, steps = budget.unit == "seconds", config.env.n_envs, budget.amount
    if timed and (each := task.start_seconds + task.reset_seconds):
        n_envs = min(n_envs, lanes * max(1, int(_START_SHARE * budget.amount / each)))
    if timed:
        steps *= lanes / sizes.seconds_per_step(config, task)
    rollout, length = steps / _MIN_UPDATES[budget.unit], config.algorithm.rollout_length
    if timed and n_envs * length > rollout:
        n_envs = min(n_envs, lanes * max(1, int(rollout / min(length, _USEFUL_ROLLOUT) / lanes)))
    n_envs = task.recipe.fixed_size or n_envs
    wanted = {
        "env.n_envs": n_envs,
        f"algorithm.{config.algorithm.rollout_field}": max(1, min(length, int(rollout / n_envs))),
        "eval.episodes": _validation_episodes(config, task, budget, lanes, scouts=scouts),
    }
    return {key: wanted[key] for key, now in config.values(wanted).items() if wanted[key] != now}


def with_room_for(config: Config, task: Task, budget: BudgetSpec) -> Config:
    """Raises `train.steps` where it would cap the replay buffer below what the budget buys."""
    if not (kept := config.algorithm.replayed(config.train.steps)):
        return config
    steps = budget.amount * (_FASTEST_REPLAY if budget.unit == "seconds" else 1)
    affordable = _REPLAY_BYTES * kept / sizes.replay_bytes(config, task)
    wanted = config.algorithm.replayed(int(min(steps, affordable)))
    return config.updated({"train.steps": wanted}) if wanted > kept else config


def fillable(config: Config, task: Task, budget: BudgetSpec, lanes: int) -> int:
    """The transitions to keep room for: fewer than the config's, if it could never fill those."""
    kept = config.algorithm.replayed(config.train.steps)
    cheap = _SMALL_REPLAY_BYTES * kept / sizes.replay_bytes(config, task)
    return int(min(kept, max(cheap, sizes.most_steps(config, task, budget, lanes), 1)))


def episode_seconds(task: Task, record: LearnerRecord, cut_at: int | None) -> float:
    """The time of one of a learner's evaluation episodes: measured, or else a guess."""
    if record.best:
        return record.episode_seconds
    length = min(task.episode_length, cut_at or math.inf)
    return sizes.episode_seconds(task, length) if task.backend == "python" else 0.0


def closing_seconds(
    session: Session, config: Config, budget: BudgetSpec, record: LearnerRecord
) -> float:
    """The time for a learner's last validation and save, and a test of one episode at least."""
    allowance = allowance_for(session.task, budget)
    episode = episode_seconds(session.task, record, allowance.episode_steps)
    planned = min(config.eval.episodes * episode, allowance.validation_seconds)
    validation = record.validation_seconds if record.latest else planned
    episodes = config.eval.test_episodes
    test = session.real.seconds_for(episodes) if session.real else episodes * episode
    players = 2 if config.baseline else 1
    test = max(players * episode, min(players * test, TEST_SHARE * budget.amount))
    return validation + test + _replay_saving_seconds(config, session.task, record.steps)


def _replay_saving_seconds(config: Config, task: Task, steps: int) -> float:
    """A guess, since earlier saves were of a buffer that was emptier."""
    if not (kept := config.algorithm.replayed(config.train.steps)):
        return 0.0
    return min(steps / kept, 1) * sizes.replay_bytes(config, task) / _SAVED_BYTES_A_SECOND


def _validation_episodes(
    config: Config, task: Task, budget: BudgetSpec, lanes: int, *, scouts: bool
) -> int:
    """The default number follows their cost. Any number is cut where it would eat the budget."""
    episodes = config.eval.episodes
    if budget.unit == "steps" or task.backend != "python":
        return judging.validation_episodes(config, task, budget.amount)
    cap = allowance_for(task, budget).episode_steps or task.evaluation_cap
    expected = sizes.episode_seconds(task, min(cap, task.episode_length)) / lanes
    if episodes == EvalSettings().episodes:
        longest = sizes.episode_seconds(task, min(cap, 10 * task.episode_length)) / lanes
        fewest, most = _USUAL_EPISODES
        seconds = _VALIDATION_SHARE * budget.amount
        seconds = max(min(seconds, _LONG_VALIDATION), seconds / 3)
        episodes = min(max(int(seconds / longest), fewest), most)
        if scouts and episodes == fewest and not config.constraints:
            whole = sizes.episode_seconds(task, cap) / lanes
            fitting = int(_MOST_FOR_A_POINT * budget.amount / whole)
            episodes = min(max(fitting, _FEWEST_FOR_A_POINT), episodes)
    affordable = int(_MOST_FOR_A_VALIDATION * budget.amount / expected)
    return min(episodes, max(affordable, _MIN_EPISODES))
