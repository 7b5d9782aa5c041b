"""AgileRL's Python interface for evolutionary training. Import it from here, and drop torch."""

from rltune.compat.agilerl.agents import DDPG, DQN, PPO, TD3, HyperparameterConfig, RLParameter
from rltune.compat.agilerl.environments import make_vect_envs
from rltune.compat.agilerl.evolution import (
    MultiFrequencySelection,
    Mutations,
    TournamentSelection,
    run_selection_and_mutation,
)
from rltune.compat.agilerl.training import (
    LocalTrainer,
    ReplayBuffer,
    train_off_policy,
    train_on_policy,
)

__all__ = [
    "DDPG",
    "DQN",
    "PPO",
    "TD3",
    "HyperparameterConfig",
    "LocalTrainer",
    "MultiFrequencySelection",
    "Mutations",
    "RLParameter",
    "ReplayBuffer",
    "TournamentSelection",
    "make_vect_envs",
    "run_selection_and_mutation",
    "train_off_policy",
    "train_on_policy",
]
