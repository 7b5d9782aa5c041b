"""What to do after a `train`, as a command."""

import json
import shlex
from collections.abc import Sequence

from rltune.analysis.diagnostics import STALLED
from rltune.analysis.findings import Finding
from rltune.results.types import NextStep
from rltune.store.runs import Run

SOLVED, LEVELLED_OFF = "The task is solved.", "The agent has levelled off."


def after_training(run: Run, findings: Sequence[Finding], steps: int, *, solved: bool) -> NextStep:
    """`steps` are those of the learner whose agent is returned."""
    first = next((x for x in findings if x.severity != "INFO"), None)
    if first and first.settings:
        return following(run, first)
    if first and first.severity == "CRITICAL":
        return _step("The report has the curves behind these findings.", "report", run)
    if solved or any(finding.name == STALLED for finding in findings):
        return watching(run, SOLVED if solved else LEVELLED_OFF)
    reason = "The score had not clearly levelled off, so more steps may help."
    return _step(reason, "train", run, "--steps", str(2 * max(steps, 1)))


def following(run: Run, finding: Finding) -> NextStep:
    texts = {k: x if isinstance(x, str) else json.dumps(x) for k, x in finding.settings.items()}
    options = [part for key, text in texts.items() for part in ("--set", f"{key}={text}")]
    return _step("Train again with what the first finding advises.", "train", run, *options)


def watching(run: Run, reason: str) -> NextStep:
    return _step(f"{reason} See how it behaves.", "play", run, "--best")


def _step(reason: str, command: str, run: Run, *options: str) -> NextStep:
    return NextStep(reason, shlex.join(["rltune", command, str(run.path), *options]))
