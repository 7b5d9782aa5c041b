"""Warm training speed of one learner with replay, beside Stable-Baselines3 and SBX.

Everyone has one environment and the same one core. Contestants take turns, and each ratio is the
median over rounds.
"""

import argparse
import json
import sys
from contextlib import ExitStack
from statistics import median

from harness import Contestant, peer_python, print_table

_SAC = {"learning_starts": 100, "train_freq": 1, "gradient_steps": 1, "learning_rate": 1e-3}
_ZOO_DQN = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
}
_FIELDS = "algorithm", "env", "hidden", "settings", "steps"
WORKS = {
    "SAC 64x64, batch 100": ("sac", "Pendulum-v1", [64, 64], _SAC | {"batch_size": 100}, 500),
    "The zoo's CartPole DQN": ("dqn", "CartPole-v1", [256, 256], _ZOO_DQN, 2048),
    "SAC 256x256, batch 256": ("sac", "Pendulum-v1", [256, 256], _SAC | {"batch_size": 256}, 150),
}


def measure(work: tuple[object, ...], rounds: int) -> list[str]:
    described = json.dumps(dict(zip(_FIELDS, work, strict=True)))
    pythons = {
        "stable_baselines3": peer_python("sb3"),
        "sbx": peer_python("sbx"),
        "rltune-compiled": sys.executable,
        "rltune-python": sys.executable,
    }
    with ExitStack() as stack:
        field = []
        for library, python in pythons.items():
            field.append(Contestant(stack, python, "replay_learner", library, described))
            field[-1].await_start()
        for _ in range(rounds):
            for contestant in field:
                contestant.take_turn()
    print(*(f"{name} {c.version}" for name, c in zip(pythons, field, strict=True)), file=sys.stderr)
    return [f"{median(each.rates):,.0f} ({each.over(field[0]):.2f}x)" for each in field]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    rows = [[name, *measure(work, rounds)] for name, work in WORKS.items()]
    print_table(["Work", "Stable-Baselines3", "SBX", "rltune", "rltune, Python environment"], rows)
