"""Makes one agent from another: for a new architecture, with noise, or with a new optimiser."""

from itertools import pairwise

import numpy as np

from rltune.algorithms.base import Algorithm
from rltune.config.experiment import Config
from rltune.engine.messages import Revision
from rltune.engine.structure import algorithm_of
from rltune.networks import surgery
from rltune.networks.layers import Layer
from rltune.networks.network import Network
from rltune.spaces.layout import Spaces
from rltune.trees import Arrays, Tree, fill, flatten, map_named


def revise(arrays: Arrays, after: Config, spaces: Spaces, revision: Revision) -> Arrays:
    """The agent in `arrays`, fitted to the config `after`."""
    before, noise, rng = revision.made_for, revision.noise, np.random.default_rng(revision.seed)
    algorithm, template = _initial(before, spaces, rng)
    agent = map_named(lambda _, leaf: leaf.copy(), fill(template, arrays, "agent"))
    network, networks = algorithm.actor.network, algorithm.networks(agent)
    if noise:
        fresh = algorithm.networks(template)
        if gradients := algorithm.gradient_sizes(agent):
            _revive(network, networks, gradients, fresh, noise.dormant_threshold, rng)
        layers, blanks = (network.layers(each["actor"]) for each in (networks, fresh))
        surgery.perturb(layers, blanks, noise.sd, rng)
    if after.network.widths != before.network.widths:
        algorithm, template = _initial(after, spaces, rng)
        networks = {
            name: _transplanted(network, networks[name], fresh, rng)
            for name, fresh in algorithm.networks(template).items()
        }
    return flatten(algorithm.with_networks(agent, networks), "agent")


def _initial(config: Config, spaces: Spaces, rng: np.random.Generator) -> tuple[Algorithm, Tree]:
    algorithm = algorithm_of(config, spaces)
    return algorithm, algorithm.init(rng, config.algorithm, config.env.n_envs)[0]


def _transplanted(network: Network, old: Tree, fresh: Tree, rng: np.random.Generator) -> Tree:
    """Layers match by position, and the output layer matches the output layer."""
    *hidden, output = network.layers(old)
    *new_hidden, new_output = network.layers(fresh)
    for index, layer in enumerate(new_hidden):
        surgery.inherit(layer, hidden[index] if index < len(hidden) else None, rng)
    surgery.inherit(new_output, output, rng)
    result = {**old, "head": fresh["head"]}
    if "trunk" in old:
        dense = network.encoder.layers(fresh["trunk"]["encoder"])
        result["trunk"] = {**old["trunk"], "latent": fresh["trunk"]["latent"]}
        result["trunk"] |= {"encoder": fresh["trunk"]["encoder"]} if dense else {}
    return result


def _revive(
    network: Network,
    networks: dict[str, Tree],
    gradients: dict[str, Tree],
    fresh: dict[str, Tree],
    threshold: float,
    rng: np.random.Generator,
) -> None:
    # A network without a trunk reads the actor's.
    sharing: list[Layer] = [own["head"][0] for own in networks.values() if "trunk" not in own]
    for name, own in networks.items():
        sizes, blanks = network.layers(gradients[name]), network.layers(fresh[name])
        for index, (layer, reader) in enumerate(pairwise(network.layers(own))):
            shared = name == "actor" and reader is own["head"][0]
            readers = [reader, *(sharing if shared else ())]
            surgery.revive(layer, readers, sizes[index], blanks[index], threshold, rng)
