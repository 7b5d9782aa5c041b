"""Steps a Python environment at random, measures it, and explains the mistakes that show."""

import random
import time
from statistics import fmean, median
from typing import Any

import gymnasium
import numpy as np

from rltune.envs.building.several_rewards import SeveralRewards, are_several
from rltune.envs.magnitudes import unusable_feature, unusable_term
from rltune.envs.python.hidden_state import MOST_INPUTS, Transition
from rltune.envs.python.relabelling import GoalStep
from rltune.envs.readings import (
    SETTLED,
    adds_up,
    as_float,
    constrained_values,
    reported_terms,
    term_values,
)
from rltune.envs.recipe import Recipe
from rltune.envs.scoring import ScoreKeeper
from rltune.errors import InputError, brief, suggest
from rltune.policy.needs import is_near_zero
from rltune.processes import watchdog
from rltune.spaces.goals import DESIRED, has_goals
from rltune.spaces.layout import Spaces
from rltune.spaces.masks import reported_mask
from rltune.trees import Array

DEFAULT_EPISODE_CAP = 10_000
_STEPS, _SECONDS = 300, 0.5  # whichever comes first


class RandomSteps:
    """A short run of random actions. Its public attributes are what that showed."""

    def __init__(self, env: Any, recipe: Recipe) -> None:
        self._env, self._recipe = env, recipe
        self.steps = self.episodes = 0
        self.seconds = 0.0  # of all steps but the first
        self.waiting_seconds = 0.0  # of a typical step, in which this process left its core
        self.draws_globally = False
        self.reset_seconds: list[float] = []
        self.terms: tuple[str, ...] = ()
        self.terms_add_up, self.starts_near_zero = True, False
        self.largest_terms: Any = 0.0
        self.info_keys: set[str] = set()
        self.goal_steps: list[GoalStep] = []  # in a goal environment
        self.transitions: list[Transition] = []  # where observations are small

    def reset(self, seed: int | None) -> tuple[Any, Any]:
        try:
            generators, started = random.getstate(), time.perf_counter()
            with watchdog:
                reply = self._env.reset(seed=seed)
            self.reset_seconds.append(time.perf_counter() - started)
            self.draws_globally |= random.getstate() != generators
        except TypeError as error:
            if "seed" not in str(error):
                raise
            raise self._mistake("define reset(self, *, seed=None, options=None)") from None
        if not (isinstance(reply, tuple | list) and len(reply) == 2 and isinstance(reply[1], dict)):
            raise self._mistake("reset must return (observation, info)")
        return reply[0], reply[1]

    def run(self, spaces: Spaces, observation: Any, info: Any) -> None:
        """Takes the steps, starting from what `reset` returned."""
        rng, keeper = np.random.default_rng(0), ScoreKeeper(self._recipe.score, observation)
        features = self._features(spaces, observation, "after reset")
        self.starts_near_zero = is_near_zero(features)
        generators, waits, goals = random.getstate(), [], has_goals(spaces.observations)
        is_small = len(features) + spaces.actions.width <= MOST_INPUTS and not spaces.groups
        deadline = time.perf_counter() + _SECONDS
        while self.steps < _STEPS and (time.perf_counter() < deadline or self.steps < 3):
            try:
                mask = reported_mask(self._env, observation, info) if spaces.masked else None
                action = spaces.random_action(rng, mask)
            except (ValueError, TypeError) as error:
                raise self._mistake(f"{error}; make it match its space") from None
            goal = np.array(observation[DESIRED]) if goals else None
            computed, started = time.process_time(), time.perf_counter()
            with watchdog:
                reply = self._env.step(action)
            seconds = time.perf_counter() - started
            waits.append(seconds - (time.process_time() - computed))
            if not isinstance(reply, tuple | list) or len(reply) != 5:
                raise self._mistake(
                    "step must return (observation, reward, terminated, truncated, info)"
                )
            observation, reward, terminated, truncated, info = reply
            # A first step may compile or load things that later ones reuse.
            if self.steps:
                self.seconds += seconds
            else:
                deadline = time.perf_counter() + _SECONDS
            terms = self._record(reward, info)
            before = features
            features = self._features(spaces, observation, f"at step {self.steps}")
            if is_small:
                flat = gymnasium.spaces.flatten(self._env.action_space, action)
                step = Transition(before, flat, as_float(reward), features, self.episodes)
                self.transitions.append(step)
            if goals:
                self.goal_steps.append(GoalStep.of(goal, observation, info, terms))
            if self._recipe.score.function and not self.episodes:
                keeper.record(action, observation, reward, terminated, info)
                if terminated or truncated:
                    _try_score_function(keeper)
            if terminated or truncated:
                self.episodes += 1
                observation, info = self.reset(seed=None)
                features = self._features(spaces, observation, "after reset")
                self.starts_near_zero |= is_near_zero(features)
        # The median ignores steps in which other work took the core, and the mean a coarse clock.
        self.waiting_seconds = max(min(median(waits), fmean(waits)), 0.0)
        self.draws_globally |= random.getstate() != generators
        self._require_score_key()

    def _features(self, spaces: Spaces, observation: Any, when: str) -> Array:
        features = spaces.observations.empty()
        try:
            with np.errstate(over="ignore"):
                spaces.observations.write(observation, features)
        except (ValueError, TypeError) as error:
            raise self._mistake(f"{error}; make it match its space") from None
        if problem := unusable_feature(spaces.observations, features, when):
            raise self._mistake(problem)
        return features

    def _record(self, reward: Any, info: Any) -> list[float]:
        if not isinstance(info, dict):
            raise self._mistake(f"step returned {brief(info)} as its info; return a dict")
        if are_several(reward) and not self._recipe.several_rewards:
            raise SeveralRewards
        for name, key in self._recipe.term_keys:
            if key not in info:
                fix = suggest(key, map(str, info)) if info else "Return it in info on every step."
                raise InputError(f"reward.terms.{name}: the step's info has no {key!r}. {fix}")
        try:
            reported = reported_terms(self._recipe.term_keys, reward, info)
            self.terms = self.terms or tuple(reported)
            values, reward = term_values(reported, self.terms), as_float(reward)
        except (ValueError, TypeError) as error:
            problem = f"its reward cannot be read at step {self.steps}: {error}"
            raise self._mistake(problem) from None
        try:
            constrained_values(self._recipe.constraints, info)
        except ValueError as error:
            raise InputError(f"constraints: {error}. Return a number.") from None
        self.steps += 1
        if unusable := unusable_term((*self.terms, "reward"), (*values, reward), self.steps):
            raise self._mistake(unusable)
        self.terms_add_up &= adds_up(values, reward)
        self.largest_terms = np.maximum(self.largest_terms, np.abs(values))
        self.info_keys.update(map(str, info))
        return values

    def _require_score_key(self) -> None:
        score = self._recipe.score
        # Under the other reductions a key may appear only on success, which luck may not reach.
        expected = score.info and score.reduce == "last" and self.episodes
        if expected and score.info not in self.info_keys:
            keys = sorted(self.info_keys - {"reward_terms", SETTLED})
            fix = suggest(score.info, keys) if keys else "Return it by an episode's last step."
            raise InputError(f"score.info: no step reported {score.info!r}. {fix}")

    def _mistake(self, message: str) -> InputError:
        return InputError(f"env.id: {self._recipe.env.id}: {message}.")


def _try_score_function(keeper: ScoreKeeper) -> None:
    try:
        with watchdog:
            keeper.total(DEFAULT_EPISODE_CAP)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{error}. Correct the function.") from None
