from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.config.population import Mutable, MutationSettings, Odds
from rltune.population.mutation import ACTIVATION, HEAD, HEAD_ACTIVATION, HIDDEN, LATENT, Mutator

GENES = {HIDDEN: [64], LATENT: 64, HEAD: [64], ACTIVATION: "relu", HEAD_ACTIVATION: None}


def only(kind, space=None, **settings):
    odds = dict.fromkeys(Odds.model_fields, 0) | {kind: 1}
    return Mutator(MutationSettings(odds=odds, **settings), space or {})


def outcomes(mutator, genes, key):
    rng = np.random.default_rng(0)
    return {str((genes | mutator.draw(genes, rng, forced=False)[1])[key]) for _ in range(400)}


@pytest.mark.parametrize(
    ("value", "low", "high", "expected"),
    [
        (128, 8, 1024, {"102", "153"}),
        (4, 1, 10, {"3", "5"}),
        (1, 1, 10, {"1", "2"}),
        (1e-3, 1e-4, 1.1e-3, {"0.0008", "0.0011"}),
        (-1.0, -10, 0, {"-0.8", "-1.2"}),
        (0.0, 0, 10, {"0.0", "0.5"}),
    ],
)
def test_a_setting_shrinks_or_grows_within_its_range(value, low, high, expected):
    assert (
        outcomes(only("settings", {"x": Mutable(low=low, high=high)}), {"x": value}, "x")
        == expected
    )


def test_kinds_follow_their_odds_and_a_forced_mutation_is_never_none():
    mutator, rng = Mutator(MutationSettings(), {}), np.random.default_rng(0)
    kinds = Counter(mutator.draw(GENES, rng, forced=False)[0] for _ in range(3000))
    expected = {"none": 1200, "settings": 600, "architecture": 600, "parameters": 600}
    assert dict(kinds) == pytest.approx(expected, abs=80)
    assert "none" not in {mutator.draw(GENES, rng, forced=True)[0] for _ in range(50)}
    assert only("none").draw(GENES, rng, forced=True) == ("none", {})


def test_the_limits_of_each_architecture_operation():
    limits = {
        "hidden": {"low": 32, "high": 96},
        "latent": {"low": 48, "high": 80},
        "head_layers": {"low": 1, "high": 2},
    }
    widths = only("architecture", new_layer=0, limits=limits)
    assert outcomes(widths, GENES, HIDDEN) == {"[48]", "[64]", "[80]", "[96]"}
    assert outcomes(widths, GENES, LATENT) == {"56", "64", "72"}
    layers = only("architecture", new_layer=1, limits=limits)
    assert outcomes(layers, GENES, HEAD) == {"[64, 64]", "[80]", "[96]", "[128]"}
    assert "[64]" in outcomes(layers, GENES | {HEAD: [64, 32]}, HEAD)


def test_an_activation_always_becomes_another():
    assert outcomes(only("activation"), GENES, ACTIVATION) == {"elu", "gelu"}


@given(st.integers(0, 1000))
def test_any_lineage_stays_within_its_limits(seed):
    space = {"count": Mutable(low=2, high=9), "rate": Mutable(low=1e-4, high=1e-2)}
    mutator, rng = Mutator(MutationSettings(new_layer=0.5), space), np.random.default_rng(seed)
    genes = GENES | {"count": 3, "rate": 1e-3}
    genes |= mutator.sample(genes, rng)
    for _ in range(100):
        genes |= mutator.draw(genes, rng, forced=True)[1]
        assert genes["count"] in range(2, 10)
        assert 1e-4 <= genes["rate"] <= 1e-2
        assert len(genes[HIDDEN]) == 1
        assert len(genes[HEAD]) <= 3
        assert all(8 < width <= 256 for width in [*genes[HIDDEN], *genes[HEAD], genes[LATENT]])
