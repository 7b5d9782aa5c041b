"""`rltune runs`, the site's list and a large report, beside another checkout of rltune.

Both read the same files, which the other checkout wrote. Figures are processor seconds.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from harness import HERE, print_table

FOLDER = HERE / ".results" / "many_runs"
LIST = (
    "import sys, pathlib, importlib, importlib.util as u\n"
    "name = 'reporting.html' if u.find_spec('rltune.reporting') else 'pages'\n"
    "server = importlib.import_module(f'rltune.{name}.server')\n"
    "(getattr(server, 'Pages', None) or server.Site)(pathlib.Path(sys.argv[1])).respond('/')[1]()"
)
SEARCH = "search.max_trials=1000", "search.fidelity.max=9216", "search.seeds=1"


def seconds(checkout: Path, *line: object) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, variables = used(), os.environ | {"PYTHONPATH": str(checkout / "src")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run(
        [sys.executable, *map(str, line)], env=variables, check=True, capture_output=True
    )
    return used() - before


def furnish(other: Path, count: int) -> None:
    if not list(FOLDER.glob("search/*/result.json")):
        sets = [part for each in SEARCH for part in ("--set", each)]
        line = "tune", "--env", "CartPole-v1", "--budget", "5e7", *sets
        seconds(other, "-m", "rltune", *line, "--runs-dir", FOLDER / "search")
    small = shutil.ignore_patterns("*.safetensors", "*.jsonl")
    for index in range(count):
        if not (copy := FOLDER / "runs" / f"run-{index}").exists():
            shutil.copytree(
                HERE.parent / "tests" / "stored" / "0.1.0" / "train", copy, ignore=small
            )


def main(other: Path, count: int, rounds: int) -> None:
    furnish(other, count)
    report = FOLDER / "report.html"
    works = {
        f"`runs`, {count:,} runs": ["-m", "rltune", "runs", "--runs-dir", FOLDER / "runs"],
        "The site's list": ["-c", LIST, FOLDER / "runs"],
        "A report of 1,000 trials": [
            "-m",
            "rltune",
            "report",
            "--runs-dir",
            FOLDER / "search",
            "--out",
            report,
        ],
    }
    rows, sizes = [], {}
    for name, line in works.items():
        taken = {other: [], HERE.parent: []}
        for checkout in [*taken] * (rounds if report in line else 1):
            taken[checkout].append(seconds(checkout, *line))
            sizes[checkout] = report.stat().st_size / 1e6 if report in line else 0
        theirs, ours = map(median, taken.values())
        rows.append([name, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.2f}"])
    theirs, ours = sizes.values()
    rows.append(["Its MB", f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.2f}"])
    print_table(["Work", "The other", "This one", "Ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="CHECKOUT")
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
