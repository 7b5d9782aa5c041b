"""PufferLib's Protein, as a search method of rltune's. It runs in a process of its own."""

import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np

from rltune.extend import Proposal, SearchMethod

SERVER = Path(__file__).with_name("protein_server.py")
LENGTH = "total_timesteps"


class Protein(SearchMethod):
    """It starts at the config as given, and a trial's length is one of its settings."""

    def begin(self, space) -> None:
        super().begin(space)
        unit = {"distribution": "uniform", "min": 0, "max": 1, "scale": "auto"}
        centre = zip(space.dimensions, space.encode({}), strict=True)
        sweep = {key: unit | {"mean": x} for key, x in centre}
        sweep[LENGTH] = {"distribution": "log_normal", "scale": "time", "mean": self.rungs[-1]}
        sweep[LENGTH] |= {"min": self.rungs[0], "max": self.rungs[-1]}
        line = [os.environ["PROTEIN_PYTHON"], SERVER, str(self._rng.integers(2**31))]
        self.server = subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.send(sweep | {"metric": "score", "goal": "maximize"})

    def send(self, message: object) -> None:
        self.server.stdin.write(json.dumps(message) + "\n")

    def ask(self, rng: np.random.Generator) -> Proposal:
        self.send(None)
        drawn = json.loads(self.server.stdout.readline())
        rung = np.abs(np.log(self.rungs) - math.log(drawn.pop(LENGTH))).argmin()
        return Proposal(tuple(drawn[key] for key in self.space.dimensions), int(rung))

    def observe(self, proposal: Proposal, evidence) -> None:
        self.cost = evidence.cost

    def tell(self, proposal: Proposal, fitness) -> None:
        if fitness:  # a failure has no score to report
            settings = dict(zip(self.space.dimensions, proposal.point, strict=True))
            settings[LENGTH] = self.rungs[proposal.rung]
            self.send([settings, fitness.score, max(self.cost, 1e-9)])
