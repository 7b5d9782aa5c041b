"""Stable-Baselines3 with its zoo recipe, until an evaluation reaches the threshold."""

import json
import sys
from functools import partial

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.env_util import make_vec_env

# Environments, steps, steps between evaluations, and PPO's settings.
RECIPES = {
    "CartPole-v1": (
        8,
        100_000,
        2048,
        {
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
            "learning_rate": lambda left: 1e-3 * left,
            "clip_range": lambda left: 0.2 * left,
        },
    ),
    "LunarLander-v3": (
        16,
        1_000_000,
        49_152,
        {"n_steps": 1024, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01},
    ),
}

name, seed = sys.argv[1], int(sys.argv[2])
n_envs, steps, every, settings = RECIPES[name]
torch.set_num_threads(1)  # faster than two for networks this small
threshold = gymnasium.spec(name).reward_threshold
# By default it asks for rendering, for which the lander simulates its exhaust, many times slower.
make = partial(make_vec_env, name, env_kwargs={"render_mode": None})
evaluation = EvalCallback(
    make(16, seed=seed + 1000),
    StopTrainingOnRewardThreshold(threshold),
    n_eval_episodes=16,
    eval_freq=every // n_envs,
    verbose=0,
)
model = PPO("MlpPolicy", make(n_envs, seed=seed), seed=seed, **settings)
model.learn(steps, evaluation)
print(json.dumps({"score": float(evaluation.best_mean_reward), "env_steps": model.num_timesteps}))
