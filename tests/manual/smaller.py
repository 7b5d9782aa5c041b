"""Makes the manual's jobs small. Commands call the same functions, so they shrink too."""

from functools import partial

import rltune
from rltune.api.objects import with_references
from rltune.config.search import BudgetSpec
from rltune.dialects.loading import load_config
from rltune.store.runs import runs_folder
from rltune.workflows.resolving import config_of_run
from tests.support import events

# Networks and environment counts stay as documented, so that other tests share the programs.
EPISODES = {"eval.episodes": 2, "eval.test_episodes": 4}
SEARCH = EPISODES | {
    "train.steps": 1024,
    "search.max_trials": 2,
    "search.fidelity.max": 1024,
    "search.finalists": 1,
    "search.validation_seeds": 1,
    "search.test_seeds": 6,
}
SEARCH_STEPS = 24_576  # holds the longest rollout of a default space, beside a rising agent
POPULATION = {
    "population.size": 8,
    "population.interval": 512,
    "population.mutation.odds.architecture": 0,  # each new shape would compile
}
SUPERVISOR = {"eval.every": 512, "supervisor.risk_interval": 1, "supervisor.reward_interval": 1}


def shrink_jobs(monkeypatch):
    for job in (tune, train, ab, sweep, explain, benchmark, resume, record, evaluate, play):
        monkeypatch.setattr(rltune, job.__name__, partial(job, getattr(rltune, job.__name__)))


def with_less(options, overrides, **replaced):
    merged = {**(options.get("overrides") or {}), **overrides}
    return options | {"overrides": merged, "workers": 1} | replaced


def tune(real, config=None, **options):
    if options.get("goal") == "time":
        result = real(config, **with_less(options, SEARCH | {"search.seeds": 1}))
    else:
        BudgetSpec.parse(options.get("budget") or SEARCH_STEPS)
        result = real(config, **with_less(options, SEARCH, budget=SEARCH_STEPS))
        assert result.env_steps <= SEARCH_STEPS
        assert result.env_steps > 0.8 * SEARCH_STEPS or result.ended_early  # in whole rollouts
    assert (result.trials, result.failed_trials) == (2, 0)
    assert len({tell["trial"] for tell in events(result.run_dir, "tell")}) == 2
    return result


def train(real, config=None, **options):
    given = {"env.id": "any", **with_references(options.get("overrides") or {})}
    if options.get("algo"):
        given["algorithm.name"] = options["algo"]
    source = config_of_run(config, runs_folder(options.get("runs_dir"))) or config
    documented, less = load_config(source, given)[0], dict(EPISODES)
    if documented.population:
        less |= POPULATION
    if documented.supervisor:
        less |= SUPERVISOR
    steps = 2048 if documented.supervisor else 1024
    result = real(config, **with_less(options, less, steps=steps))
    assert result.env_steps >= steps or result.solved
    assert result.policy.exists()
    assert not documented.population or result.population.cycles == 2
    assert not documented.supervisor or result.supervisor.consultations
    return result


def ab(real, config=None, **options):
    result = real(config, **with_less(options, EPISODES, steps=1024, seeds=2))
    assert all(arm.effects["score"].pairs == 2 for arm in result.arms if arm.effects)
    return result


def sweep(real, config=None, **options):
    less = EPISODES | {"sweep.checkpoints": 1}
    result = real(config, **with_less(options, less, steps=512, configs=20, seeds=1))
    assert not result.failures
    return result


def explain(real, target, **options):
    return real(target, **options | {"configs": 20, "workers": 1})


def benchmark(real, config, **options):
    less = EPISODES | {"train.steps": 1024, "search.max_trials": 2}
    less |= {"benchmark.budget": 32_768, "benchmark.seeds": 1}
    result = real(config, **with_less(options, less))
    assert not result.failures
    return result


def resume(real, run, **options):
    """The reader's search counted steps, so its new total must too."""
    budget = options.get("budget") and BudgetSpec.parse(options["budget"]) and SEARCH_STEPS + 8192
    return real(run, **options | {"budget": budget, "workers": 1})


def record(real, target, **options):
    return real(target, **options | {"episodes": 4})


def play(real, target, **options):
    return real(target, **options | {"episodes": 2, "overrides": {"eval.max_episode_steps": 10}})


def evaluate(real, target, **options):
    return real(target, **options | {"episodes": 4, "workers": 1})
