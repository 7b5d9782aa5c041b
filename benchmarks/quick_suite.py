"""Chooses the `quick` suite: a sweep of each default space over all twins, and then `subset`."""

from harness import print_table, remembered, rltune

DISCRETE = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "LunarLander-v3"]
CONTINUOUS = ["Pendulum-v1", "MountainCarContinuous-v0", "LunarLanderContinuous-v3"]
# Environments, steps of a run, and how many to choose.
SWEEPS = {
    "ppo": (DISCRETE + CONTINUOUS, 50_000, 3),
    "dqn": (DISCRETE, 20_000, 2),
    "sac": (CONTINUOUS, 6000, 2),
}
SIZES = {"ppo": (32, 2), "dqn": (24, 1), "sac": (24, 1)}  # configurations and seeds


def measure(algorithm: str, configs: int, seeds: int) -> dict:
    environments, steps, size = SWEEPS[algorithm]
    options = "--algo", algorithm, "--steps", steps, "--configs", configs, "--seeds", seeds
    settings = {"sweep.environments": environments, "sweep.checkpoints": 2}
    return rltune("subset", rltune("sweep", *options, settings=settings)["table"], "--size", size)


def row(algorithm: str, configs: int, seeds: int) -> list[object]:
    key = f"quick_suite/{algorithm}-{configs}-{seeds}"
    found = remembered(key, lambda: measure(algorithm, configs, seeds))
    chosen = zip(found["environments"], found["weights"], strict=True)
    figures = (f"{found[name]:.2f}" for name in ("spearman", "nested_spearman", "cost_share"))
    return [algorithm, ", ".join(f"{name} ({weight:.2f})" for name, weight in chosen), *figures]


if __name__ == "__main__":
    rows = [row(algorithm, *size) for algorithm, size in SIZES.items()]
    print_table(["Algorithm", "Chosen (weight)", "Held out", "Nested", "Share of the cost"], rows)
