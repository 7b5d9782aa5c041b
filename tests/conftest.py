import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Kept between test runs, and apart from the user's own cache.
os.environ["RLTUNE_CACHE"] = str(Path(__file__).parents[1] / ".test_cache")


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """Each test has its own working directory and runs folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLTUNE_RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"
