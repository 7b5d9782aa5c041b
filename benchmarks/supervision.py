"""Plain, randomly advised and rule-advised training on ten paired seeds, and what watching costs.

The real prices are the S&P 500's from 1999 to 2018, as the `arch` package ships them.
"""

import argparse
import subprocess
from collections import Counter
from pathlib import Path
from statistics import median

from harness import HERE, peer_python, print_table, remembered, rltune

from rltune.store.runs import Run

ARMS = {
    "random": "supervisor.adviser=random",
    "rules": "supervisor.adviser=rules",
    "tried": "supervisor.adviser=rules,supervisor.try_before_applying=true",
}
LANDER = {"train": {"steps": 491_520}, "eval.every": 4096}
# Chosen on other seeds. Each share is within 0.15 of the game's own, which is a seventh.
BAD_WEIGHTS = {"distance": 0, "velocity": 0, "main_fuel": 2, "side_fuel": 2}


def real_prices() -> Path:
    file = HERE / ".results" / "sp500.csv"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        code = "import sys, arch.data.sp500 as d; d.load().to_csv(sys.argv[1])"
        subprocess.run([peer_python("arch"), "-c", code, file], check=True)
    return file


CASES = {
    "bad-weights": lambda: ("LunarLander-v3:ppo", LANDER | {"reward.weights": BAD_WEIGHTS}),
    "good-weights": lambda: ("LunarLander-v3:ppo", LANDER),
    "trading": lambda: ("Trading-v0:ppo", {"env.kwargs.prices": str(real_prices())}),
}


def experiment(case: str) -> dict:
    preset, settings = CASES[case]()
    arms = [part for name, arm in ARMS.items() for part in ("--arm", f"{name}:{arm}")]
    result = rltune("ab", preset, *arms, "--seeds", 10, "--metric", "score", settings=settings)
    for arm in result["arms"]:
        own = Run(Path(result["run_dir"], arm["runs"][0])).read_result()
        decisions = (own["supervisor"] or {}).get("decisions", ())
        acted = (x["action"] for x in decisions if x["status"] in ("applied", "clamped"))
        arm |= {"acted": Counter(acted), "info": [seed["info"] for seed in own["seeds"]]}
    return result


def rows(case: str) -> list[list[object]]:
    result = remembered(f"supervision/{case}", lambda: experiment(case))
    found = [[case, "plain", f"{result['score']:.3g}", "", "", ""]]
    for arm in result["arms"][1:]:
        effect = arm["effects"]["score"]
        span = "{:+.3g} ({:+.3g} to {:+.3g})".format(effect["difference"], *effect["interval"])
        found.append(
            [case, arm["name"], f"{effect['mean']:.3g}", span, effect["verdict"], arm["acted"]]
        )
    return found


def overhead(rounds: int = 7) -> float:
    """Whole warm runs of the lander preset with 60 validations, in turns."""

    def seconds(supervisor: dict | None) -> float:
        settings = {"train": {"steps": 983_040}, "eval.every": 16_384, "supervisor": supervisor}
        return rltune("train", "LunarLander-v3:ppo", settings=settings)["seconds"]["total"]

    seconds(None)
    return median(seconds({"adviser": "continue"}) / seconds(None) for _ in range(rounds)) - 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*CASES, "overhead"])
    parts = parser.parse_args().parts
    table = [row for case in parts if case in CASES for row in rows(case)]
    print_table(["Case", "Arm", "Mean", "Difference", "Verdict", "Actions"], table)
    if "overhead" in parts:
        print(f"Overhead of an all-continue supervisor: {overhead():+.1%}")
