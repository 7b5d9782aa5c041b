"""The result of a paired experiment, as text."""

from collections.abc import Iterator

from rltune.analysis.comparison import CONFIDENCE, seeds_needed
from rltune.analysis.effects import MOST_SEEDS
from rltune.phrases import between, number, signed, unseen_collapse
from rltune.reporting.text.blocks import Block, Data, Table, cell, near


def arms(data: Data) -> Iterator[Block]:
    tests = data["comparisons"]
    fewest = seeds_needed(comparisons=tests)
    rows: list[tuple[str, ...]]
    rows = [("Arm", "Metric", "Mean", "Baseline", "Difference", "d", "p", "Verdict")]
    for arm in data["arms"]:
        for metric, own in arm["effects"].items():
            rows.append((arm["name"], metric, *_figures(own), _verdict(own, fewest)))
    yield Table(rows)
    corrected = f" They and p are corrected for {tests} comparisons." if tests > 1 else ""
    yield f"{data['seeds']} seeds of each arm. Intervals hold at 95%.{corrected}"
    missed = [x["missed_collapse"] or 0 for arm in data["arms"] for x in arm["effects"].values()]
    if any(missed):
        yield unseen_collapse(max(missed))
    yield from (f"Note: {note}" for note in data["notes"])
    yield f"Each arm's run is in {near(data['run_dir'])}/arms."


def _figures(own: Data) -> tuple[str, ...]:
    difference = cell(own["difference"])
    if own["interval"]:
        difference = f"{signed(own['difference'])} ({between(own['interval'], signed)})"
    tests = ("-" if own[k] is None else number(own[k], 2) for k in ("cohens_d", "p_adjusted"))
    return cell(own["mean"]), cell(own["baseline"]), difference, *tests


def _verdict(own: Data, fewest: int) -> str:
    needed = own["seeds_needed"]
    if own["verdict"] != "inconclusive":
        return str(own["verdict"])
    if own["pairs"] < fewest:
        return f"inconclusive; a verdict needs {fewest} seeds"
    if own["p_adjusted"] > 1 - CONFIDENCE:
        seeds = f"about {needed:,}" if needed else f"over {MOST_SEEDS:,}"
        return f"inconclusive; an effect of this size needs {seeds} seeds"
    if needed:
        return f"inconclusive; an unseen collapse would undo it, so use {needed} seeds"
    return "inconclusive; the leader has failed seeds"
