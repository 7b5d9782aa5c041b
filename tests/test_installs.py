"""The package as others get it, and the manual as a site."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import rltune
from rltune.config.schema import config_schema
from tests.support import EXAMPLES

ROOT = EXAMPLES.parent
JOB = """
import rltune
from rltune.dialects.loading import load_config
from rltune.workflows.tune.priors import sources_for

result = rltune.tune(env="CartPole-v1", budget=8192, overrides={"eval.test_episodes": 4})
page = rltune.report(result).read_text()
prior = sources_for(load_config("CartPole-v1:ppo", {})[0], result.run_dir, (), print, timed=False)
has_assets = "drawCharts" in page and "prefers-color-scheme" in page
print(rltune.__file__, has_assets, len(prior), sep="\\n")
"""


def run(*line, **options):
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_tunes_reports_and_has_its_prior(source, tmp_path):
    """It borrows the dependencies of this Python. benchmarks/installs.py installs those too."""
    project, pip = tmp_path / "project", [sys.executable, "-m", "pip", "--quiet"]
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    if source == "git":
        git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for line in ("init --quiet", "add .", "commit --quiet --message all"):
            run(*git, *line.split())
        package = f"git+{project.as_uri()}"
    else:
        run(*pip, "wheel", "--no-deps", project)
        [package] = tmp_path.glob(f"rltune-{rltune.__version__}-*.whl")
    run(
        *pip,
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        tmp_path / "site-packages",
        package,
    )
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site-packages")}
    file, has_assets, tasks = run(sys.executable, "-c", JOB, env=variables).splitlines()
    assert (file.startswith(variables["PYTHONPATH"]), has_assets) == (True, "True")
    assert int(tasks) >= 12


@pytest.mark.slow
def test_the_manual_builds_into_a_site_whose_search_knows_every_key(tmp_path):
    run(sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path / "site", cwd=ROOT)
    index = json.loads((tmp_path / "site/search/search_index.json").read_text())["docs"]

    def text_of(page):
        return " ".join(each["text"] for each in index if each["location"].startswith(page))

    schema = config_schema()
    named = set(re.findall(r"\w+", text_of("keys")))
    for section in ("PPOSettings", "SACSettings", "EnvSettings", "SearchSettings"):
        assert set(schema["$defs"][section]["properties"]) <= named
    assert "--older-than" in text_of("options")
