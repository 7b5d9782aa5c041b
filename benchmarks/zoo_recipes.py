"""`tune` from general defaults against rl-zoo's tuned PPO recipes, which rltune trains as long.

PPO is the one algorithm for which the zoo has tuned all six tasks. The two run side by side, each
with one core, no earlier runs and an empty compile cache. The prior lacks the task's family,
and a recipe's schedules span the time instead of its `n_timesteps`.
"""

import argparse
import json
from itertools import product
from pathlib import Path

from build_prior import unrelated_to
from commands import CORES, Entry, Results, add_options, add_time_options, seeds_of
from contest import (
    Match,
    choices_cell,
    median_cell,
    print_summary,
    ratio_cell,
    score_random,
    side_by_side,
    stored_match,
)
from harness import peer_python, print_table

# Each task's entry. The zoo has MuJoCo's under the version before.
RECIPES = {
    "Hopper-v5": "Hopper-v4",
    "HalfCheetah-v5": "HalfCheetah-v4",
    "Swimmer-v5": "Swimmer-v4",
    "BipedalWalker-v3": "BipedalWalker-v3",
    "LunarLander-v3": "LunarLander-v3",
    "MountainCarContinuous-v0": "MountainCarContinuous-v0",
}


def recipe_file() -> Path:
    return next(peer_python("recipes").parents[1].glob("lib/*/*/rl_zoo3/hyperparams/ppo.yml"))


def entries(task: str, seed: int, args: argparse.Namespace) -> list[Entry]:
    return [Entry(task, name, seed, args.budget, args.warm) for name in ("tune", "recipe")]


def measure(results: Results, args: argparse.Namespace) -> None:
    for seed, task in product(seeds_of(args), args.tasks):
        score_random(task, results)
        lines = (
            ["tune", "--set", f"search.priors={json.dumps(unrelated_to(task))}"],
            ["train", f"{recipe_file()}:{RECIPES[task]}"],
        )
        commands = {
            entry: ([*line, "--budget", args.budget], [core])
            for entry, line, core in zip(entries(task, seed, args), lines, CORES, strict=True)
        }
        side_by_side(commands, results, args.keep)


def row(task: str, matches: list[Match]) -> list[object]:
    return [
        task,
        median_cell([x.score(x.random) for x in matches]),
        median_cell([x.score(x.rival) for x in matches]),
        median_cell([x.score(x.tune) for x in matches]),
        ratio_cell(matches),
        ", ".join(x.outcome for x in matches),
        choices_cell(matches),
        min(match.episodes for match in matches),
    ]


def report(results: Results, args: argparse.Namespace) -> None:
    matches = {}
    for task in args.tasks:
        pairs = (entries(task, seed, args) for seed in seeds_of(args))
        found = (stored_match(results, tune, [recipe]) for tune, recipe in pairs)
        matches[task] = [match for match in found if match and match.rivals]
    headings = ["Task", "Random", "The recipe", "`tune`", "Ratio (each seed)", "`tune`'s agent is"]
    headings += ["Algorithm, encoder, gamma", "Fewest episodes"]
    print_table(headings, [row(task, own) for task, own in matches.items() if own])
    print_summary(matches, len(args.tasks) * args.seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(RECIPES), choices=RECIPES, metavar="ID")
    add_time_options(parser, budget="10m")
    add_options(parser, "zoo_recipes", seeds=1)
    args = parser.parse_args()
    if len(CORES) < 2:
        parser.error("it needs two cores, one for each side.")
    results = Results(args.results, without_failures=args.retry and not args.report)
    if not args.report:
        measure(results, args)
    report(results, args)
