"""Dierkes et al.'s experiment (arXiv 2406.18293): PPO lands LunarLanderContinuous in few steps.

Each arm's winner is trained anew on ten seeds in the twin, and its policies are scored in Box2D.
An episode that does not come to rest counts 1,000 steps.
"""

import argparse
from pathlib import Path
from statistics import median

from build_prior import unrelated_to
from harness import SEARCH_ONLY, print_table, remembered, rltune, search_winner

PRESET = "LunarLanderContinuous-v3:ppo"
SHAPING = ("distance", "velocity", "angle", "leg_contact")
TEST_SEEDS = 10
# Each arm's settings, and the paper's result.
ARMS = {
    "default": (None, 273),
    "reward only": ({"search.mode": "reward"}, 287),
    "hyperparameters only": ({"search.mode": "hyperparameters"}, 265),
    "joint": ({"search.mode": "joint"}, 234),
    "joint with penalty": ({"search.mode": "joint", "search.variance_penalty": 1}, 227),
}


def measure(arm: str, seed: int, options: argparse.Namespace) -> dict[str, object]:
    task = {"score": "steps_to_success", "train.steps": options.trial, "train.stop_at": None}
    settings, found = task | {"eval.every": options.trial // 9}, {}
    if ARMS[arm][0]:
        search = SEARCH_ONLY | {
            "search.space": {f"reward.weights.{term}": {"low": 0, "high": 10} for term in SHAPING},
            "search.priors": unrelated_to(PRESET.partition(":")[0]),
            "search.fidelity.max": options.trial,
            # The ten test seeds below do the confirming, so the search does the least it may.
            "search.finalists": 2,
            "search.validation_seeds": 1,
            "search.test_seeds": 6,
        }
        line = ["tune", PRESET, "--budget", options.budget, "--seed", seed]
        tuned = rltune(*line, settings=settings | search | ARMS[arm][0])
        found = search_winner(tuned)
    trained = rltune(
        "train", PRESET, "--seeds", TEST_SEEDS, "--seed", 1000 + seed, settings=settings | found
    )
    policies = sorted(Path(trained["run_dir"], "checkpoints").glob("seed-*.policy.safetensors"))
    played = [
        rltune("evaluate", p, "--reference", "--episodes", options.episodes) for p in policies
    ]
    return {
        "box2d": median(each["mean"] for each in played),
        "spread": median(each["std"] / each["mean"] for each in played),
        "twin": median(each["score"] for each in trained["seeds"]),
        "settings": found,
    }


def main(options: argparse.Namespace) -> None:
    results = {arm: [] for arm in options.arms}
    for seed in range(options.searches):  # seed by seed, so that a partial run is still balanced
        for arm in results:
            key = f"joint/{options.budget}-{options.trial}-{arm}-{seed}"
            results[arm].append(remembered(key, lambda a=arm, s=seed: measure(a, s, options)))
    rows = [
        [
            arm,
            f"{median(each['box2d'] for each in searches):.0f}",
            ", ".join(f"{each['box2d']:.0f}" for each in searches),
            f"{median(each['spread'] for each in searches):.1%}",
            f"{median(each['twin'] for each in searches):.0f}",
            ARMS[arm][1],
        ]
        for arm, searches in results.items()
    ]
    print_table(["Arm", "Steps in Box2D", "Each search", "Spread", "In the twin", "Paper"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="6e7", help="steps a search")
    parser.add_argument("--trial", type=int, default=995_328, help="steps of the longest trial")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--searches", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=100)
    main(parser.parse_args())
