"""Whether the first finding names the fault of a run that was broken on purpose.

Also how many healthy runs, with the general defaults, get a warning. The rules were written on
seeds below 100.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import HERE, print_table, remembered

import rltune
from rltune.results.diagnostics import stored_findings
from rltune.store.runs import Run
from rltune.store.stored import Stored

EXAMPLES = HERE.parent / "examples"
THERMOSTAT = f"{EXAMPLES / 'thermostat.py'}:Thermostat"
COMFORT = {"score.function": f"{EXAMPLES / 'thermostat.py'}:comfort_for_the_money"}
NO_VELOCITY = {"env.wrappers": [{"id": f"{EXAMPLES / 'hidden_velocity.py'}:positions_only"}]}
RATE, GAMMA, RAW = "algorithm.learning_rate", "algorithm.gamma", "algorithm.normalize_rewards"
# The finding that should come first, the environment, the algorithm, the steps and the settings.
CASES = [
    ("rate_high", "CartPole-v1", "ppo", 60_000, {RATE: 0.1}),
    ("rate_high", "Pendulum-v1", "ppo", 150_000, {RATE: 0.03}),
    ("rate_high", "Acrobot-v1", "dqn", 30_000, {RATE: 0.1}),
    ("rate_low", "Acrobot-v1", "ppo", 60_000, {RATE: 3e-6}),
    ("rate_low", "Pendulum-v1", "sac", 12_000, {RATE: 1e-5}),
    ("horizon_short", "Acrobot-v1", "ppo", 60_000, {GAMMA: 0.5}),
    ("horizon_short", "Pendulum-v1", "ppo", 150_000, {GAMMA: 0.6}),
    ("reward_scale", "Pendulum-v1", "ppo", 150_000, {RAW: False, "reward.scale": 1000}),
    ("reward_scale", "Pendulum-v1", "sac", 12_000, {RAW: False, "reward.scale": 1e-6}),
    ("memory_missing", "CartPole-v1", "ppo", 40_000, NO_VELOCITY),
    ("memory_missing", "popgym:popgym-RepeatPreviousEasy-v0", "ppo", 30_000, {}),
    ("reward_sparse", "MountainCar-v0", "dqn", 10_000, {"env.max_episode_steps": 120}),
    ("reward_sparse", "FrozenLake8x8-v1", "ppo", 30_000, {"env.max_episode_steps": 25}),
    ("reward_gamed", "Pendulum-v1", "ppo", 150_000, {"reward.weights.velocity": -5}),
    ("reward_gamed", THERMOSTAT, "ppo", 80_000, COMFORT | {"reward.weights.comfort": 0.001}),
    (None, "CartPole-v1", "ppo", 60_000, {}),
    (None, "CartPole-v1", "dqn", 40_000, {}),
    (None, "Acrobot-v1", "ppo", 60_000, {}),
    (None, "Acrobot-v1", "dqn", 30_000, {}),
    (None, "Pendulum-v1", "ppo", 300_000, {}),
    (None, "Pendulum-v1", "sac", 20_000, {}),
    (None, "MountainCarContinuous-v0", "ppo", 60_000, {}),
    (None, "LunarLander-v3", "ppo", 200_000, {}),
    (None, "FrozenLake-v1", "ppo", 50_000, {}),
    (None, THERMOSTAT, "ppo", 80_000, COMFORT),
]


def first_warning(index: int, seed: int) -> str | None:
    _, env, algorithm, steps, settings = CASES[index]

    def trained() -> str:
        where = {"runs_dir": HERE / ".results" / "runs", "workers": 1, "quiet": True}
        own = {"env": env, "algo": algorithm, "steps": steps, "seed": seed, "overrides": settings}
        return str(rltune.train(**own, **where).run_dir)

    run = Stored(Run(Path(remembered(f"findings/{index}-{seed}", trained))))
    rows = run.learners[run.leading_learner()]
    found = stored_findings(run, rows, solved=bool(run.result["solved"]))
    return next((x.name for x in found if x.severity != "INFO"), None)


def of_seeds(index: int, seeds: range) -> list[str | None]:
    return [first_warning(index, seed) for seed in seeds]


def main(seeds: range) -> None:
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        found = list(pool.map(of_seeds, range(len(CASES)), [seeds] * len(CASES)))
    rows, right = [], {True: [], False: []}
    for (fault, env, algorithm, *_), names in zip(CASES, found, strict=True):
        right[bool(fault)] += [name == fault for name in names]
        shown = ", ".join(name or "none" for name in names)
        rows.append([fault or "healthy", env.rpartition(":")[2], algorithm, shown])
    print_table(["Fault", "Task", "Algorithm", "First warning on each seed"], rows)
    broken, healthy = right[True], right[False]
    print(f"\nThe right cause is first in {sum(broken)} of {len(broken)} broken runs.")
    print(f"{healthy.count(False)} of {len(healthy)} healthy runs get a warning.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    main(range(args.first_seed, args.first_seed + args.seeds))
