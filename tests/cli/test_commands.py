import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rltune.store.runs import create_run
from tests.support import EXAMPLES, command, configured, invoke, invoke_json, sets
from tests.workflows.test_tune import SMALL

pytestmark = pytest.mark.optimised

COMMON = {"run_id", "run_dir", "policy", "score", "solved", "env_steps", "backend", "seconds"}


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "rltune", "--help"]
    finished = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in finished.stderr.splitlines()}
    assert "evaluate" in finished.stdout
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "pydantic", "gymnasium", "rich"}


@pytest.mark.slow
def test_from_tuning_to_comparing(tmp_path):
    tuned = invoke_json("tune", "--env", "CartPole-v1", "--budget", "1e5", *sets(SMALL))
    assert tuned.keys() >= {*COMMON, "programs_compiled", "config", "trials", "test"}
    assert tuned["test"].keys() >= {"seeds", "tuned", "default", "interval", "verdict"}
    assert tuned["seconds"].keys() == {"total", "compile"}
    assert tuned["test"]["verdict"] in invoke("resume", tuned["run_id"]).stdout

    trained = command("train", tuned["config"], "--steps", "2e3", "--seeds", 2, "--quiet")
    assert (trained.returncode, trained.stderr) == (0, "")
    assert "Seeds" in trained.stdout
    assert invoke_json("evaluate", tuned["policy"], "--episodes", 7)["episodes"] == 7
    assert [run["workflow"] for run in invoke_json("runs")["runs"]] == ["tune", "train"]
    assert tuned["run_id"] in invoke("runs").stdout
    compared = invoke_json("compare", tuned["run_dir"], "@last")
    steps = tuned["agent"]["steps"]
    assert compared["differences"] == {"train.steps": [steps, 2000], "train.seeds": [1, 2]}
    assert "train.steps" in invoke("compare", tuned["run_id"], "@last").stdout

    moved = Path(shutil.move(tuned["run_dir"], tmp_path / "moved"))
    assert invoke_json("resume", moved)["policy"] == str(moved / "policy.safetensors")


def test_check_prints_a_config_that_loads_and_creates_nothing(runs, tmp_path):
    printed = invoke("check", "--env", f"{EXAMPLES}/thermostat.py:Thermostat").stdout
    assert "# Terms:   comfort, energy" in printed
    assert "# Plan:    train ppo as given, sac beside it; search by bayes" in printed
    (tmp_path / "saved.yaml").write_text(printed)
    checked = invoke_json("check", "saved.yaml", "--set", "algorithm.n_steps=1e1")
    assert (checked["backend"], checked["config"]["algorithm"]["n_steps"]) == ("python", 10)
    assert not runs.exists()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("train", "env.id: missing"),
        ("train CartPole-v1:pp", "Did you mean CartPole-v1:ppo"),
        ("train absent.yaml", "no file absent.yaml"),
        ("train --env Nothing-v0", "Nothing"),
        ("train CartPole-v1:ppo --steps 1.5", "train.steps: 1.5"),
        ("train CartPole-v1:ppo --algo dqm", "algorithm.name: 'dqm'"),
        ("train CartPole-v1:ppo --set gamma", "--set: 'gamma'"),
        ("train CartPole-v1:ppo --workers 0", "--workers: 0"),
        ("train CartPole-v1:ppo --set reward.weights.[b]=1", "reward.weights.[b]"),
        ("tune CartPole-v1:ppo --budget soon", "budget: 'soon'"),
        ("resume nothing", "nothing is not a run"),
        ("evaluate absent.safetensors", "no such policy"),
        ("stop", "--all"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(line, named, runs):
    run = command if "--env" in line else invoke  # only a real one shows what a probe prints
    finished = run(*line.split(), "--json")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert named in finished.stderr
    assert len(finished.stderr.splitlines()) == 1
    assert not runs.exists()


@pytest.mark.slow
def test_the_shell_completes_commands_presets_and_runs(runs):
    def completed(line):
        asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return command(
            env=os.environ | asked | {"_RLTUNE_COMPLETE": "complete_bash"}
        ).stdout.split()

    create_run(runs, configured("x"), {}, "mine")
    assert completed("rltune rep") == ["report"]
    assert "Acrobot-v1:ppo" in completed("rltune train Acro")
    assert completed("rltune resume m") == ["mine"]


def test_the_help_names_every_registered_algorithm():
    registering = (
        "import rltune.registry; rltune.registry.BUILT_IN_ALGORITHMS['newcomer'] = ('', '');"
        "from rltune.cli.app import main; main()"
    )
    line = [sys.executable, "-c", registering, "train", "--help"]
    shown = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert "ppo," in shown
    assert "newcomer" in shown
