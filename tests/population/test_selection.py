import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.config.population import (
    MultiFrequencySettings,
    Mutable,
    MutationSettings,
    Odds,
    TournamentSettings,
)
from rltune.errors import InputError, RunError
from rltune.population.breeding import Breeder, Member, next_moves
from rltune.population.multi_frequency import MultiFrequency
from rltune.population.mutation import Mutator
from rltune.population.selection import Move
from rltune.population.tournament import Tournament
from tests.support import configured

RATE = "algorithm.learning_rate"
EXAMPLE = MultiFrequencySettings(
    size=10,
    evolution_frequency_ratios=(1, 2),
    n_winners=1,
    n_open_for_migration=2,
    n_losers=2,
)
FITNESS = [10, 90, 50, 70, 20, 60, 95, 30, 40, 5]
scores = st.one_of(st.integers(-3, 3), st.sampled_from([math.nan, math.inf, -math.inf]))


def bred(cycle, fitness):
    """By slot: the new index, whose weights, whose settings, and whether it is to mutate."""
    rng, members = np.random.default_rng(0), [Member(k, {RATE: k}) for k in range(10)]
    never = MutationSettings(odds=Odds(settings=0, architecture=0, parameters=0))
    breeder = Breeder(Mutator(never, {RATE: Mutable(low=0, high=9)}), [RATE])
    births = breeder.breed(members, MultiFrequency(EXAMPLE).select(cycle, fitness, rng), 0, rng)
    assert all(b.new_optimizer == (b.member.genes[RATE] != b.move.parent) for b in births)
    return {
        b.move.slot: (b.member.id, b.move.parent, b.member.genes[RATE], b.move.mutate)
        for b in births
    }


def test_the_worked_example():
    fast = {0: (11, 1, 1, True), 2: (13, 5, 5, False), 3: (12, 6, 6, False), 4: (10, 1, 1, True)}
    slow = {5: (16, 1, 6, False), 7: (14, 6, 6, True), 8: (17, 3, 6, False), 9: (15, 6, 6, True)}
    assert bred(1, FITNESS) == bred(3, FITNESS) == fast
    assert bred(2, FITNESS) == fast | slow


def test_equal_members_do_not_migrate():
    assert {slot: birth[1] for slot, birth in bred(2, [1] * 10).items()} == {3: 0, 4: 0, 8: 5, 9: 5}


def test_a_resident_that_stays_does_not_use_up_the_candidate():
    births = bred(1, [100, 90, 10, 0, 0, 50, 40, 0, 0, 0])
    assert 1 not in births
    assert births[2][1] == 5


@pytest.mark.parametrize(
    ("members", "brackets"),
    [
        (3, (1, 0, 1, 1)),
        (6, (2, 0, 2, 2)),
        (8, (2, 0, 2, 4)),
        (10, (2, 0, 2, 6)),
        (14, (4, 0, 4, 6)),
    ],
)
def test_default_brackets_and_ratios(members, brackets):
    settings = MultiFrequencySettings(size=4 * members, n_subpopulations=4)
    assert (settings.brackets, settings.ratios) == (brackets, (1, 5, 10, 15))


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"size": 4}, "size: 4"),
        ({"size": 15}, "size: 15"),
        ({"n_subpopulations": 8}, "size: 16"),
        ({"n_subpopulations": 1}, "n_subpopulations: 1"),
        ({"evolution_frequency_ratios": [1]}, "evolution_frequency_ratios"),
        ({"evolution_frequency_ratios": [2, 2]}, "evolution_frequency_ratios"),
        ({"evolution_frequency_ratios": [0, 2]}, "evolution_frequency_ratios.0"),
        ({"n_winners": 0}, "n_winners: 0"),
        ({"n_survivors": -1}, "n_survivors: -1"),
        ({"n_open_for_migration": 0}, "n_open_for_migration: 0"),
        ({"n_losers": 3}, "n_losers: 3"),
        ({"n_winners": 6}, "n_losers: 0"),
        ({"tournament_size": 2}, "tournament_size: unknown key"),
    ],
)
def test_every_constraint_is_checked(settings, field):
    with pytest.raises(InputError, match=f"^population.{field}"):
        configured("CartPole-v1", {"population": settings})


@given(st.lists(scores, min_size=15, max_size=15), st.integers(1, 24))
def test_multi_frequency_moves_only_upwards_and_on_schedule(fitness, cycle):
    settings = MultiFrequencySettings(
        size=15, n_subpopulations=3, evolution_frequency_ratios=(2, 3, 8), n_survivors=1
    )
    moves = MultiFrequency(settings).select(cycle, fitness, np.random.default_rng(0))
    rank = [x if math.isfinite(x) else -math.inf for x in fitness]
    assert len({move.slot for move in moves}) == len(moves)
    assert {m.slot // 5 for m in moves} == {g for g, r in enumerate((2, 3, 8)) if cycle % r == 0}
    for move in moves:
        at_home = move.parent // 5 == move.slot // 5
        assert move.mutate == at_home
        assert rank[move.parent] > rank[move.slot] or (
            at_home and rank[move.parent] == rank[move.slot]
        )
        assert (move.settings_from is not None) == (move.parent // 5 < move.slot // 5)


@given(st.lists(scores, min_size=10, max_size=10), st.booleans())
def test_no_failed_member_stays_or_is_copied(fitness, tournament):
    fitness = [*fitness[:-1], 0]
    selection = Tournament(TournamentSettings()) if tournament else MultiFrequency(EXAMPLE)
    moves = next_moves(selection, 1, fitness, np.random.default_rng(0))
    sources = dict(enumerate(range(10))) | {move.slot: move.parent for move in moves}
    assert len({move.slot for move in moves}) == len(moves)
    assert all(math.isfinite(fitness[source]) for source in sources.values())


@pytest.mark.parametrize("moves", [[Move(0, 2)], [Move(0, 1), Move(0, 0)], [Move(-1, 0)]])
def test_a_methods_impossible_moves_are_refused(moves):
    selection = SimpleNamespace(select=lambda *_: moves)
    with pytest.raises(RunError, match="from 0 to 1"):
        next_moves(selection, 1, [0, 1], None)


def test_a_tournament_picks_each_rank_as_often_as_theory_says():
    selection, rng = Tournament(TournamentSettings(tournament_size=2)), np.random.default_rng(0)
    rounds = [selection.select(1, [3, 9, math.nan, 9], rng) for _ in range(2000)]
    assert {(moves[0].parent, moves[0].mutate) for moves in rounds} == {(3, False)}
    others = [move for moves in rounds for move in moves[1:]]
    assert all(move.mutate for move in others)
    shares = np.bincount([move.parent for move in others]) / len(others)
    assert shares == pytest.approx(np.array([3, 5, 1, 7]) / 16, abs=0.02)
