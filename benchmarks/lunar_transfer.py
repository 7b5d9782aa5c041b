"""Trains the lander presets in the twin on ten seeds, and scores each policy in Box2D."""

from pathlib import Path

from harness import print_table, remembered, rltune

SEEDS, THRESHOLD = 10, 200


def measure(env: str) -> list[object]:
    trained = rltune("train", f"{env}:ppo", "--seeds", SEEDS)
    policies = sorted(Path(trained["run_dir"], "checkpoints").glob("seed-*.policy.safetensors"))
    scores = sorted(rltune("evaluate", policy, "--reference")["mean"] for policy in policies)
    passed = sum(score >= THRESHOLD for score in scores)
    return [f"{passed} of {SEEDS}", ", ".join(f"{score:.0f}" for score in scores)]


if __name__ == "__main__":
    rows = [
        [env, *remembered(f"transfer/{env}", lambda env=env: measure(env))]
        for env in ("LunarLander-v3", "LunarLanderContinuous-v3")
    ]
    print_table(["Environment", f"{THRESHOLD} or more", "Scores in Box2D"], rows)
