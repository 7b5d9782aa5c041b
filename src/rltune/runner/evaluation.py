"""Scores an agent on fresh episodes: its test, and the confirmation of a threshold."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

from rltune.analysis.diagnostics import SamplingGap
from rltune.analysis.progress import RandomPlay
from rltune.config.experiment import Config
from rltune.engine.evaluators.real_simulator import RealSimulator
from rltune.engine.messages import Evaluate, ExportPolicy, Timed
from rltune.engine.pools.pool import Handle
from rltune.envs.baselines import Baseline
from rltune.envs.task import Episodes
from rltune.errors import Cancelled, InputError, RunError
from rltune.policy.policy import Policy
from rltune.results.diagnostics import random_play
from rltune.results.judging import BaselineResult, breach
from rltune.results.records import Evaluation, clearly_reaches
from rltune.runner.job import Job
from rltune.runner.session import Session
from rltune.seeds import derive

RANDOM_EPISODES = 8
# A policy that is better in its twin comes to the real check again and again. Twenty tries at
# three standard errors pass by luck about as often as one try at two.
_REAL_ERRORS = 3
_FEWEST_FOR_A_GAP = 4  # episodes
_SPARE_GRACE = 0.2  # of the grace, for each sample that is played beside a test

Share: TypeAlias = tuple[Evaluate, Episodes]  # what was asked for, and what was played


class Evaluator(ABC):
    """Scores one agent. If that trains in a twin, the `real` simulator has the last word."""

    _cut_at: int | None = None  # the step at which a time budget ends episodes
    _grace = 0.0  # seconds that it has, however late it is

    def __init__(self, config: Config, session: Session, real: RealSimulator | None) -> None:
        self._config, self._session, self._real = config, session, real

    @abstractmethod
    def policy(self) -> Policy: ...

    @abstractmethod
    def _shares(self, seed: int, seconds: float, *, final: bool) -> list[Share]:
        """Plays `eval.test_episodes` where the agent trains, or as many as fit the seconds."""

    @abstractmethod
    def _ask(self, requests: Sequence[Evaluate]) -> list[Episodes]:
        """Plays them side by side if it can, where the agent trains."""

    @property
    def seconds_left(self) -> float:
        return math.inf

    def play(self, seed: int) -> Evaluation:
        """Plays `eval.test_episodes` where the agent trains, and never on held-out data."""
        return self._summary_of(self._shares(seed, self.seconds_left, final=False))

    def test(self, seed: int, *, final: bool, reported: bool = False) -> Evaluation:
        """The score on fresh episodes. If it is to be `reported`, others play them too."""
        baseline, started = self._config.baseline if reported else None, time.monotonic()
        seconds = self.seconds_left / (2 if baseline else 1)
        if self._real:
            asked = Evaluate(self._config.eval.test_episodes, seed, final=final, seconds=seconds)
            shares = [(asked, self._replay([asked])[0])]
        else:
            shares = self._shares(seed, seconds, final=final)
        test = self._summary_of(shares)
        if not reported:
            return test
        each = (time.monotonic() - started) * len(shares) / test.episodes
        compared = self._against(baseline, shares) if baseline else None
        # A lost process has taken the agent with it, but not its score.
        with suppress(RunError):
            test = self._with_random(test, shares[0][0], each)
            test = replace(test, sampling=self._sampling_gap(*shares[0], each))
        return replace(test, baseline=compared)

    def summary(self, played: Episodes) -> Evaluation:
        return Evaluation.of(played, cut_at=self._cut_at)

    def confirms_threshold(self, played: Evaluation, real_seed: int) -> bool:
        """Whether episodes from `play` clear `train.stop_at`, and then real ones do too."""
        complete = played.episodes >= self._config.eval.test_episodes
        return complete and clearly_reaches(played, self._config) and self.holds_in_real(real_seed)

    def holds_in_real(self, seed: int) -> bool:
        """Whether the real simulator's episodes clear `train.stop_at`. True if there is none."""
        if not self._real:
            return True
        played = self._real.play(self.policy(), self._config.eval.test_episodes, seed)
        return clearly_reaches(Evaluation.of(played), self._config, _REAL_ERRORS)

    def _summary_of(self, shares: Sequence[Share]) -> Evaluation:
        return self.summary(Episodes.join([played for _, played in shares]))

    def _replay(self, requests: Sequence[Evaluate]) -> list[Episodes]:
        """Plays where the test does."""
        if not (real := self._real):
            return self._ask(requests)
        [asked] = requests
        player = Baseline(asked.baseline) if asked.baseline else self.policy()
        return [real.play(player, asked.episodes, asked.seed, asked.seconds, final=asked.final)]

    def _against(self, baseline: str, shares: Sequence[Share]) -> BaselineResult:
        """However the baseline fails, the run has its result."""
        how: dict[str, Any] = {"baseline": baseline, "seconds": max(self.seconds_left, self._grace)}
        requests = [replace(asked, episodes=len(x.scores), **how) for asked, x in shares]
        try:
            own = self._replay(requests)
        except (RunError, InputError) as error:
            if self._session.stopping.is_set():
                raise Cancelled from None
            return BaselineResult.failed(baseline, error)
        agent = [x.first(len(y.scores)) for (_, x), y in zip(shares, own, strict=True)]
        sign = self._config.score.sign
        return BaselineResult.of(baseline, Episodes.join(agent), Episodes.join(own), sign)

    def _with_random(self, test: Evaluation, asked: Evaluate, episode_seconds: float) -> Evaluation:
        """On the test's data. The diagnostics have it already, unless that is held out."""
        known = random_play(self._session.journal)
        if known and not self._session.task.holds_data_out:
            score, broken, count = known.mean, known.breach, known.episodes
        elif episodes := self._spare_episodes(episode_seconds):
            [played] = self._ask([replace(asked, episodes=episodes, at_random=True)])
            score, broken, count = float(played.scores.mean()), breach(played), len(played.scores)
        else:
            return test
        feasible = not broken if test.constraints else None
        return replace(test, random_score=score, random_feasible=feasible, random_episodes=count)

    def _sampling_gap(
        self, test: Evaluate, played: Episodes, episode_seconds: float
    ) -> SamplingGap | None:
        episodes = min(self._spare_episodes(episode_seconds), len(played.scores))
        if not self._config.algorithm.samples or episodes < _FEWEST_FOR_A_GAP:
            return None
        asked = replace(test, episodes=episodes)
        [other] = self._ask([replace(asked, other_way=True)])
        [own] = self._ask([asked]) if self._real else [played]
        if len(other.scores) < _FEWEST_FOR_A_GAP or breach(other) > breach(own):
            return None
        pair = own.scores[: len(other.scores)], other.scores
        likeliest, sampled = pair if self._config.eval.deterministic else pair[::-1]
        error = (sampled - likeliest).std(ddof=1) / math.sqrt(len(sampled))
        return SamplingGap(float(likeliest.mean()), float(sampled.mean()), float(error))

    def _spare_episodes(self, episode_seconds: float) -> int:
        """Those of a small sample that there is time for."""
        seconds = max(self.seconds_left, _SPARE_GRACE * self._grace)
        most = min(RANDOM_EPISODES, self._config.eval.test_episodes)
        return int(min(most, seconds / max(episode_seconds, 1e-9)))


