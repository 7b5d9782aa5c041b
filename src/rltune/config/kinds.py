"""What becomes of a config's other settings when a search picks another algorithm or encoder."""

from collections.abc import Mapping
from typing import Any

from rltune.config.algorithm import ALGORITHMS, AlgorithmSettings
from rltune.config.fields import Section
from rltune.config.network import ENCODERS, NetworkSettings
from rltune.config.overrides import lookup

ALGORITHM, ENCODER = KINDS = "algorithm.name", "network.encoder"


def for_other_kinds(
    algorithm: AlgorithmSettings, network: NetworkSettings, values: Mapping[str, Any]
) -> dict[str, Any]:
    """The overrides that go under `values`, where those name another algorithm or encoder."""
    name, encoder = values.get(ALGORITHM), values.get(ENCODER)
    overrides: dict[str, Any] = {}
    if isinstance(encoder, str) and encoder != network.encoder:
        overrides["network"] = _carried(network, ENCODERS.settings(encoder) or NetworkSettings)
    if isinstance(name, str) and name != algorithm.name:
        other = ALGORITHMS.settings(name) or AlgorithmSettings
        overrides["algorithm"] = _carried(algorithm, other)
        if other.rollout_field != algorithm.rollout_field:  # the same names mean other things
            overrides["algorithm"] = {
                k: x for k, x in overrides["algorithm"].items() if k == "gamma"
            }
        overrides |= _network_for(other, network, encoder or network.encoder)
    return overrides


def with_discount(name: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """Another algorithm's section for a stored config: it keeps only gamma, if it has one."""
    discounts = "gamma" in (ALGORITHMS.settings(name) or AlgorithmSettings).model_fields
    return {"name": name} | ({"gamma": lookup(config, "algorithm.gamma")} if discounts else {})


def _carried(settings: Section, other: type[Section]) -> dict[str, Any]:
    """The settings that differ from their defaults, of those that `other` has too."""
    changed = settings.model_dump(mode="json", exclude_defaults=True)
    return {name: value for name, value in changed.items() if name in other.model_fields}


def _network_for(
    algorithm: type[AlgorithmSettings], network: NetworkSettings, encoder: str
) -> dict[str, Any]:
    """An algorithm's own defaults for an MLP, and separate encoders if its critics need them."""
    changed = {f"network.{name}" for name in network.model_dump(exclude_defaults=True)}
    wanted = {
        key: value
        for key, value in algorithm.defaults.items()
        if key.startswith("network.") and key not in changed and encoder == "mlp"
    }
    if network.shared and algorithm.model_construct().trunks(shared=True) > 1:
        wanted["network.shared"] = False
    elif algorithm.model_construct().trunks(shared=network.shared) == 1:
        wanted["network.critic_hidden"] = None
    return wanted
