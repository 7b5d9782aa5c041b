"""`subset` and `explain` on ARLBench's published runs, and their agreement with other packages.

FOLDER holds `landscapes/*.csv.gz` and `runtimes.csv`, from results_combined/ on the branch
`experiments` of github.com/automl/arlbench.
"""

import argparse
import csv
import gzip
import subprocess
import tempfile
from pathlib import Path

from harness import SCRIPTS, peer_python, print_table, rltune_line, timed

TASKS = [
    "cc_cartpole_ppo",
    "cc_mountain_car_ppo",
    "atari_qbert_dqn",
    "minigrid_unlock_dqn",
    "brax_halfcheetah_sac",
    "cc_pendulum_sac",
]
SIZES = {"dqn": 5, "sac": 4}


def tenfold(file: Path, folder: str) -> Path:
    """Ten times the configurations, each with its learning rate moved a little."""
    with gzip.open(file, "rt") as source:
        rows = list(csv.DictReader(source))
    rate, larger = "hp_config.learning_rate", Path(folder, file.stem)
    with larger.open("w") as target:
        writer = csv.DictWriter(target, rows[0])
        writer.writeheader()
        for copy in range(10):
            for row in rows:
                own = {
                    "run_id": int(row["run_id"]) + 1000 * copy,
                    rate: float(row[rate]) * 1.02**copy,
                }
                writer.writerow(row | own)
    return larger


def published(folder: Path) -> None:
    rows = []
    for task in TASKS:
        seconds, x = timed(rltune_line("explain", folder / "landscapes" / f"{task}.csv.gz"))
        figures = (f"{x[key]:.2f}" for key in ("r2", "spearman", "ceiling"))
        rows.append(
            [task, *figures, x["reliable"], f"{x['short_runs']['spearman']:.2f}", f"{seconds:.1f}"]
        )
    print_table(["Task", "R2", "Spearman", "Ceiling", "Reliable", "Short runs", "Seconds"], rows)
    rows = []
    for algorithm, size in SIZES.items():
        files = sorted(folder.glob(f"landscapes/*_{algorithm}.csv.gz"))
        options = "--size", size, "--runtimes", folder / "runtimes.csv"
        seconds, x = timed(rltune_line("subset", *files, *options))
        figures = (f"{x[key]:.3f}" for key in ("spearman", "nested_spearman", "cost_share"))
        rows.append([algorithm, ", ".join(x["environments"]), *figures, f"{seconds:.1f}"])
    print_table(["Algorithm", "Chosen", "Held out", "Nested", "Cost share", "Seconds"], rows)


def scaling(folder: Path) -> None:
    files, rows = sorted(folder.glob("landscapes/*_sac.csv.gz"))[:4], []
    with tempfile.TemporaryDirectory() as scratch:
        for own in (files, [tenfold(file, scratch) for file in files]):
            lines = ("explain", own[0]), ("subset", *own, "--size", 2)
            rows.append([f"{timed(rltune_line(*line))[0]:.1f}" for line in lines])
    print_table(["explain: seconds, then at ten times the rows", "subset"], rows)


def agreement(folder: Path) -> None:
    table = folder / "landscapes" / f"{TASKS[0]}.csv.gz"
    subprocess.run([peer_python("analysis"), SCRIPTS / "analysis_peers.py", table], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (published, scaling, agreement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    parts[args.part](args.folder)
