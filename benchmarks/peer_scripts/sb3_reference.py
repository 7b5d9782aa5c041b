"""Stable-Baselines3 on the reference work. Answers each line it reads with steps per second."""

import sys
import time

import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env

torch.set_num_threads(1)
steps = int(sys.argv[2])
env = make_vec_env("CartPole-v1", 16)
model = stable_baselines3.PPO("MlpPolicy", env, n_steps=128, batch_size=128, n_epochs=4)
model.learn(2048)
print(stable_baselines3.__version__, flush=True)
for _ in sys.stdin:
    started = time.perf_counter()
    model.learn(steps)
    print(steps / (time.perf_counter() - started), flush=True)
