"""The result of a run that returns an agent: four answers in their order, and then the details."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from rltune.analysis.comparison import mean_interval
from rltune.phrases import between, counted, number, quantity, spread
from rltune.reporting.text import judging, tuning
from rltune.reporting.text.blocks import (
    Data,
    in_twin,
    labelled,
    near,
    settings_lines,
    with_spread,
    work,
)
from rltune.store.runs import Run

Rows: TypeAlias = Iterator[tuple[str, str]]


def answers(data: Data) -> dict[str, list[tuple[str, str]]]:
    tuned = "test" in data
    return {
        "How good": list(_how_good(data)),
        "How sure": list(tuning.how_sure(data) if tuned else _how_sure(data)),
        "What changed": list(tuning.what_changed(data) if tuned else _what_changed(data)),
        "What next": list(_what_next(data)),
    }


def details(data: Data) -> Rows:
    if "test" in data:
        yield from tuning.course(data)
    yield "Work", work(data)
    yield "Policy", near(data["policy"])
    yield "Config", near(data["config"])
    if data.get("population"):
        yield "Schedule", near(str(Run(Path(data["run_dir"])).schedule))


def score(evaluation: Data) -> str:
    capped = f" ({evaluation['capped']} ended at the step limit)" if evaluation["capped"] else ""
    episodes = counted(evaluation["episodes"], "fresh episode")
    figure = with_spread(evaluation["mean"], evaluation["std"])
    if evaluation["identical"]:
        episodes = f"1 episode, since all {evaluation['identical']:,} were the same"
    how = "in each of" if "+/-" not in figure and evaluation["episodes"] > 1 else "over"
    return f"{figure} {how} {episodes}{in_twin(evaluation)}{capped}"


def _how_good(data: Data) -> Rows:
    solved = {True: "; solved", False: "; not solved", None: ""}[data["solved"]]
    yield "Score", score(data["evaluation"]) + solved
    if "test" in data:
        yield from tuning.how_good(data)
    elif data["random_score"] is not None:
        yield "Beside", judging.at_random(data)
    yield from judging.rows(data)
    yield from (("Note", note) for note in data["notes"])


def _how_sure(data: Data) -> Rows:
    own, seeds = data["evaluation"], data["seeds"]
    error = spread(own["std"] / math.sqrt(own["episodes"]), own["mean"])
    if error != "0":
        yield "Error", f"the score has a standard error of {error} over the episodes"
    scores = [seed["score"] for seed in seeds if seed["score"] is not None]
    if len(scores) < 2:
        yield "Seeds", "one, and another may train to a different score"
        return
    ends = mean_interval(scores)
    span = f"{between(ends)} (95%)" if len(set(scores)) > 1 else "all alike"
    broken = [seed["feasible"] for seed in seeds].count(False)
    span += f"; {broken} broke the constraints" if broken else ""
    yield "Seeds", f"mean {number(sum(ends) / 2)} over {len(scores)}; {span}"


def _what_changed(data: Data) -> Rows:
    if own := data.get("population"):
        elite = (
            f"member {own['elite']} at {quantity(own['elite_steps'])} steps, from "
            f"{counted(len(own['scores']), 'slot')} over {counted(own['cycles'], 'cycle')}"
        )
        failed = f"; {own['failures']} failed and were replaced" if own["failures"] else ""
        yield "Elite", elite + failed
    yield from labelled("Settings", settings_lines(own["settings"] if own else {}, tuning.AS_GIVEN))
    if own := data.get("supervisor"):
        tokens = f" and {own['tokens']:,} tokens" if own["tokens"] else ""
        outcomes = ", ".join(f"{count} {status}" for status, count in own["outcomes"].items())
        asked = counted(own["consultations"], "consultation")
        yield "Advice", f"{asked}{tokens}: {outcomes or 'none'}"


def _what_next(data: Data) -> Rows:
    for finding in data["diagnostics"]:
        if finding["severity"] != "INFO":
            yield "Finding", f"{finding['message']} {finding['advice']}".rstrip()
    if step := data.get("next_step"):
        yield from labelled("Next", [step["reason"], step["command"]])
