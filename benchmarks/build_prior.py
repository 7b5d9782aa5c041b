"""Rebuilds the prior that rltune ships: a sweep of each algorithm's default space.

It needs the `box2d`, `gymnax`, `minigrid` and `mujoco` extras. A task's steps take a few seconds at
most. After a stop, the tasks that are done are not swept again.
"""

import argparse
from contextlib import closing
from functools import cache
from pathlib import Path

import gymnasium
from harness import HERE, remembered, rltune

from rltune.tables.arlbench import joined_columns, read_landscapes
from rltune.tables.parquet import to_parquet

FOLDER = HERE.parent / "src" / "rltune" / "config" / "priors"
CONFIGS = {"ppo": 48, "sac": 32, "dqn": 32}
# Each task's family, as its package is named, and each algorithm's thousands of steps in it.
TASKS = {
    "CartPole-v1": ("classic_control", {"ppo": 32, "dqn": 40}),
    "Acrobot-v1": ("classic_control", {"ppo": 64, "dqn": 40}),
    "Pendulum-v1": ("classic_control", {"ppo": 128, "sac": 12}),
    "LunarLanderContinuous-v3": ("box2d", {"ppo": 320, "sac": 24}),
    "InvertedDoublePendulum-v5": ("mujoco", {"ppo": 32, "sac": 8}),
    "Reacher-v5": ("mujoco", {"ppo": 32, "sac": 8}),
    "Taxi-v4": ("toy_text", {"ppo": 64, "dqn": 40}),
    "MiniGrid-DoorKey-5x5-v0": ("minigrid", {"ppo": 24}),
    "gymnax/Breakout-MinAtar": ("MinAtar", {"ppo": 128, "dqn": 32}),
    "gymnax/Reacher-misc": ("gymnax", {"ppo": 256, "sac": 16}),
    "gymnax/PointRobot-misc": ("gymnax", {"ppo": 256, "sac": 16}),
    "gymnax/FourRooms-misc": ("gymnax", {"ppo": 192}),
    "gymnax/Catch-bsuite": ("bsuite", {"ppo": 32, "dqn": 16}),
    "gymnax/UmbrellaChain-bsuite": ("bsuite", {"ppo": 64, "dqn": 16}),
}


def swept(algorithm: str, env: str) -> str:
    """Sweeps with one seed have the same configs."""
    settings = {
        "sweep": {"configs": CONFIGS[algorithm], "seeds": 1, "checkpoints": 8},
        "train.steps": 1000 * TASKS[env][1][algorithm],
        "network.encoder": "mlp",
        "eval.episodes": 8,
    }
    return rltune("sweep", "--env", env, "--algo", algorithm, settings=settings)["table"]


def build(algorithm: str) -> None:
    landscapes = []
    for env in (name for name, (_, steps) in TASKS.items() if algorithm in steps):
        table = remembered(f"prior/{algorithm}/{env}", lambda env=env: swept(algorithm, env))
        landscapes += read_landscapes(Path(table))
        print(algorithm, env, flush=True)
    (FOLDER / f"{algorithm}.parquet").write_bytes(to_parquet(joined_columns(landscapes)))


@cache
def unrelated_to(env: str) -> list[str]:
    """A value for `search.priors`: the shipped tables, less this task and its family."""
    with closing(gymnasium.make(env)) as made:
        packages = type(made.unwrapped).__module__.split(".")
    withheld = {name.rpartition("/")[2] for name, (own, _) in TASKS.items() if own in packages}
    folder = HERE / ".results" / "priors" / env.rpartition(":")[2]
    folder.mkdir(parents=True, exist_ok=True)
    for table in FOLDER.glob("*.parquet"):
        every = read_landscapes(table)
        kept = [x for x in every if x.environment.rpartition("/")[2] not in withheld]
        (folder / table.name).write_bytes(to_parquet(joined_columns(kept)))
    return sorted(map(str, folder.iterdir()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(CONFIGS))
    for name in parser.parse_args().algorithms:
        build(name)
