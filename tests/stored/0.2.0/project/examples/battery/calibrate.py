"""Finds the controller's best numbers on the training years: python -m battery.calibrate"""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

from .controller import WEAR_LIMIT, Rule
from .env import Battery

GRID = {
    "window": (1, 2, 3, 24),  # the last trades at any hour
    "buy": (-10, 0, 10, 20),
    "sell": (-10, 0, 10, 20),
    "hurry": (10, 40, 100),
    "pacing": (1, 5),
}


def weekly(controller: Callable, env: Battery, weeks: int = 100) -> tuple[float, float]:
    """A controller's mean profit and wear."""
    profit = wear = 0.0
    for seed in range(weeks):
        observation, is_over = env.reset(seed=seed)[0], False
        while not is_over:
            observation, reward, is_over, _, info = env.step(controller(observation))
            profit, wear = profit + reward, wear + info["wear"]
    return profit / weeks, wear / weeks


if __name__ == "__main__":
    env = Battery(str(Path(__file__).with_name("data") / "train.csv"))
    rules = [Rule(*values) for values in product(*GRID.values())]
    profit, wear = np.array([weekly(rule, env) for rule in rules]).T
    best = np.where(wear <= WEAR_LIMIT, profit, -np.inf).argmax()
    print(f"{rules[best]}: {profit[best]:.1f} euros and {wear[best]:.2f} cycles a week")
