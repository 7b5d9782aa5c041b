"""Tournament selection: every slot gets the best of a few members drawn at random."""

from collections.abc import Sequence

import numpy as np

from rltune.config.population import TournamentSettings
from rltune.population.selection import Move, Selection, best_first


class Tournament(Selection):
    settings: TournamentSettings

    def select(self, cycle: int, fitness: Sequence[float], rng: np.random.Generator) -> list[Move]:
        size = len(fitness)
        order = best_first(reversed(range(size)), fitness)  # the later slot wins a tie
        ranks = rng.integers(size, size=(size, self.settings.tournament_size)).min(1)
        moves = [Move(slot, order[rank], not self.spares(slot)) for slot, rank in enumerate(ranks)]
        if self.settings.elitism:
            moves[0] = Move(0, order[0], moves[0].mutate, reason="elite")
        return moves

    def spares(self, slot: int) -> bool:
        return slot == 0 and not self.settings.mutate_elite
