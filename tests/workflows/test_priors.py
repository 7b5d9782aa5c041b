"""The results of other tasks that a search starts from."""

import shutil

import numpy as np
import pytest

import rltune
from rltune.config.algorithm import ALGORITHMS
from rltune.errors import InputError
from rltune.inspection.landscapes import open_landscapes
from rltune.tables.arlbench import read_landscapes
from rltune.tables.landscape import Landscape
from rltune.workflows.tune import priors
from tests.support import configured, events
from tests.workflows.test_tune import RATE, SMALL, tuned

TABLES = sorted(priors.SHIPPED.glob("*.parquet"))


def rates_tried(result):
    return [ask["settings"].get(RATE) for ask in events(result.run_dir, "ask") if ask["settings"]]


def test_the_shipped_tables_are_small_and_span_todays_default_spaces():
    assert [table.stem for table in TABLES] == ["dqn", "ppo", "sac"]
    assert sum(table.stat().st_size for table in TABLES) < 1e6
    assert len(read_landscapes(priors.SHIPPED / "ppo.parquet")) >= 12
    for table in TABLES:
        first, *others = read_landscapes(table)
        assert set(first.names) == set(ALGORITHMS.settings(table.stem).default_space)
        assert all(other.settings == first.settings for other in others)


def test_a_dear_config_is_scored_at_the_time_that_a_cheap_one_ends():
    numbers, budgets = np.repeat([0, 1, 2], 4), np.tile([1, 2, 3, 4], 3)
    seconds = budgets * np.repeat([1.0, 1.0, 2.0], 4)
    scores = np.array([1, 2, 3, 4, 1, 1, 1, np.nan, 1, 3, 6, 8])
    settings = {number: {RATE: number} for number in range(3)}
    table = Landscape("task", "ppo", settings, numbers, 0 * numbers, budgets, scores, seconds)
    assert priors.source_of(table, timed=False).scores == [3.5, -np.inf, 7]
    assert priors.source_of(table, timed=True).scores == [3.5, -np.inf, 3]


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_damaged_shipped_table_is_named_and_left_out(kept, tmp_path, monkeypatch, runs):
    whole = (priors.SHIPPED / "ppo.parquet").read_bytes()
    (tmp_path / "ppo.parquet").write_bytes(whole[: int(kept * len(whole))])
    monkeypatch.setattr(priors, "SHIPPED", tmp_path)
    said = []
    assert priors.sources_for(configured("CartPole-v1"), runs, (), said.append, timed=False) == []
    assert ["ppo.parquet" in line for line in said] == [True]


@pytest.mark.parametrize(("name", "message"), [("missing", "missing.csv"), ("short", "in full")])
def test_a_useless_prior_of_the_users_is_refused_before_training(name, message, tmp_path, runs):
    (tmp_path / "short.csv").write_text("run_id,performance,hp_config.gamma\n0,1,0.9\n")
    with pytest.raises(InputError, match=rf"search\.priors\.0: .*{message}"):
        tuned({"search.priors": [f"{name}.csv"]})
    assert not list(runs.glob("*/journal.jsonl"))


@pytest.mark.slow
@pytest.mark.optimised
def test_a_table_beside_the_config_gives_the_opening_its_configs(tmp_path):
    (project := tmp_path / "project").mkdir()
    rates = [0.0001 * 1.5**power for power in range(12)]
    rows = [f"{number},{-abs(number - 8)},{rate:.4g}" for number, rate in enumerate(rates)]
    (project / "other.csv").write_text("\n".join([f"run_id,performance,hp_config.{RATE}", *rows]))
    (project / "my.yaml").write_text("env: {id: CartPole-v1}\nsearch: {priors: [other.csv]}\n")
    result = rltune.tune(project / "my.yaml", budget=200_000, overrides=SMALL)
    assert 0.002563 in rates_tried(result)[:4]


@pytest.mark.slow
@pytest.mark.optimised
def test_earlier_runs_join_the_prior_only_with_warm_starts_and_may_be_deleted(runs):
    def earlier(result):
        return events(result.run_dir, "plan")[-1]["layout"]["earlier"]

    space = {"search.space": SMALL["search.space"], "train.steps": 4096}
    swept = rltune.sweep(env="CartPole-v1", overrides=space | {"sweep": {"configs": 8, "seeds": 1}})
    assert earlier(first := tuned(budget=250_000)) == []
    second = tuned({"search.warm_start": True, "env.max_episode_steps": 300}, budget=250_000)
    assert earlier(second) == [first.run_id, swept.run_id]
    assert rates_tried(second) != rates_tried(first)
    shutil.rmtree(swept.run_dir)
    assert rltune.resume(second.run_dir, budget=400_000).trials > second.trials


@pytest.mark.slow
@pytest.mark.optimised
def test_a_repeat_has_other_seeds_and_counts_as_its_configs(runs):
    result = tuned({"search.fidelity": {"min": 4096, "max": 4096}}, budget=1_500_000)
    asked = {ask["trial"]: ask["repeats"] for ask in events(result.run_dir, "ask")}
    repeats = {row["trial"]: asked[row["trial"]] for row in result.trials if asked[row["trial"]]}
    seeds = {fit["learner"]: fit["seed"] for fit in events(result.run_dir, "fit")}
    assert len({seeds[f"trial-{trial}-seed-0"] for trial in repeats}) == len(repeats) > 1
    named = result.to_dict()
    assert not {result.winner, *(x["trial"] for x in named["progress"] + named["pareto"])} & {
        *repeats
    }
    reasons = {row["trial"]: row["reason"] for row in result.trials}
    assert all(reasons[trial] == f"trial {first} again" for trial, first in repeats.items())
    [table] = open_landscapes(result.run_dir, runs, None).landscapes
    assert not repeats.keys() & table.settings.keys()
    assert all(len(table.scores()[first]) > 1 for first in repeats.values())
