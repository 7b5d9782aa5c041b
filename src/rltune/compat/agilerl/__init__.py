"""AgileRL's Python interface for evolutionary PPO. Import its names from here, and drop torch."""

from rltune.compat.agilerl.agents import PPO, HyperparameterConfig, RLParameter
from rltune.compat.agilerl.environments import make_vect_envs
from rltune.compat.agilerl.evolution import (
    MultiFrequencySelection,
    Mutations,
    TournamentSelection,
    run_selection_and_mutation,
)
from rltune.compat.agilerl.training import LocalTrainer, train_on_policy

__all__ = [
    "PPO",
    "HyperparameterConfig",
    "LocalTrainer",
    "MultiFrequencySelection",
    "Mutations",
    "RLParameter",
    "TournamentSelection",
    "make_vect_envs",
    "run_selection_and_mutation",
    "train_on_policy",
]
