"""Optuna tunes PPO through ARLBench's interface, and stops poor trials between segments.

Needs `pip install ".[arlbench,optuna]"`. Takes the number of trials.
"""

import math
import sys

import optuna

from rltune.compat.arlbench import AutoRLEnv

SEGMENTS = 3
env = AutoRLEnv(
    {
        "algorithm": "ppo",
        "env_name": "CartPole-v1",
        "n_envs": 8,
        "n_steps": SEGMENTS,
        "n_total_timesteps": 8192,
        "n_eval_steps": 1,
    }
)


def train(hyperparameters: dict, seed: int, trial: optuna.Trial | None = None) -> float:
    env.reset()
    for segment in range(SEGMENTS):
        _, objectives, _, _, _ = env.step(hyperparameters, seed=seed)
        if trial:
            trial.report(objectives["reward_mean"], segment)
            if math.isnan(objectives["reward_mean"]) or trial.should_prune():
                raise optuna.TrialPruned
    return objectives["reward_mean"]


def objective(trial: optuna.Trial) -> float:
    for name in ("learning_rate", "gae_lambda", "clip_eps", "ent_coef"):
        span = env.config_space[name]
        trial.suggest_float(name, span.lower, span.upper, log=span.log)
    return train(trial.params, 0, trial)


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=int(sys.argv[1]) if sys.argv[1:] else 30)
print("Best:", study.best_params)
print("On seeds that it was not tuned on:", [train(study.best_params, x) for x in (100, 101, 102)])