class LearnerEvaluator(Evaluator):
    """Scores a learner's current agent or its `best` one, within its job's allowance of time."""

    def __init__(
        self,
        session: Session,
        job: Job,
        learner: Handle,
        *,
        best: bool,
        on_work: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        super().__init__(job.config, session, session.real if job.real else None)
        self._allowance, self._learner = job.allowance, learner
        self._cut_at, self._grace = job.allowance.episode_steps, job.allowance.grace
        self._best, self._on_work = best, on_work

    def test(self, seed: int, *, final: bool, reported: bool = False) -> Evaluation:
        seconds = max(min(self.seconds_left, self._allowance.test_seconds), self._grace)
        self._allowance = replace(self._allowance, end=self._session.elapsed + seconds)
        return super().test(seed, final=final, reported=reported)

    def play_for_choice(self, episodes: int, seed: int) -> Evaluation:
        """Plays where the agent trains, and never on held-out data."""
        seconds = max(self.seconds_left, self._allowance.grace)
        return self.summary(self._run(Evaluate(episodes, seed), seconds))

    def policy(self) -> Policy:
        return self._session.pool.call(self._learner, ExportPolicy(self._best))

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._allowance.end - self._session.elapsed)

    def holds_in_real(self, seed: int) -> bool:
        started = time.monotonic()
        holds = super().holds_in_real(seed)
        if self._real:
            self._on_work(time.monotonic() - started)
        return holds

    def validate(self) -> Episodes:
        """Plays the episodes that all learners of a run meet, which makes them comparable."""
        episodes, seed = (
            self._config.eval.episodes,
            derive(self._config.seed, "validation episodes"),
        )
        asked = Evaluate(episodes, seed, steers=not self._best)
        return self._run(asked, self._seconds_for(episodes))

    def play_anew(self, episodes: int, seed: int, *, as_trained: bool = False) -> Evaluation:
        """Other episodes than the validation's, within the same share of the time."""
        asked = Evaluate(episodes, seed, as_trained=as_trained)
        return self.summary(self._run(asked, self._seconds_for(episodes)))

    def play_at_random(self) -> RandomPlay:
        """What random actions score, for the diagnostics to compare with."""
        config, actions = self._config, self._session.task.spaces.of_agents[0].actions
        episodes = min(config.eval.episodes, RANDOM_EPISODES)
        at_random = Evaluate(episodes, derive(config.seed, "random"), at_random=True)
        played = Evaluation.of(self._run(at_random, self._seconds_for(episodes)))
        width = 0 if actions.kind == "discrete" else actions.width
        error = played.std / math.sqrt(played.episodes)
        hidden = self._session.task.hidden_state
        return RandomPlay(played.mean, error, width, played.breach, played.episodes, hidden)

    def _shares(self, seed: int, seconds: float, *, final: bool) -> list[Share]:
        asked = Evaluate(self._config.eval.test_episodes, seed, final=final, seconds=seconds)
        return [(asked, self._run(asked, seconds))]

    def _ask(self, requests: Sequence[Evaluate]) -> list[Episodes]:
        return [self._run(asked, asked.seconds) for asked in requests]

    def _seconds_for(self, episodes: int) -> float:
        """The time that `episodes` may take, which leaves the test its share."""
        share = episodes / (episodes + self._config.eval.test_episodes)
        left, test = self.seconds_left, self._allowance.test_seconds
        spare = left - test if test < left else 0.0
        return min(max(share * left, spare), self._allowance.validation_seconds)

    def _run(self, evaluate: Evaluate, seconds: float) -> Episodes:
        cut_at = self._allowance.episode_steps
        evaluate = replace(evaluate, best=self._best, seconds=seconds, episode_steps=cut_at)
        played, work = self._session.pool.call(self._learner, Timed(evaluate))
        self._on_work(work)
        return played
