"""What a report keeps to itself, and how far a damaged file reaches."""

import shutil
from pathlib import Path

import pytest

import rltune
from rltune.reporting.html.private import censor
from rltune.store.files import write_json
from rltune.store.runs import Run
from rltune.store.stored import Stored
from tests.support import invoke, invoke_json

RELEASED = Path(__file__).parents[1] / "stored" / "0.1.0"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at /srv/My Projects/acme/env.py, line 3", "at ./env.py, line 3"),
        ("/mnt/lab/plant/a.csv /mnt/lab/held/a.csv", "./plant/a.csv ./held/a.csv"),
        ("sqlite:////home/jane/x.db", "sqlite:///~/x.db"),
        (repr("C:\\Users\\jane\\x"), repr("~\\x")),
        ("/robot/arm/joint_states in steps/s", "/robot/arm/joint_states in steps/s"),
    ],
)
def test_a_report_loses_its_authors_folders_and_nothing_else(runs, text, shown):
    run = Run(shutil.copytree(RELEASED / "train", runs / "train"))
    files = "/srv/My Projects/acme/env.py", "/mnt/lab/plant/a.csv", "/mnt/lab/held/a.csv"
    write_json(run.manifest, run.read_manifest() | {"code": dict.fromkeys(files)})
    assert censor([Stored(run)], shared=True)(text) == shown
    assert censor([Stored(run)], shared=False)(text) == text


@pytest.mark.parametrize("content", [None, "{", "version: 1", '{"version": 1}'])
@pytest.mark.parametrize("name", ["run.json", "config.yaml", "result.json", "status.json"])
def test_a_damaged_file_costs_only_its_own_run(runs, name, content):
    broken, whole, ab = (
        Run(shutil.copytree(RELEASED / source, runs / folder))
        for source, folder in [("train", "broken"), ("train", "whole"), ("ab", "ab")]
    )
    for file in (broken.path / name, ab.within()[1].path / name):
        file.unlink() if content is None else file.write_text(content)
    states = {each["run_id"]: each["state"] for each in invoke_json("runs")["runs"]}
    assert (states["whole"], states["ab"]) == ("done", "done")
    named = [run.id for run in (whole, ab, broken) if run.manifest.exists()]
    assert [each["state"] for each in rltune.compare(named)["runs"][:2]] == ["done", "done"]
    assert invoke("compare", *named).returncode == 0
    assert "<h2>Learning curves</h2>" in rltune.report("ab").read_text()


def test_check_gives_its_verdict_first():
    assert invoke("check", "CartPole-v1:ppo").stdout.startswith("# Ready:")
