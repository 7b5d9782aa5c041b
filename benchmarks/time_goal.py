"""`tune --goal time` from two starting points, judged on ten seeds that the search never saw.

Start and winner are trained anew under one protocol, each seed alone in its process and without
a cap on its time. A seed that is unsolved after `train.steps` counts as infinitely slow.
"""

import argparse
import math
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from build_prior import unrelated_to
from harness import print_table, remembered, rltune

STABLE_BASELINES = {
    "env.n_envs": 1,
    "algorithm": {
        "learning_rate": 3e-4,
        "n_steps": 2048,
        "batch_size": 64,
        "n_epochs": 10,
        "normalize_observations": False,
        "normalize_rewards": False,
    },
}
STARTS = {"Stable-Baselines3's": STABLE_BASELINES, "rltune's": {}}
EVERY = {"CartPole-v1": 2048, "Acrobot-v1": 2048, "Pendulum-v1": 4096, "LunarLander-v3": 8192}
THRESHOLDS = {"Pendulum-v1": -200}  # where Gymnasium registers none
SEEDS = range(1000, 1010)


def seconds_by_seed(config: list[object], settings: dict) -> list[float | None]:
    result = rltune(
        "train",
        *config,
        "--seed",
        SEEDS[0],
        "--seeds",
        len(SEEDS),
        "--workers",
        1,
        settings=settings,
    )
    return [seed["seconds_to_threshold"] for seed in result["seeds"]]


def measure(env: str, start: dict, budget: str) -> dict:
    settings = {**start, "eval.every": EVERY[env], "train.stop_at": THRESHOLDS.get(env)}
    line = "tune", "--env", env, "--goal", "time", "--budget", budget
    found = rltune(*line, settings=settings | {"search.priors": unrelated_to(env)})
    threshold = rltune("check", found["config"])["config"]["train"]["stop_at"]
    runs = (["--env", env], settings | {"train.stop_at": threshold}), ([found["config"]], {})
    with ThreadPoolExecutor(2) as pool:
        before, after = pool.map(lambda run: seconds_by_seed(*run), runs)
    return {"before": before, "after": after, "search": found}


def row(env: str, name: str, budget: str) -> list[object]:
    key = f"time_goal/{env}-{name[:6]}-{budget}"
    result = remembered(key, lambda: measure(env, STARTS[name], budget))
    sides = result["before"], result["after"]
    medians = [median(math.inf if x is None else x for x in side) for side in sides]
    cells = [
        f"{m:.3g} s ({len(side) - side.count(None)})"
        for m, side in zip(medians, sides, strict=True)
    ]
    search = result["search"]
    return [
        env,
        name,
        *cells,
        f"{medians[0] / medians[1]:.1f}x",
        len(search["iterations"]),
        round(search["seconds"]["total"]),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=list(EVERY))
    parser.add_argument("--budget", default="3m")
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=list(STARTS))
    args = parser.parse_args()
    rows = [row(env, name, args.budget) for env in args.envs for name in args.starts]
    print_table(
        ["Environment", "From", "Before (solved)", "After", "Ratio", "Iterations", "Seconds"], rows
    )
