"""Rebuilds the prior that rltune ships: a sweep of each algorithm's default space.

It needs the `box2d`, `gymnax`, `minigrid` and `mujoco` extras. A task's steps leave the default
config short of its best, and are few enough for a laptop. A sweep that was stopped goes on.
"""

import argparse
import shutil
from pathlib import Path

from harness import HERE, remembered, rltune

from rltune.tables.arlbench import joined_columns, read_landscapes
from rltune.tables.parquet import to_parquet

FOLDER = HERE.parent / "src" / "rltune" / "config" / "priors"
CONFIGS = {"ppo": 48, "sac": 32, "dqn": 32}
# Each task's family, and each algorithm's thousands of steps in it.
TASKS = {
    "CartPole-v1": ("classic control", {"ppo": 32, "dqn": 40}),
    "Acrobot-v1": ("classic control", {"ppo": 64, "dqn": 40}),
    "Pendulum-v1": ("classic control", {"ppo": 128, "sac": 12}),
    "LunarLanderContinuous-v3": ("Box2D", {"ppo": 320, "sac": 24}),
    "InvertedDoublePendulum-v5": ("MuJoCo", {"ppo": 32, "sac": 8}),
    "Reacher-v5": ("MuJoCo", {"ppo": 32, "sac": 8}),
    "Taxi-v4": ("toy text", {"ppo": 64, "dqn": 40}),
    "MiniGrid-DoorKey-5x5-v0": ("MiniGrid", {"ppo": 24}),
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


def without(families: list[str]) -> list[str]:
    """A value for `search.priors`: the shipped tables, less the tasks of these families."""
    withheld = {name.rpartition("/")[2] for name, (own, _) in TASKS.items() if own in families}
    folder = HERE / ".results" / "priors" / "-".join(sorted(families))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for table in FOLDER.glob("*.parquet"):
        kept = [
            x for x in read_landscapes(table) if x.environment.rpartition("/")[2] not in withheld
        ]
        (folder / table.name).write_bytes(to_parquet(joined_columns(kept)))
    return sorted(map(str, folder.iterdir()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(CONFIGS))
    for name in parser.parse_args().algorithms:
        build(name)
