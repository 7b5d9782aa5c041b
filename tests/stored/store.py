"""Stores a release's names, programs, runs and policies: python -m tests.stored.store

Whatever the release's folder already holds is kept. Its `project` starts as the last release's,
with today's examples.
"""

import json
import os
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from shutil import copy, copytree, ignore_patterns, rmtree

import rltune
from rltune.compat.arlbench import AutoRLEnv
from rltune.store.files import read_json, write_json
from rltune.store.runs import list_runs
from tests.stored.programs import write_programs
from tests.stored.project import installed
from tests.stored.store_policies import BRIEF, POLICIES, episodes_of
from tests.stored.store_runs import PPO, RUNS
from tests.stored.surface import surface
from tests.stored.tapes import actions_of, write_tape
from tests.support import EXAMPLES

RELEASE = Path(__file__).resolve().with_name(rltune.__version__)
NEUTRAL = {"status.json": {"host": "host", "pid": 1}, "run.json": {"platform": "any"}}
COMPARED = "env_steps", "evaluation", "score", "trials"
SEGMENTS = {"algorithm": "ppo", "n_envs": 4, "n_total_timesteps": 512, "n_eval_steps": 1}
SEGMENTS |= {"nas_config": {"hidden_size": 8}, "checkpoint": ["all"]}


@contextmanager
def scratch():
    """An empty runs folder whose path says nothing of this machine."""
    folder = Path("scratch").absolute()
    os.environ["RLTUNE_RUNS"] = str(folder / "runs")
    folder.mkdir()
    try:
        yield folder / "runs"
    finally:
        rmtree(folder)


def store_run(name, work):
    """Beside it goes what the release itself made of it: its policy's score, and its result."""
    with scratch() as runs:
        work()
        run, record = list_runs(runs)[-1], {}
        kept = copytree(run.path, RELEASE / name, ignore=ignore_patterns(".lock"))
        for file, neutral in NEUTRAL.items():
            for each in kept.rglob(file):
                write_json(each, read_json(each) | neutral)
        if run.policy.exists():
            simulated = run.read_manifest()["env"] not in ("Trading-v0", "Bandit-v0")
            played = rltune.evaluate(run.id, episodes=4, reference=simulated, workers=1)
            record["played"] = {"reference": simulated, "mean": played.mean}
        rltune.resume(run.id, workers=1)
        record["result"] = {k: x for k, x in run.read_result().items() if k in COMPARED}
        if name == "supervised":
            copytree(runs / "agent_memory", RELEASE / "agent_memory", ignore=ignore_patterns("*k"))
    (RELEASE / "records" / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")


def store_policy(name, settings):
    with scratch():
        result = rltune.train(overrides=BRIEF | settings, workers=1)
        file = copy(result.policy, RELEASE / "policies" / f"{name}.safetensors")
    policy = rltune.load_policy(file, allow_plugins=True)
    episodes = episodes_of(settings, policy)
    tape = {"episodes": episodes, "best": actions_of(policy, episodes, True)}
    write_tape(file.with_suffix(".json"), tape | {"drawn": actions_of(policy, episodes, False)})


def store_dataset():
    with scratch():
        rltune.train(overrides=PPO, workers=1)
        rltune.record(out=RELEASE / "project" / "recorded.hdf5", episodes=6, epsilon=0.9)


def store_segment():
    with scratch():
        env = AutoRLEnv(SEGMENTS)
        env.reset()
        *_, info = env.step({"learning_rate": 1e-2})
        copy(info["checkpoint"], RELEASE / "segment.safetensors")
    (RELEASE / "segment.json").write_text(json.dumps(SEGMENTS) + "\n")


def main():
    print("Storing with", Path(rltune.__file__).parent)
    sys.argv = ["rltune"]
    if not (RELEASE / "project").exists():
        last = max(RELEASE.parent.glob("*/project"))
        copytree(last, RELEASE / "project", ignore=ignore_patterns("examples", "__pycache__"))
        copytree(EXAMPLES, RELEASE / "project" / "examples", ignore=ignore_patterns("__pycache__"))
    for folder in ("records", "policies"):
        (RELEASE / folder).mkdir(exist_ok=True)
    with chdir(installed(RELEASE)):
        if not (RELEASE / "project" / "recorded.hdf5").exists():
            store_dataset()
            installed(RELEASE)
        for name, work in RUNS.items():
            if not (RELEASE / name).exists():
                store_run(name, work)
        for name, settings in POLICIES.items():
            if not (RELEASE / "policies" / f"{name}.json").exists():
                store_policy(name, settings)
        if not (RELEASE / "segment.json").exists():
            store_segment()
    if not (RELEASE / "programs.json").exists():
        write_programs(RELEASE / "programs.json", Path(rltune.__file__).parents[2])
    if not (RELEASE / "surface.txt").exists():
        (RELEASE / "surface.txt").write_text("".join(f"{line}\n" for line in surface()))


if __name__ == "__main__":
    main()
