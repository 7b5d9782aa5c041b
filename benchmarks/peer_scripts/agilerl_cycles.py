"""AgileRL on a manifest's first cycles. Only training is timed, not imports or set-up."""

import contextlib
import json
import sys
import time

import yaml
from agilerl import LocalTrainer

if __name__ == "__main__":
    with open(sys.argv[1]) as file:  # noqa: PTH123
        manifest = yaml.safe_load(file)
    manifest["training"]["max_steps"] = int(sys.argv[2]) * manifest["training"]["evo_steps"]
    with contextlib.redirect_stdout(sys.stderr):
        trainer = LocalTrainer.from_manifest(manifest)
        started = time.perf_counter()
        agents, _ = trainer.train(verbose=False)
        seconds = time.perf_counter() - started
    print(json.dumps({"rate": sum(agent.steps for agent in agents) / seconds}))
