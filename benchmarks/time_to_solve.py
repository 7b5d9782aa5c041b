"""Whole-process time to a solved policy, beside Stable-Baselines3 with its zoo recipe."""

import argparse
import sys
from statistics import median

from harness import SCRIPTS, cold_cache, peer_python, print_table, rltune, rltune_line, timed


def main(env: str, seeds: int, peer_seeds: int) -> None:
    sb3, seconds, rows = peer_python("sb3"), {"cold": [], "warm": [], "sb3": []}, []
    timed([sb3, "-c", "import stable_baselines3"])  # everyone's files are in the page cache
    rltune("train", f"{env}:ppo", "--steps", 1)
    for seed in range(seeds):
        line, results = rltune_line("train", f"{env}:ppo", "--seed", seed), {}
        with cold_cache() as cache:
            results["cold"] = timed(line, RLTUNE_CACHE=cache)
            results["warm"] = timed(line, RLTUNE_CACHE=cache)
        if seed < peer_seeds:
            results["sb3"] = timed([sb3, SCRIPTS / "sb3_solve.py", env, seed])
        results["warm"][1]["score"] = rltune("evaluate", "@last", "--reference")["mean"]
        for name, (spent, result) in results.items():
            seconds[name].append(spent)
            rows.append([seed, name, f"{spent:.2f}", result["env_steps"], f"{result['score']:.1f}"])
    print_table(["Seed", "Run", "Seconds", "Steps", "Score (warm: in Gymnasium)"], rows)
    peer = median(seconds.pop("sb3"))
    print(f"Stable-Baselines3: {peer:.2f}s")
    for name, times in seconds.items():
        print(f"rltune, {name}: {median(times):.2f}s, {peer / median(times):.2f}x sooner")
    helping = median(timed([sys.executable, "-m", "rltune", "--help"])[0] for _ in range(9))
    print(f"rltune --help: {helping:.2f}s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="CartPole-v1")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=5)
    main(**vars(parser.parse_args()))
