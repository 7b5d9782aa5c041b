"""Proximal policy optimisation with the clipped objective (Schulman et al., 2017)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from rltune.algorithms import minibatches
from rltune.algorithms.base import Algorithm, Metrics, Rollout, Settings, Transition
from rltune.algorithms.moments import Moments
from rltune.algorithms.returns import advantages, running_returns
from rltune.config.ppo import PPOSettings
from rltune.errors import InputError
from rltune.networks.actor import normalize
from rltune.networks.distributions import Distribution
from rltune.trees import Tree

_ADAM = optax.scale_by_adam(eps=1e-5)
_FORWARD_TILE = 256
_LOSS_METRICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")


class Agent(NamedTuple):
    params: Tree  # "actor" and "critic"; a shared critic has a head but no trunk
    optimizer: Tree  # over the parameters as one flat vector
    normalizer: Tree
    observations: Moments
    returns: Moments


class Samples(NamedTuple):
    """The rollout as rows to learn from."""

    inputs: Array  # normalised observations
    mask: Tree
    action: Array
    log_prob: Array
    value: Array
    advantage: Array
    target: Array
    alive: Array


class PPO(Algorithm):
    """Its memory is each environment's discounted return so far, which sets the reward's scale."""

    metrics = (*_LOSS_METRICS, "grad_norm", "explained_variance", "epochs")
    shape: int  # rows per gradient tile

    def init(
        self, rng: np.random.Generator, settings: PPOSettings, n_envs: int
    ) -> tuple[Agent, Tree]:
        network, inputs = self.actor.network, self.actor.spaces.observations.width
        if self.actor.initial_carry(1) is not None:
            raise InputError("network.encoder: ppo cannot train a recurrent encoder. Use mlp.")
        actor = self.actor.init(rng, settings.log_std_init)
        normalizer = actor.pop("normalizer")
        trunk, features = network.init_trunk(rng, inputs)
        critic = {"head": network.init_head(rng, features, 1, gain=1.0)}
        if not network.settings.shared:
            critic["trunk"] = trunk
        params = {"actor": actor, "critic": critic}
        moments = Moments.empty(inputs), Moments.empty()
        agent = Agent(params, _new_optimizer(params), normalizer, *moments)
        return agent, np.zeros(n_envs, np.float32)

    def policy(self, agent: Agent) -> Tree:
        return {**agent.params["actor"], "normalizer": agent.normalizer}

    def networks(self, agent: Agent) -> dict[str, Tree]:
        return dict(agent.params)

    def with_networks(self, agent: Agent, networks: dict[str, Tree]) -> Agent:
        return agent._replace(params=networks, optimizer=_new_optimizer(networks))

    def gradient_sizes(self, agent: Agent) -> dict[str, Tree]:
        leaves, tree = jax.tree.flatten(agent.params)
        parts = np.split(np.sqrt(agent.optimizer.nu), np.cumsum([x.size for x in leaves[:-1]]))
        shaped = [part.reshape(x.shape) for part, x in zip(parts, leaves, strict=True)]
        return dict(jax.tree.unflatten(tree, shaped))

    def value(self, agent: Agent, observation: Array) -> Array:
        """The critic's estimate, in units of the normalised reward."""
        return self._forward(agent.params, normalize(jnp, agent.normalizer, observation), None)[1]

    def update(
        self, agent: Agent, memory: Array, rollout: Rollout, settings: Settings, key: Array
    ) -> tuple[Agent, Array, Metrics]:
        rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), rollout.steps)
        count = rollout.length * len(memory)
        # From the normaliser that acted, so the ratio is the true importance weight.
        log_prob = self._behaviour_log_prob(agent, rows, count)

        memory, returns = running_returns(
            rollout.reward, rollout.steps.first, settings["gamma"], memory, rollout.length
        )
        observations = agent.observations.merge(Moments.of(rows.observation, rows.alive))
        normalized = settings["normalize_observations"] & self.actor.spaces.observations.continuous
        agent = agent._replace(
            normalizer=observations.normalizer(normalized),
            observations=observations,
            returns=agent.returns.merge(Moments.of(returns.ravel(), rows.alive)),
        )

        value, advantage = self._estimate(agent, rollout, rows, count, settings)
        spread = Moments.of(advantage, rows.alive)
        standardized = (advantage - spread.mean) / (jnp.sqrt(spread.variance) + 1e-8)
        samples = Samples(
            normalize(jnp, agent.normalizer, rows.observation),
            rows.mask,
            rows.action,
            log_prob,
            value,
            jnp.where(settings["normalize_advantage"] & (count > 1), standardized, advantage),
            value + advantage,
            rows.alive,
        )
        agent, metrics = self._optimize(agent, samples, count, settings, key)
        variance = Moments.of(samples.target, rows.alive).variance
        explained = jnp.where(variance > 0, 1 - spread.variance / variance, 0)
        return agent, memory, {**metrics, "explained_variance": explained}

    def _forward(self, params: Tree, inputs: Array, mask: Tree) -> tuple[Distribution, Array]:
        """Both outputs; the compiler drops whichever the caller ignores."""
        network, actor, critic = self.actor.network, params["actor"], params["critic"]
        features, _ = network.trunk(jnp, actor["trunk"], None, inputs)
        distribution = self.actor.distribution(jnp, actor, features, mask)
        if "trunk" in critic:
            features, _ = network.trunk(jnp, critic["trunk"], None, inputs)
        return distribution, network.head(jnp, critic["head"], features)[:, 0]

    def _behaviour_log_prob(self, agent: Agent, rows: Transition, count: Array) -> Array:
        def log_prob(tile: Transition) -> Array:
            distribution, _ = self.actor(jnp, self.policy(agent), None, tile.observation, tile.mask)
            return jnp.asarray(distribution.log_prob(tile.action))

        return minibatches.map_tiles(log_prob, rows, count, _FORWARD_TILE)

    def _estimate(
        self, agent: Agent, rollout: Rollout, rows: Transition, count: Array, settings: Settings
    ) -> tuple[Array, Array]:
        """Each row's value and advantage. A truncated episode bootstraps from its true end."""
        steps, gamma = rollout.steps, settings["gamma"]

        def values(observation: Array, needed: Array) -> Array:
            def tile_values(tile: tuple[Array, Array]) -> Array:
                value: Array = lax.cond(
                    tile[1].any(), lambda: self.value(agent, tile[0]), lambda: 0.0 * tile[1]
                )
                return value

            tiles = (observation, needed.ravel())
            flat = minibatches.map_tiles(tile_values, tiles, count, _FORWARD_TILE)
            return flat.reshape(needed.shape)

        value = values(rows.observation, steps.alive)
        # Wherever the episode goes on inside the rollout, the next value is already known.
        goes_on = jnp.roll(steps.alive & ~steps.first, -1, 0).at[-1].set(False)
        bootstraps = steps.alive & ~goes_on & ~steps.terminated
        following = jnp.where(bootstraps, values(rows.next_observation, bootstraps), 0)
        following = jnp.where(goes_on, jnp.roll(value, -1, 0), following)

        scale = jnp.where(settings["normalize_rewards"], agent.returns.inverse_rms(), 1)
        errors = jnp.where(steps.alive, scale * rollout.reward + gamma * following - value, 0)
        decay = gamma * settings["gae_lambda"] * goes_on
        return value.ravel(), advantages(errors, decay, rollout.length).ravel()

    def _optimize(
        self, agent: Agent, samples: Samples, count: Array, settings: Settings, key: Array
    ) -> tuple[Agent, Metrics]:
        """Epochs of minibatch steps, until they are done or the KL passes 1.5 x `target_kl`."""
        flat, unravel = ravel_pytree(agent.params)
        in_actor = np.arange(flat.size) < sum(
            x.size for x in jax.tree.leaves(agent.params["actor"])
        )
        rates = jnp.where(in_actor, settings["learning_rate"], settings["value_lr"])
        size = settings["batch_size"]
        per_epoch = minibatches.minibatch_count(count, size)

        def step(state: Tree) -> Tree:
            done, _, flat, optimizer, totals = state
            params = unravel(flat)
            order = minibatches.shuffle_key(jax.random.fold_in(key, done // per_epoch))
            start, stop = minibatches.minibatch_span(done % per_epoch, count, size)

            def tile_gradient(positions: Array, real: Array) -> tuple[Array, Array]:
                rows = minibatches.shuffled(positions, count, order)
                tile = jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds"), samples)
                weights = (real & tile.alive) / (stop - start)
                grads, metrics = jax.grad(self._loss, has_aux=True)(params, tile, weights, settings)
                return ravel_pytree(grads)[0], metrics

            zero = jnp.zeros_like(flat), jnp.zeros(len(_LOSS_METRICS))
            gradient, metrics = minibatches.sum_over_tiles(
                tile_gradient, start, stop, self.shape, zero
            )
            norm = jnp.sqrt(gradient @ gradient)
            gradient *= jnp.minimum(1, settings["max_grad_norm"] / (norm + 1e-6))
            direction, optimizer = _ADAM.update(gradient, optimizer)
            # The first step always counts: all of its KL comes from the normaliser's change.
            too_far = metrics[_LOSS_METRICS.index("approx_kl")] > 1.5 * settings["target_kl"]
            too_far &= done > 0
            flat -= jnp.where(too_far, 0, rates * direction)
            return done + 1, too_far, flat, optimizer, totals + jnp.append(metrics, norm)

        done, _, flat, optimizer, totals = lax.while_loop(
            lambda state: (state[0] < settings["n_epochs"] * per_epoch) & ~state[1],
            step,
            (0, False, flat, agent.optimizer, jnp.zeros(len(_LOSS_METRICS) + 1)),
        )
        metrics = dict(zip((*_LOSS_METRICS, "grad_norm"), totals / done, strict=True))
        agent = agent._replace(params=unravel(flat), optimizer=optimizer)
        return agent, {**metrics, "epochs": done / per_epoch}

    def _loss(
        self, params: Tree, samples: Samples, weights: Array, settings: Settings
    ) -> tuple[Array, Array]:
        distribution, value = self._forward(params, samples.inputs, samples.mask)
        # Bounded so that a far-off action cannot overflow the ratio.
        log_ratio = jnp.minimum(distribution.log_prob(samples.action) - samples.log_prob, 20.0)
        ratio, clip = jnp.exp(log_ratio), settings["clip_range"]
        clipped = jnp.clip(ratio, 1 - clip, 1 + clip)
        policy_loss = -jnp.minimum(ratio * samples.advantage, clipped * samples.advantage)

        reach = settings["clip_range_vf"]
        value_loss = (
            samples.value + jnp.clip(value - samples.value, -reach, reach)
        ) - samples.target
        value_loss = value_loss**2
        entropy = distribution.entropy()

        loss = policy_loss + settings["vf_coef"] * value_loss - settings["ent_coef"] * entropy
        kl, was_clipped = ratio - 1 - log_ratio, abs(ratio - 1) > clip
        metrics = jnp.stack([policy_loss, value_loss, entropy, kl, was_clipped])
        return (loss * weights).sum(), metrics @ weights


def _new_optimizer(params: Tree) -> Tree:
    zeros = np.zeros(sum(leaf.size for leaf in jax.tree.leaves(params)), np.float32)
    return optax.ScaleByAdamState(np.int32(0), zeros, zeros)
