"""Optuna's samplers, proposing points of the unit cube."""

import warnings
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from rltune.config.search import OptunaSettings
from rltune.search.method import Proposal, SearchMethod
from rltune.search.space import Space
from rltune.search.study import Fitness

_TIE_BREAK = 1e-6  # Optuna takes one number, so the learning curve gets this small a say


class Optuna(SearchMethod):
    """An ask/tell method, since Optuna's samplers keep generators and optimisers to themselves."""

    settings: OptunaSettings

    def begin(self, space: Space) -> None:
        super().begin(space)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = self.new_study(int(self._rng.integers(2**31)))
        self._trials: dict[Proposal, optuna.Trial] = {}
        self._sizes = {key: len(each.choices or ()) for key, each in space.dimensions.items()}
        self._distributions: dict[str, BaseDistribution] = {
            key: CategoricalDistribution(range(size)) if size else FloatDistribution(0, 1)
            for key, size in self._sizes.items()
        }

    def new_study(self, seed: int) -> optuna.Study:
        kinds: dict[str, Any] = {
            "tpe": optuna.samplers.TPESampler,
            "cmaes": optuna.samplers.CmaEsSampler,
            "nsga2": optuna.samplers.NSGAIISampler,
            "qmc": optuna.samplers.QMCSampler,
        }
        with warnings.catch_warnings(action="ignore"):  # that some are experimental
            sampler = kinds[self.settings.sampler](seed=seed)
        return optuna.create_study(direction="maximize", sampler=sampler)

    def ask(self, rng: np.random.Generator) -> Proposal:
        trial = self._study.ask(self._distributions)
        drawn = [(trial.params[key], size) for key, size in self._sizes.items()]
        point = tuple((x + 0.5) / size if size else x for x, size in drawn)
        self._trials[proposal := Proposal(point, len(self.rungs) - 1)] = trial
        return proposal

    def tell(self, proposal: Proposal, fitness: Fitness | None) -> None:
        # Optuna ignores failed trials, and would propose their like again.
        value = fitness.score + _TIE_BREAK * fitness.curve if fitness else -np.inf
        if trial := self._trials.pop(proposal, None):
            self._study.tell(trial, value)
            return
        placed = zip(self._sizes.items(), proposal.point, strict=True)
        params = {key: min(int(x * size), size - 1) if size else x for (key, size), x in placed}
        given = optuna.trial.create_trial(
            params=params, distributions=self._distributions, value=value
        )
        self._study.add_trial(given)
