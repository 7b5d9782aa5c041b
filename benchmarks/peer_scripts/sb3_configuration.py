"""Times the parts of one Stable-Baselines3 run: its start, a step that learns, an evaluation."""

import inspect
import json
import sys
import time

import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

work = json.loads(sys.argv[1])
torch.set_num_threads(1)
kind = getattr(stable_baselines3, work["algorithm"].upper())
given = {key.removeprefix("algorithm."): x for key, x in work["settings"].items() if x is not None}
settings = {key: x for key, x in given.items() if key in inspect.signature(kind).parameters}
network = {"net_arch": [work["width"]] * 2, "activation_fn": torch.nn.Tanh}


def environments(count):
    return make_vec_env(work["env"], count, env_kwargs={"render_mode": None})


def seconds(function, *args, **options):
    started = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - started


model = kind("MlpPolicy", environments(work["n_envs"]), policy_kwargs=network, **settings)
unlearned = settings.get("learning_starts", 0)
start = seconds(model.learn, unlearned)
per_step = seconds(model.learn, work["peer_steps"], reset_num_timesteps=False) / work["peer_steps"]
evaluation = seconds(evaluate_policy, model, environments(work["episodes"]), work["episodes"])
print(
    json.dumps(
        {"start": start, "unlearned": unlearned, "per_step": per_step, "evaluation": evaluation}
    )
)
