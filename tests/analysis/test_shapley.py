from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.analysis import importance
from rltune.analysis.design import Design
from rltune.analysis.shapley import Coalitions


def coalitions(players):
    return Coalitions(players, np.random.default_rng(0))


def test_the_glove_game():
    game = coalitions(3)
    left, other, right = game.members.T
    assert game.shapley(1.0 * ((left | other) & right)) == pytest.approx([1 / 6, 1 / 6, 2 / 3])


@pytest.mark.parametrize(("players", "tolerance"), [(1, 1e-9), (7, 1e-9), (20, 0.015 * 20)])
def test_the_airport_game(players, tolerance):
    game, costs = coalitions(players), np.arange(1.0, players + 1)
    values = game.shapley((game.members * costs).max(1))
    assert values == pytest.approx(np.cumsum(1 / costs[::-1]), abs=tolerance)
    assert values.sum() == pytest.approx(players)


@given(st.lists(st.floats(-10, 10), min_size=16, max_size=16))
def test_values_are_mean_marginal_gains_and_monotone_takes_the_best_subset(values):
    game, values, expected = coalitions(4), np.array(values), np.zeros(4)
    for order in permutations(range(4)):
        joined = np.cumsum([0, *(1 << player for player in order)])
        expected[list(order)] += np.diff(values[joined]) / 24
    assert game.shapley(values) == pytest.approx(expected, abs=1e-9)
    best = [max(values[part] for part in range(16) if part & own == part) for own in range(16)]
    assert game.monotone(values).tolist() == best


@pytest.mark.parametrize("players", [5, 15])
def test_only_a_true_pair_interacts(players):
    game = coalitions(players)
    values = game.members @ np.arange(players) - 3.0 * (game.members[:, 1] & game.members[:, 3])
    pairs = game.interactions(values, range(5))
    assert pairs == pytest.approx(dict.fromkeys(pairs, 0) | {(1, 3): -3}, abs=1e-8)


def test_the_four_games_of_an_additive_function():
    grid = [{"a": a, "b": b, "idle": c} for a in (0, 1, 2) for b in (0, 1, 2) for c in "xy"]
    design = Design(grid, {"a": 0, "b": 1})
    best, rng = design.encode({"a": 1, "b": 2, "idle": "y"}), np.random.default_rng(0)
    games = importance.games(design, lambda rows: rows @ [8.0, 2.0, 0], best, rng)
    for name, (a, b) in {
        "ablation": (4, 1),
        "tunability": (8, 1),
        "mistunability": (0, -1),
        "sensitivity": (32 / 3, 2 / 3),
    }.items():
        tolerance = 0.4 if name == "sensitivity" else 1e-9
        assert games[name].values == pytest.approx({"a": a, "b": b, "idle": 0}, abs=tolerance)


def test_the_fewest_players_reach_nine_tenths():
    game = coalitions(4)
    assert importance.fewest(game, game.members @ [5.0, 60, 4, 31]) == [1, 3]


def test_a_switch_and_its_children_are_one_player_and_are_sampled_together():
    rng = np.random.default_rng(0)
    configs = [
        {"rate": rng.random(), "on": bool(i % 2)} | ({"child": rng.random()} if i % 2 else {})
        for i in range(30)
    ]
    design = Design(configs, {"on": False})
    assert (design.players, list(design.baseline)) == (["rate", "on"], ["rate", "on"])
    _, switch, child = design.sample(200, rng).T
    np.testing.assert_array_equal(switch > 0, child >= 0)
