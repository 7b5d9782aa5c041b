"""Multiple-frequencies population-based training (Doulazmi et al., 2025; arXiv 2506.03225)."""

from collections.abc import Iterator, Sequence

import numpy as np

from rltune.config.population import MultiFrequencySettings
from rltune.population.selection import Move, Selection, best_first, comparable


class MultiFrequency(Selection):
    """Subpopulations are runs of slots, from the one that evolves most often to the slowest."""

    settings: MultiFrequencySettings

    def select(self, cycle: int, fitness: Sequence[float], rng: np.random.Generator) -> list[Move]:
        due = [group for group, ratio in enumerate(self.settings.ratios) if cycle % ratio == 0]
        return [move for group in due for move in self._evolve(group, comparable(fitness), rng)]

    def _evolve(self, group: int, fitness: list[float], rng: np.random.Generator) -> Iterator[Move]:
        members, brackets = self.settings.members, self.settings.brackets
        own = range(group * members, (group + 1) * members)
        ranked = best_first(own, fitness)
        for loser in ranked[-brackets.losers :]:
            yield Move(loser, ranked[rng.integers(brackets.winners)], mutate=True)

        outsiders = best_first((slot for slot in range(len(fitness)) if slot not in own), fitness)
        for resident in ranked[brackets.winners + brackets.survivors : -brackets.losers]:
            if fitness[resident] < fitness[outsiders[0]]:
                migrant = outsiders.pop(0)
                # A faster subpopulation's settings are tuned to a shorter horizon, so they stay.
                settings_from = ranked[0] if migrant < own.start else None
                yield Move(resident, migrant, settings_from=settings_from, reason="migrant")
