"""A run of each workflow, finished and stopped halfway."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import rltune
from rltune.config.yaml import to_yaml
from rltune.mcp import runner
from rltune.mcp.acting import Acting
from rltune.mcp.catalog import Catalog
from rltune.mcp.launcher import Launcher
from rltune.mcp.limits import Limits
from rltune.mcp.records import Records
from rltune.runner.job_training import JobTraining
from rltune.store.runs import list_runs, runs_folder
from rltune.store.status import publish_for
from rltune.workflows.population.cycles import Cycles
from rltune.workflows.tune.confirming import Confirming
from tests.support import stopped_at

SMALL = {
    "env.id": "CartPole-v1",
    "env.n_envs": 4,
    "network.hidden": [8],
    "train.steps": 3072,
    "eval": {"every": 1024, "episodes": 4, "test_episodes": 8},
}
STAGES = {"max_trials": 3, "finalists": 1, "validation_seeds": 1, "test_seeds": 3}
SPACE = {"algorithm.gamma": {"low": 0.9, "high": 0.99}, "algorithm.n_epochs": [2, 4]}
PPO = SMALL | {
    "algorithm": {"n_steps": 32, "learning_rate": {"start": 1e-2, "end": 0}},
    "search": {"space": SPACE, **STAGES},
}
# A default that cannot learn has levelled off at once, so that a short search gets to its test.
RATE = "algorithm.learning_rate"
TESTED = SMALL | {
    "algorithm": {"n_steps": 32, "learning_rate": 0},
    "search": {"space": SPACE | {RATE: [0.01]}, **STAGES},
}
DQN = SMALL | {"algorithm": {"name": "dqn", "buffer_size": 1024, "learning_starts": 128}}
VALVE = {"env.id": "./plant.py:Valve", "train.steps": 768, "eval.every": 256}
BONUS = VALVE | {"env.wrappers": [{"id": "./plant.py:Bonus"}], "reward.weights.wear": 2}
NORMALIZERS = [{"id": f"./plant.py:Normalize{x}"} for x in ("Observation", "Reward")]
TRADING = {
    "env.id": "Trading-v0",
    "env.kwargs": {"prices": "prices.csv", "window": 4, "episode_bars": 20},
    "score": {"info": "fitness"},
}
RACE = {"train.stop_at": 12, "search.seeds": 2, "search.max_trials": 2}
JOINT = {"search.mode": "joint", "search.initial": [{RATE: 0.01}], "search.fidelity.max": 768}
TOURNAMENT = {"method": "tournament", "size": 2, "interval": 1024}
MF_PBT = {"method": "multi_frequency", "size": 8, "interval": 1024}
NO_SURGERY = {"population.mutation.odds.architecture": 0}
SUPERVISOR = {"supervisor": {"adviser": "rules", "risk_interval": 1, "reward_interval": 1}}
MEDDLING = {"supervisor.adviser": "random", "train.steps": 1536, "eval.every": 128}
ENDLESS = {"search.method": "random", "search.max_trials": None, "search.fidelity.max": 1024}
PAIR = {"population.size": 2, "population.interval": 2048, **NO_SURGERY}
BENCHMARK = {
    "benchmark.methods": ["random", {"method": "tournament", "set": PAIR}],
    "benchmark.budget": 8192,
    "benchmark.seeds": 1,
    "search.max_trials": 2,
}


def job(workflow, settings, config=None, **options):
    return partial(workflow, config, overrides=settings, workers=1, **options)


def stopped(work, at, owner=JobTraining, method="_evaluate"):
    def stop():
        with stopped_at(at, owner, method):
            work()

    return stop


def warm_start():
    source = job(rltune.train, PPO)()
    job(rltune.train, {}, init_from=source.run_id)()


def extension(stop_at=None):
    job(rltune.tune, TESTED | ENDLESS, budget=98_304)()
    with stopped_at(stop_at, JobTraining, "_evaluate") if stop_at else nullcontext():
        rltune.resume(budget=122_880, workers=1)


def queue_through_server(tool="start_training", **arguments):
    """As a server leaves a run whose process never had its turn."""
    folder = runs_folder(None).with_name("offered")
    folder.mkdir(exist_ok=True)
    (folder / "small.yaml").write_text(
        to_yaml(rltune.check(overrides=TESTED if arguments else PPO)["config"])
    )
    records = Records(runs_folder(None))
    acting = Acting(Catalog([folder], []), records, Launcher(records, Limits(1)))
    with patch("rltune.mcp.launcher._spawn", return_value=0):
        getattr(acting, tool)("CartPole-v1:small", **arguments)
    [run] = list_runs(records.folder)
    publish_for(run, 1, "interrupted")
    return run


def run_through_server(*tool, **arguments):
    runner._work(queue_through_server(*tool, **arguments), 1)


def offline():
    dataset = {"dataset": {"path": "recorded.hdf5"}, "env.n_envs": 1}
    short = {"algorithm.name": "cqn", "train.steps": 384, "eval.every": 128}
    job(rltune.train, SMALL | dataset | short)()


def both(name, work, at, *where):
    return {name: work, f"stopped-{name}": stopped(work, at, *where)}


def halfway(name, settings, config=None):
    return {f"stopped-{name}": stopped(job(rltune.train, settings, config), 2)}


RUNS = {
    **both("train", job(rltune.train, PPO), 2),
    **both("seeds", job(rltune.train, PPO, seeds=2), 5),
    **both("warm-start", warm_start, 5),
    "supervised": job(rltune.train, PPO | SUPERVISOR),
    "stopped-supervised": stopped(job(rltune.train, PPO | VALVE | SUPERVISOR | MEDDLING), 11),
    **both("tune", job(rltune.tune, TESTED, budget=98_304), 5),
    "stopped-confirmation": stopped(
        job(rltune.tune, TESTED, budget=98_304), 1, Confirming, "_test"
    ),
    "extension": extension,
    "stopped-extension": partial(extension, 2),
    **both("race", job(rltune.tune, PPO | RACE, goal="time", budget="10m"), 3),
    **both("joint", job(rltune.tune, TESTED | VALVE | JOINT, budget=98_304), 5),
    "population": job(rltune.train, PPO | {"population": TOURNAMENT}),
    "stopped-population": stopped(
        job(rltune.train, PPO | {"population": MF_PBT} | NO_SURGERY), 2, Cycles, "_train"
    ),
    **both("ab", job(rltune.ab, PPO, arms={"myopic": {"algorithm.gamma": 0.9}}, seeds=2), 8),
    **both("benchmark", job(rltune.benchmark, PPO | BENCHMARK), 1, Cycles, "_conclude_cycle"),
    "sweep": job(rltune.sweep, PPO | {"sweep.checkpoints": 2}, configs=20, seeds=1),
    "stopped-sweep": stopped(
        job(rltune.sweep, PPO | {"sweep.checkpoints": 2}, configs=3, seeds=1), 3
    ),
    **both("mcp", run_through_server, 2),
    "mcp-tune": partial(run_through_server, "start_tuning", goal="score", budget=98_304),
    "stopped-mcp-queued": queue_through_server,
    **halfway("replay", DQN),
    **halfway("reinforce", SMALL | {"algorithm": {"name": "reinforce", "n_steps": 64}}),
    **halfway("wrapped-terms", PPO | BONUS),
    **halfway("wrapped-replay", DQN | BONUS | {"algorithm.prioritized_replay": True}),
    **halfway("normalizers", PPO | VALVE | {"env.wrappers": NORMALIZERS}),
    **halfway(
        "unquoted", {k: x for k, x in (PPO | VALVE).items() if k != "env.id"}, "unquoted.yaml"
    ),
    **halfway("trading", PPO | TRADING),
    **halfway(
        "bandit",
        SMALL
        | {"env.id": "Bandit-v0", "env.kwargs.table": "wines.csv", "algorithm.name": "neural_ucb"}
        | {"train.steps": 384, "eval.every": 128},
    ),
    "stopped-offline": stopped(offline, 2),
}
