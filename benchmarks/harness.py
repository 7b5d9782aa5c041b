"""What the benchmarks share: peers' environments, running rltune, and keeping results."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Any

HERE = Path(__file__).parent
SCRIPTS = HERE / "peer_scripts"
# For a `tune` that is to measure its search: that begins early, and nothing else chooses.
SEARCH_ONLY = {"search.eager": True, "search.choose": []}

_REJAX = ["rejax==0.1.3", "gymnax==0.0.9", "six"]
_PEERS = {
    "sbx": ["torch==2.13.0", "sbx-rl", "jax==0.10.*"],
    "sb3": ["torch==2.13.0", "stable-baselines3", "gymnasium[box2d]"],
    "zoo": ["torch==2.13.0", "rl_zoo3==2.9.2", "gymnasium[box2d]"],
    "recipes": ["--no-deps", "rl_zoo3==2.9.2"],
    "protein": ["torch==2.13.0", "pyro-ppl"],
    "robotics": ["gymnasium-robotics", "mujoco<3.10", "--editable", str(HERE.parent)],
    "rejax": [*_REJAX, "jax==0.10.*"],
    "rejax-cuda": [*_REJAX, "jax[cuda12]==0.10.*"],
    "newest": [*_REJAX, "jax>=0.12", "--editable", str(HERE.parent)],
    "agilerl": ["torch==2.13.0", "agilerl==2.58.0", "peft", "gymnasium[box2d]", "mpe2"],
    "rltools": ["rltools==2.2.1", "scipy-openblas32"],
    "dehb": ["dehb==0.1.2"],
    "arch": ["arch"],
    "analysis": [
        "hypershap==0.0.6",
        "rliable",
        "arch<8",
        "pandas<3",
        "--editable",
        str(HERE.parent),
    ],
}


def peer_python(name: str) -> Path:
    """Installs a peer from PyPI, once. NEWEST_PYTHON names a Python that the newest JAX runs on."""
    folder = HERE / ".peers" / name
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        base = os.environ.get("NEWEST_PYTHON", "python3.12") if name == "newest" else sys.executable
        subprocess.run([base, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PEERS[name]], check=True)
        ready.touch()
    return python


class Contestant:
    """`copies` resident processes that work at the same time, and whose rates add up.

    With another `checkout` of rltune, they run its script on its code.
    """

    def __init__(
        self,
        stack: ExitStack,
        python: object,
        script: str,
        *args: Any,
        copies: int = 1,
        checkout: Path | None = None,
    ):
        scripts = checkout / SCRIPTS.relative_to(HERE.parent) if checkout else SCRIPTS
        line = [python, scripts / f"{script}.py", *map(str, args)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        env = os.environ | {"PYTHONPATH": str(checkout / "src")} if checkout else None
        self.processes = [
            stack.enter_context(subprocess.Popen(line, env=env, **pipes)) for _ in range(copies)
        ]
        self.rates: list[float] = []

    def await_start(self) -> None:
        self.version = [process.stdout.readline().strip() for process in self.processes][-1]

    def take_turn(self) -> None:
        for process in self.processes:
            process.stdin.write("\n")
        self.rates.append(sum(float(process.stdout.readline()) for process in self.processes))

    def over(self, other: "Contestant") -> float:
        return median(a / b for a, b in zip(self.rates, other.rates, strict=True))


def measured(line: list[Any], **variables: str) -> tuple[float, Any, int]:
    """A whole process's seconds, the JSON that it printed, and its peak MiB (on Linux)."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    line, started = list(map(str, line)), time.perf_counter()
    with subprocess.Popen(line, env=environment | variables, stdout=subprocess.PIPE) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), line)
    return seconds, json.loads(output) if output.startswith("{") else output, usage.ru_maxrss >> 10


def timed(line: list[Any], **variables: str) -> tuple[float, Any]:
    return measured(line, **variables)[:2]


def rltune_line(*args: Any, settings: dict[str, Any] | None = None) -> list[Any]:
    settings = {"search.warm_start": False, **(settings or {})} if args[0] == "tune" else settings
    sets = [part for k, v in (settings or {}).items() for part in ("--set", f"{k}={json.dumps(v)}")]
    runs = HERE / ".results" / "runs"
    return [sys.executable, "-m", "rltune", *args, *sets, "--runs-dir", runs, "--json", "--quiet"]


def rltune(*args: Any, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    return timed(rltune_line(*args, settings=settings))[1]


def search_winner(tuned: dict[str, Any]) -> dict[str, Any]:
    """The settings that the search found. The agent that `tune` returns may have others."""
    if tuned["test"]["seeds"]:
        return tuned["test"]["settings"]
    leader = tuned["progress"][-1]["trial"]
    events = map(json.loads, Path(tuned["run_dir"], "journal.jsonl").read_text().splitlines())
    return next(x["settings"] for x in events if x["event"] == "ask" and x["trial"] == leader)


def retrained(env: str, settings: dict[str, Any], steps: int, seed: int, *options: Any) -> float:
    """The mean score on six new seeds. A search's own test has a length of its choosing."""
    line = ["train", "--env", env, "--steps", steps, "--seeds", 6, "--seed", 1000 + 6 * seed]
    return fmean(each["score"] for each in rltune(*line, *options, settings=settings)["seeds"])


@contextmanager
def cold_cache() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield folder


def remembered(key: str, measure: Callable[[], Any]) -> Any:
    """Lets a long benchmark go on where it stopped. Delete `.results` to measure anew."""
    path = HERE / ".results" / f"{key}.json"
    if not path.exists():
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def print_table(headings: list[str], rows: list[list[Any]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
