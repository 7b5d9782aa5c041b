"""What the search's model costs as its trials grow, in PPO's default space with the shipped prior.

Scores are random, which leaves the most processes in play. Memory includes the study's trials.
"""

import resource
import sys
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from harness import print_table

from rltune.config.experiment import parse_config
from rltune.config.on_policy import PPOSettings
from rltune.search.sampler import Sampler
from rltune.search.study import Evidence, Fitness, Study
from rltune.workflows.tune.candidates import build_space
from rltune.workflows.tune.priors import sources_for

MARKS, TIMED = (50, 100, 1000, 10_000), 20


def main() -> None:
    search = {"space": PPOSettings.default_space}
    config, rng = (
        parse_config({"env": {"id": "CartPole-v1"}, "search": search}),
        np.random.default_rng(0),
    )
    started = time.perf_counter()
    sources = sources_for(config, Path(), (), sys.exit, timed=True)
    sampler = Sampler(config.search, build_space(config), Study((1,)), 0, sources=sources)
    print(f"Reading the prior: {time.perf_counter() - started:.2f} s")
    seconds, rows = [], []
    for trials in range(1, MARKS[-1] + 1):
        started = time.perf_counter()
        request = sampler.ask()
        sampler.tell(request.number, Fitness(rng.normal()), Evidence(1, left=2 * MARKS[-1]))
        seconds.append(time.perf_counter() - started)
        if trials in MARKS:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            rows.append([trials, f"{1e3 * fmean(seconds[-TIMED:]):.1f}", peak])
    print_table(["Trials", "Milliseconds a trial", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
