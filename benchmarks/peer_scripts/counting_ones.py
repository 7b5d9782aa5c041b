"""A noisy multi-fidelity problem, and the `dehb` package on it when run as a script.

The stochastic counting ones of Falkner, Klein and Hutter (2018): half the coordinates are bits,
and half are the means of coins, of which the fidelity says how many are tossed.
"""

import json
import sys
import tempfile

import numpy as np

DIMENSIONS, RUNGS = 8, (9, 27, 81, 243, 729)


def observe(point, tosses, rng):
    bits, coins = np.split(np.asarray(point), 2)
    return float((bits > 0.5).sum() + rng.binomial(tosses, coins).sum() / tosses)


def regret(point):
    bits, coins = np.split(np.asarray(point), 2)
    return float(1 - ((bits > 0.5).sum() + coins.sum()) / DIMENSIONS)


def optimize(ask, tell, seed, evaluations):
    """The regret of the best point at full fidelity. Every evaluation costs its whole fidelity."""
    rng, left, best = np.random.default_rng(seed), evaluations * RUNGS[-1], (-1, None)
    while left > 0:
        job, point, tosses = ask()
        value, left = observe(point, tosses, rng), left - tosses
        tell(job, value)
        if tosses == RUNGS[-1] and value > best[0]:
            best = value, np.array(point)
    return regret(best[1])


def with_package(seed, evaluations, folder):
    from dehb import DEHB

    fidelity = {"min_fidelity": RUNGS[0], "max_fidelity": RUNGS[-1]}
    options = {"n_workers": 1, "output_path": folder, "save_freq": "end", "log_level": "ERROR"}
    optimizer = DEHB(dimensions=DIMENSIONS, seed=seed, **fidelity, **options)

    def ask():
        job = optimizer.ask()
        return job, job["config"], round(job["fidelity"])

    def tell(job, value):
        optimizer.tell(job, {"fitness": -value, "cost": job["fidelity"]})

    return optimize(ask, tell, seed, evaluations)


if __name__ == "__main__":
    seeds, evaluations = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as output:
        print(json.dumps({"regrets": [with_package(s, evaluations, output) for s in range(seeds)]}))
