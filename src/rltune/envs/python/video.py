"""Draws a policy's episodes as a video."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rltune.envs.python.film import MAX_FPS, MAX_PIXELS, Film
from rltune.envs.python.simulator import Simulator
from rltune.envs.recipe import Recipe
from rltune.envs.task import Episodes, Task
from rltune.errors import InputError, RunError, one_line
from rltune.phrases import number
from rltune.policy.policy import Policy, RandomPolicy
from rltune.processes import watchdog
from rltune.seeds import derive


class Video(NamedTuple):
    content: bytes
    frames: int
    is_cut: bool  # at the size limit
    episodes: Episodes


class VideoRecorder:
    """Renders episodes. It runs in a child process, as every Python environment does."""

    def __init__(self, task: Task) -> None:
        self._task = _drawing(task)

    def record(self, policy: Policy, seeds: Sequence[int], suffix: str) -> Video:
        film = Film(_frames_per_second(self._task))
        episodes = self._play(policy, seeds, film)
        return Video(film.encode(suffix), len(film.frames), film.full, episodes)

    def record_best(self, policy: Policy, seeds: Sequence[int], suffix: str) -> Video:
        """The best of the episodes, beside random actions from the same start."""
        fps, sign = _frames_per_second(self._task), self._task.recipe.score.sign
        episodes = self._play(policy, seeds, None)
        seed, halves, captions = seeds[int((sign * episodes.scores).argmax())], [], []
        players = {
            "Untrained, acting at random": RandomPolicy(
                policy.actor.spaces, derive(seed, "random")
            ),
            f"Trained, best of {len(seeds)}": policy,
        }
        for name, player in players.items():
            halves.append(Film(fps, MAX_PIXELS // 4))  # these and their join are held at once
            [score] = self._play(player, [seed], halves[-1]).scores
            captions.append(f"{name}: {number(score)}")
        film = Film.side_by_side(halves, captions)
        return Video(film.encode(suffix), len(film.frames), film.full, episodes)

    def _play(self, policy: Policy, seeds: Sequence[int], film: Film | None) -> Episodes:
        played = []
        with closing(Simulator(self._task)) as simulator:
            simulator.assign(training=False)
            for seed in seeds:
                for _ in _episode(policy, simulator, seed):
                    if film and film.wants_next():
                        with _explaining_failure(self._task):
                            film.add(simulator.render())
                played.append(simulator.outcome())
        return Episodes.join(played)


def _episode(policy: Policy, simulator: Simulator, seed: int) -> Iterator[None]:
    """Yields at each moment that can be drawn."""
    simulator.reset(seed)
    carry, ended = policy.start([seed]), False
    yield
    while not ended:
        mask = None if simulator.mask is None else simulator.mask[None]
        action, carry = policy.act(carry, simulator.features[None], mask)
        if not (result := simulator.step(policy.actor.spaces.env_actions(action)[0])):
            raise RunError("The simulator failed in the middle of an episode. Try again.")
        ended = any(result[1:])
        yield


def _drawing(task: Task) -> Task:
    env = task.recipe.env
    env = env.model_copy(update={"kwargs": {**env.kwargs, "render_mode": "rgb_array"}})
    return replace(task, recipe=replace(task.recipe, env=env))


def _frames_per_second(task: Task) -> float:
    """Reads the frame rate, and checks before any episode that the environment can draw."""
    with _explaining_failure(task), closing(_for_a_look(task.recipe)) as env:
        env.reset(seed=0)
        if np.ndim(env.render()) != 3:
            raise ValueError("render() returned no image")
        return float(env.metadata.get("render_fps") or MAX_FPS)


def _for_a_look(recipe: Recipe) -> Any:
    env = recipe.build()
    return recipe.wrap(env, training=False) if recipe.vector else env


@contextmanager
def _explaining_failure(task: Task) -> Iterator[None]:
    try:
        with watchdog:
            yield
    except Exception as error:
        raise InputError(
            f"env.id: drawing {task.recipe.env.id} led to {one_line(error)}. It must take "
            "render_mode='rgb_array', and return an image from render()."
        ) from None
