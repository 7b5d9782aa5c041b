"""Optuna's multivariate TPE with its median pruner, as a search method of rltune's.

Both have rl-zoo's settings: ten random trials first, and no pruning in a trial's first third.
"""

import warnings

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from rltune.extend import Proposal, SearchMethod

STARTUP = 10


class PrunedTPE(SearchMethod):
    def begin(self, space) -> None:
        super().begin(space)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = int(self._rng.integers(2**31))
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(multivariate=True, seed=seed)
        pruner = optuna.pruners.MedianPruner(n_startup_trials=STARTUP)
        self.study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        self.sizes = {key: len(each.choices or ()) for key, each in space.dimensions.items()}
        self.distributions = {
            key: CategoricalDistribution(range(size)) if size else FloatDistribution(0, 1)
            for key, size in self.sizes.items()
        }
        self.trials, self.going_on = {}, []

    def ask(self, rng: np.random.Generator) -> Proposal:
        if self.going_on:
            return self.going_on.pop(0)
        trial = self.study.ask(self.distributions)
        drawn = ((trial.params[key], size) for key, size in self.sizes.items())
        point = tuple((x + 0.5) / size if size else x for x, size in drawn)
        self.trials[point] = trial
        return Proposal(point, 0)

    def tell(self, proposal: Proposal, fitness) -> None:
        if not (trial := self.trials.pop(proposal.point, None)):
            return  # the config as given, which Optuna's users do not enqueue either
        if not fitness:
            self.study.tell(trial, state=TrialState.PRUNED)
            return
        trial.report(fitness.score, proposal.rung)
        if proposal.rung == len(self.rungs) - 1:
            self.study.tell(trial, fitness.score)
        elif trial.should_prune():
            self.study.tell(trial, state=TrialState.PRUNED)
        else:
            self.trials[proposal.point] = trial
            self.going_on.append(Proposal(proposal.point, proposal.rung + 1))

    def may_promote(self, point) -> bool:
        return point in self.trials
