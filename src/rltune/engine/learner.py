"""A learner: a structure, its settings, an agent and the state local to its slot."""

import time
from collections.abc import Collection
from typing import Any

import jax
import numpy as np

from rltune.config.experiment import Config
from rltune.config.fields import Schedule
from rltune.engine.fused import FusedSource
from rltune.engine.hosted import HostedSource
from rltune.engine.messages import LearnerSpec, Part, Revision
from rltune.engine.revision import revise
from rltune.engine.schedules import Controls
from rltune.engine.source import Source
from rltune.engine.split import SplitSource
from rltune.engine.structure import State, Structure
from rltune.envs.host import Host
from rltune.envs.task import Episodes, Task
from rltune.errors import LearnerFailed
from rltune.policy.policy import Policy
from rltune.trees import Arrays, Tree, fill, flatten


class Learner:
    """Lives on a worker. Its state is only ever replaced by one that is finite."""

    config: Config
    structure: Structure
    controls: Controls
    state: State
    source: Source

    def __init__(self, spec: LearnerSpec, task: Task, host: Host | None) -> None:
        self._spec, self._task, self._host = spec, task, host
        self._best: Tree = None
        self._build(spec.config)

    @property
    def steps(self) -> int:
        return int(self.state.local.steps)

    def advance(self, until: int, seconds: float) -> tuple[int, float]:
        """Trains whole rollouts up to `until` steps, or for about `seconds` if that is sooner.

        Returns the steps reached and the seconds spent, compilation aside.
        """
        self.source.prepare(self.state, self.controls)
        started = now = time.perf_counter()
        while self.steps < until:
            rollouts = -((self.steps - until) // self.config.rollout_steps)
            left = min(started + seconds - now, 1.0)
            state, envs = self.source.advance(self.state, self.controls, rollouts, left)
            self._require_finite(state)
            self.state, self.source.envs, now = state, envs, time.perf_counter()
            if now - started >= seconds:
                break
        return self.steps, now - started

    def evaluate(self, episodes: int, seed: int, best: bool) -> Episodes:
        played = self.source.evaluate(self._policy_params(best), episodes, seed)
        if not np.isfinite(played.scores).all():
            raise LearnerFailed(f"step {self.steps:,}: the evaluation score is not finite")
        return played

    def report(self) -> dict[str, Any]:
        """Training metrics, averaged since the last report."""
        local = self.state.local
        tally = jax.tree.map(np.asarray, local.tally)
        self.state = self.state._replace(local=local._replace(tally=self.structure.empty_tally()))
        if not tally.updates:
            return {}

        def named(names: Any, values: Any) -> dict[str, float]:
            return {name: float(f"{x:.6g}") for name, x in zip(names, values, strict=True)}

        data = self.config.algorithm.data()
        used = named(dict(self.structure.fields), tally.settings)
        return {
            "episodes": int(tally.episodes),
            "shaped_return": float(tally.returns / tally.episodes) if tally.episodes else None,
            "terms": named(self._task.terms, tally.terms / tally.steps),
            **named(self.structure.algorithm.metrics, tally.metrics / tally.updates),
            **{k: used[k] for k in data if k == "learning_rate" or isinstance(data[k], Schedule)},
        }

    def keep_as_best(self) -> None:
        self._best = self.state.agent

    def policy(self, best: bool) -> Policy:
        actor = self.structure.algorithm.actor
        return Policy(actor, actor.trim(self._policy_params(best)))

    def snapshot(self, parts: Collection[Part]) -> Arrays:
        return flatten({part: tree for part, tree in self._parts().items() if part in parts})

    def restore(self, arrays: Arrays) -> None:
        """Replaces the parts that `arrays` holds, all or none."""
        parts = self._parts()
        templates = parts | {"best": self.state.agent}
        try:
            for part in parts:
                if any(name.startswith(f"{part}/") for name in arrays):
                    parts[part] = fill(templates[part], arrays, part)
        except ValueError as error:
            raise LearnerFailed(f"the saved state does not fit this config: {error}") from None
        self.state, self._best = State(parts["agent"], parts["local"]), parts["best"]
        self.source.envs = parts["envs"]

    def configure(self, config: Config, agent: Arrays | None) -> None:
        """Takes new settings and, for a copy, another learner's agent. The slot's state stays."""
        same = Structure.of(config, self._task) == self.structure
        if same and config.network == self.config.network:
            self.restore(agent or {})
            self.config, self.controls = config, Controls.of(config, self._task.terms)
            return
        if config.env.n_envs != self.config.env.n_envs:
            raise LearnerFailed("env.n_envs cannot change while a learner runs")
        if agent is None and config.network != self.config.network:
            raise LearnerFailed("a new network needs an agent that was made for it")
        kept = self.snapshot(("local", "envs")) | (agent or self.snapshot(("agent", "best")))
        self.release()
        self._best = None
        self._build(config)
        self.restore(kept)

    def revised(self, agent: Arrays, config: Config, revision: Revision) -> Arrays:
        return revise(agent, config, self._task.spaces, revision)

    def release(self) -> None:
        self.source.release()

    def _build(self, config: Config) -> None:
        task = self._task
        self.config, self.controls = config, Controls.of(config, task.terms)
        self.structure = Structure.of(config, task)
        self.state = self.structure.init(config, self._spec.seed)
        if self._host:
            self.source = HostedSource(self.structure, task, self._host, self._spec.attempt)
        elif self._spec.reshapes and config.network.encoder == "mlp":
            self.source = SplitSource(self.structure, task)
        else:
            self.source = FusedSource(self.structure, task)

    def _parts(self) -> dict[Part, Tree]:
        agent, local = self.state
        return {"agent": agent, "local": local, "envs": self.source.envs, "best": self._best}

    def _policy_params(self, best: bool) -> Tree:
        agent = self._best if best and self._best is not None else self.state.agent
        return self.structure.algorithm.policy(agent)

    def _require_finite(self, state: State) -> None:
        # The normaliser's limit is infinite when it is off; any other infinity soon makes a NaN.
        weights = any(np.isnan(leaf).any() for leaf in jax.tree.leaves(state.agent))
        if weights or not all(np.isfinite(leaf).all() for leaf in state.local.tally):
            raise LearnerFailed(
                f"training diverged between steps {self.steps:,} and {int(state.local.steps):,}: "
                "the loss or the weights are not finite; try a lower algorithm.learning_rate"
            )
