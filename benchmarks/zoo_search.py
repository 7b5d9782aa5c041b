"""rl-zoo's own `--optimize` with Optuna, on the tasks and trial lengths of live_search.py.

Each search has one core. It returns settings and no agent, so its figure is its best trial's last
evaluation, which is partly luck and so flatters it.
"""

import argparse
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from os import environ

import optuna
from harness import peer_python, print_table, remembered
from live_search import TASKS
from optuna.trial import TrialState


def search(env: str, seconds: int) -> list[tuple[float, float]]:
    """The second at which each whole trial ended, and its score."""
    with tempfile.TemporaryDirectory() as folder:
        storage, started = f"sqlite:///{folder}/study.db", datetime.now()
        line = [peer_python("zoo"), "-m", "rl_zoo3.train", "--algo", "ppo", "--env", env]
        line += ["--n-timesteps", TASKS[env], "--optimize", "--n-trials", 1000, "--seed", 0]
        line += ["--sampler", "tpe", "--pruner", "median", "--n-evaluations", 3]
        line += ["--storage", storage, "--study-name", env, "--log-folder", folder]
        quiet = {"capture_output": True, "env": environ | {"OMP_NUM_THREADS": "1"}}
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(list(map(str, line)), timeout=seconds, check=True, **quiet)
        study = optuna.load_study(study_name=env, storage=storage)
        whole = study.get_trials(states=[TrialState.COMPLETE])
        return [((x.datetime_complete - started).total_seconds(), x.value) for x in whole]


def row(env: str, times: list[int]) -> list[str]:
    trials = remembered(f"zoo_search/{env}-{max(times)}", lambda: search(env, max(times)))
    done = ([score for ended, score in trials if ended <= time] for time in times)
    return [env, *(f"{max(x):.4g} ({len(x)})" if x else "No trial ended" for x in done)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", nargs="+", type=int, default=[40, 120])
    args = parser.parse_args()
    peer_python("zoo")
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(lambda env: row(env, args.seconds), TASKS))
    print_table(["Task", *(f"Best after {x} s (trials)" for x in args.seconds)], rows)
