"""`tune` on two cores against plain training for the same time, all from general defaults.

The rivals are PPO, and SAC or for discrete actions DQN, side by side on one core each. Every
command starts with no earlier runs and an empty compile cache, and the prior lacks the task's
family. A task is any Gymnasium id, written `package:ID` if a package registers it.
"""

import argparse
import json
from contextlib import closing
from functools import cache

import gymnasium
from build_prior import unrelated_to
from commands import (
    CORES,
    Entry,
    Results,
    add_options,
    add_time_options,
    seeds_of,
    share_of_budget,
)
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
from harness import print_table

TASKS = [
    "Hopper-v5",
    "HalfCheetah-v5",
    "Swimmer-v5",
    "BipedalWalker-v3",
    "LunarLander-v3",
    "FrozenLake8x8-v1",
    "MountainCarContinuous-v0",
    "popgym:popgym-RepeatPreviousEasy-v0",
]


@cache
def replay_learner(task: str) -> str:
    with closing(gymnasium.make(task)) as env:
        return "sac" if isinstance(env.action_space, gymnasium.spaces.Box) else "dqn"


def entries(task: str, seed: int, args: argparse.Namespace) -> tuple[Entry, list[Entry]]:
    names = "tune", "ppo", replay_learner(task)
    tune, *rivals = (Entry(task, name, seed, args.budget, args.warm) for name in names)
    return tune, rivals


def measure(results: Results, args: argparse.Namespace) -> None:
    plan = [entries(task, seed, args) for seed in seeds_of(args) for task in args.tasks]
    for tune, rivals in plan if args.only else ():
        results.withdraw([tune] if args.only == "tune" else rivals)
    for tune, rivals in plan:
        score_random(tune.task, results)
        if args.only != "rivals":
            priors = f"search.priors={json.dumps(unrelated_to(tune.task))}"
            line = ["tune", "--budget", args.budget, "--set", priors]
            side_by_side({tune: (line, CORES)}, results, args.keep)
        if args.only != "tune" and not args.no_rivals:
            commands = {
                rival: (["train", "--budget", args.budget, "--algo", rival.contestant], [core])
                for rival, core in zip(rivals, CORES, strict=True)
            }
            side_by_side(commands, results, args.keep)


def row(task: str, matches: list[Match]) -> list[object]:
    rated = [match for match in matches if match.rivals]
    shares = [share_of_budget(match.tune) for match in matches]
    return [
        task.rpartition(":")[2],
        median_cell([x.score(x.random) for x in matches]),
        *(median_cell([x.score(x.rivals[index]) for x in rated]) for index in range(2)),
        median_cell([x.score(x.tune) for x in matches]),
        ratio_cell(rated),
        choices_cell(matches),
        f"{min(shares):.0%} to {max(shares):.0%}",
        min(match.episodes for match in matches),
    ]


def report(results: Results, args: argparse.Namespace) -> None:
    matches = {}
    for task in args.tasks:
        found = (stored_match(results, *entries(task, seed, args)) for seed in seeds_of(args))
        matches[task] = [match for match in found if match]
    headings = ["Task", "Random", "PPO", "SAC or DQN", "`tune`", "Ratio (each seed)"]
    headings += ["Algorithm, encoder, gamma", "Budget used", "Fewest episodes"]
    print_table(headings, [row(task, own) for task, own in matches.items() if own])
    print_summary(matches, len(args.tasks) * args.seeds)
    rivals = [rival for own in matches.values() for match in own for rival in match.rivals]
    if shares := list(map(share_of_budget, rivals)):
        print(f"\nThe rivals used {min(shares):.0%} to {max(shares):.0%} of the budget.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS, metavar="ID")
    add_time_options(parser, budget="2m")
    add_options(parser, "tune_pays", seeds=3)
    parser.add_argument("--only", choices=["tune", "rivals"], help="run that side anew")
    parser.add_argument("--no-rivals", action="store_true")
    args = parser.parse_args()
    if len(CORES) < 2:
        parser.error("it needs two cores, one for each rival.")
    results = Results(args.results, without_failures=args.retry and not args.report)
    if not args.report:
        measure(results, args)
    report(results, args)
