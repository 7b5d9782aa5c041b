"""A search method, a selection method, an encoder and an algorithm, each with its own settings.

rltune tune --env CartPole-v1 --budget 30s --set search.method=./examples/plugins.py:HillClimb
rltune train --env CartPole-v1 --steps 5e4 --set population.method=./examples/plugins.py:Truncation
rltune train --env CartPole-v1 --set network.encoder=./examples/plugins.py:Fourier
rltune train --env CartPole-v1 --algo ./examples/plugins.py:PolicyGradient
"""

from types import ModuleType
from typing import Any

import numpy as np

from rltune import extend


class HillClimb(extend.SearchMethod):
    """Tries a random step away from the best point so far."""

    class Settings(extend.SearchSettings):
        step: float = 0.15

    best: tuple[extend.Fitness, tuple[float, ...]] | None = None

    def ask(self, rng: np.random.Generator) -> extend.Proposal:
        centre = self.best[1] if self.best else np.full(self.dimensions, 0.5)
        point = rng.normal(centre, self.settings.step).clip(0, 1)
        return extend.Proposal(tuple(point.tolist()), rung=len(self.rungs) - 1)

    def tell(self, proposal: extend.Proposal, fitness: extend.Fitness | None) -> None:
        if fitness and (not self.best or fitness > self.best[0]):
            self.best = fitness, proposal.point


class Truncation(extend.Selection):
    """The worst members become mutated copies of the best."""

    class Settings(extend.PopulationSettings):
        share: float = 0.25

    def select(self, cycle: int, fitness: Any, rng: np.random.Generator) -> list[extend.Move]:
        order = np.argsort(np.negative(fitness))  # a failed member's NaN sorts last
        count = round(self.settings.share * len(order))
        return [extend.Move(order[-1 - rank], order[rank], mutate=True) for rank in range(count)]


class Fourier(extend.Encoder):
    """Learned sine features. `xp` is JAX in training and NumPy in the saved policy."""

    class Settings(extend.NetworkSettings):
        features: int = 32

    def init(self, rng: np.random.Generator, inputs: int) -> tuple[Any, extend.Width]:
        count = self.settings.features
        params = {
            "frequencies": rng.normal(0, 0.5, (inputs, count)).astype(np.float32),
            "phases": rng.uniform(-np.pi, np.pi, count).astype(np.float32),
        }
        return params, extend.Width.exact(count)

    def apply(self, xp: ModuleType, params: Any, carry: Any, x: Any) -> tuple[Any, Any]:
        return xp.sin(x @ params["frequencies"] + params["phases"]), carry


class PolicyGradient(extend.Algorithm):
    """One step of plain gradient ascent per rollout, on rewards discounted to the rollout's end."""

    class Settings(extend.AlgorithmSettings):
        learning_rate: extend.Scheduled = 0.1
        gamma: float = 0.97

    metrics = ("loss",)

    def init(self, rng: np.random.Generator, settings: Any) -> Any:
        return self.actor.init(rng)

    def policy(self, agent: Any) -> Any:
        return agent

    def update(
        self, agent: Any, memory: Any, rollout: extend.Rollout, settings: Any, key: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        import jax
        import jax.numpy as jnp

        def discount(later: Any, step: Any) -> tuple[Any, Any]:
            reward, ended = step
            now = reward + settings["gamma"] * later * ~ended
            return now, now

        steps = rollout.steps
        history = rollout.reward, steps.terminated | steps.truncated
        returns = jax.lax.scan(discount, 0 * rollout.reward[0], history, reverse=True)[1].ravel()
        rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), steps)
        advantage = returns - returns.mean(where=rows.alive)
        advantage /= returns.std(where=rows.alive) + 1e-8

        def loss(weights: Any) -> Any:
            distribution, _ = self.actor(jnp, agent | weights, None, rows.observation, rows.mask)
            return -(distribution.log_prob(rows.action) * advantage).mean(where=rows.alive)

        weights = {name: part for name, part in agent.items() if name != "normalizer"}
        value, gradient = jax.value_and_grad(loss)(weights)
        weights = jax.tree.map(lambda w, g: w - settings["learning_rate"] * g, weights, gradient)
        return agent | weights, memory, {"loss": value}
