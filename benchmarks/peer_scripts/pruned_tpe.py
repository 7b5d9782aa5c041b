"""Optuna's multivariate TPE with its median pruner, as a search method of rltune's.

Both have rl-zoo's settings: ten random trials first, and no pruning in a trial's first third.
"""

import warnings

import numpy as np
import optuna
from optuna.trial import TrialState

from rltune.extend import Proposal
from rltune.search.methods.optuna import Optuna

STARTUP = 10


class PrunedTPE(Optuna):
    def new_study(self, seed: int) -> optuna.Study:
        self.going_on: list[Proposal] = []
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(multivariate=True, seed=seed)
        pruner = optuna.pruners.MedianPruner(n_startup_trials=STARTUP)
        return optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)

    def ask(self, rng: np.random.Generator) -> Proposal:
        if self.going_on:
            return self.going_on.pop(0)
        whole = super().ask(rng)
        self._trials[first := Proposal(whole.point, 0)] = self._trials.pop(whole)
        return first

    def tell(self, proposal: Proposal, fitness) -> None:
        if not (trial := self._trials.pop(proposal, None)):
            return  # the config as given, which Optuna's users do not enqueue either
        if fitness:
            trial.report(fitness.score, proposal.rung)
        if fitness and proposal.rung == len(self.rungs) - 1:
            self._study.tell(trial, fitness.score)
        elif not fitness or trial.should_prune():
            self._study.tell(trial, state=TrialState.PRUNED)
        else:
            self.going_on.append(Proposal(proposal.point, proposal.rung + 1))
            self._trials[self.going_on[-1]] = trial

    def may_promote(self, point) -> bool:
        return any(proposal.point == point for proposal in self._trials)
