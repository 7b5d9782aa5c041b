"""Search methods at equal seconds, all on rltune's engine with PPO's default space.

Each search has one core, and two run at a time. Repeats share their seeds across methods, all meet
a warm compilation cache, and the prior lacks the task's family. A trial has a fixed step count.
The agent is the one that `tune` returns. The settings are the search's winner, trained on six new
seeds for a trial's steps. `default` is `train` for the same time, and shows what room there is.

For Protein, set PUFFERLIB_SWEEP to `pufferlib/sweep.py` in PufferLib 3.0.0's source archive.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean, stdev

from build_prior import unrelated_to
from harness import (
    SCRIPTS,
    SEARCH_ONLY,
    peer_python,
    print_table,
    remembered,
    retrained,
    rltune,
    search_winner,
)

METHODS = {
    "bayes": "bayes",
    "cost_aware": "cost_aware",
    "dehb": "dehb",
    "pruned_tpe": f"{SCRIPTS / 'pruned_tpe.py'}:PrunedTPE",
    "protein": f"{SCRIPTS / 'protein.py'}:Protein",
    "random": "random",
    "default": None,
}
TASKS = {  # and the steps of a trial
    "Pendulum-v1": 36_864,
    "FrozenLake-v1": 24_576,
    "MountainCar-v0": 98_304,
    "LunarLanderContinuous-v3": 98_304,
}


def measure(env: str, method: str, seed: int, budget: str) -> dict[str, float]:
    settings = SEARCH_ONLY | {
        "search.method": METHODS[method],
        "search.fidelity.max": TASKS[env],
        "search.test_seeds": 100,  # which never fit, so that the search has all of its time
        "search.priors": unrelated_to(env),
    }
    options = "--budget", budget, "--seed", seed, "--workers", 1
    if METHODS[method]:
        result = rltune("tune", "--env", env, *options, settings=settings)
        found, trials = search_winner(result), result["trials"]
    else:
        result, found, trials = rltune("train", "--env", env, *options), {}, 1
    score = retrained(env, found, TASKS[env], seed, "--workers", 1)
    return {"agent": result["score"], "settings": score, "trials": trials}


def cell(values: list[float]) -> str:
    return f"{fmean(values):.4g} ({stdev(values) / len(values) ** 0.5:.2g})"


def main(options: argparse.Namespace) -> None:
    def run(case: tuple[int, str, str]) -> dict[str, float]:
        seed, env, method = case
        key = f"live_search/{env}-{method}-{options.budget}-{seed}"
        return remembered(key, lambda: measure(env, method, seed, options.budget))

    if "protein" in options.methods:
        os.environ["PROTEIN_PYTHON"] = str(peer_python("protein"))
    for env in options.tasks:
        unrelated_to(env)
        rltune("train", "--env", env, "--steps", 1)
    pairs = [(env, method) for env in options.tasks for method in options.methods]
    cases = [(seed, *pair) for seed in range(options.repeats) for pair in pairs]
    with ThreadPoolExecutor(2) as pool:
        found = dict(zip(cases, pool.map(run, cases), strict=True))
    rows = []
    for pair in pairs:
        own = [found[seed, *pair] for seed in range(options.repeats)]
        rows.append([*pair, *(cell([each[key] for each in own]) for key in own[0])])
    print_table(["Task", "Method", "Agent (standard error)", "Settings", "Trials"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--budget", default="40s")
    main(parser.parse_args())
