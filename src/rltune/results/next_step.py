"""What to do after a `train`, as a command."""

import json
import shlex
from importlib.util import find_spec

from rltune.analysis.diagnostics import STALLED
from rltune.analysis.findings import Finding
from rltune.config.experiment import Config
from rltune.config.search import BudgetSpec
from rltune.envs.real_simulators import is_twin
from rltune.envs.task import Task
from rltune.results.types import AgentResult, NextStep

SOLVED, LEVELLED_OFF = "The task is solved.", "The agent has levelled off."


def after_training(result: AgentResult, config: Config, task: Task, steps: int) -> NextStep:
    """`steps` are those of the learner whose agent is returned."""
    first = next((x for x in result.diagnostics if x.severity != "INFO"), None)
    if first and first.settings:
        return following(result, first)
    if first and first.severity == "CRITICAL":
        if _can_be_filmed(task):
            return looking(result, task, "The findings call for a look at the task.")
        return _step("The report has the curves behind these findings.", "report", result)
    if result.solved or any(finding.name == STALLED for finding in result.diagnostics):
        return looking(result, task, SOLVED if result.solved else LEVELLED_OFF)
    more = "--steps", str(2 * max(steps, 1))
    if config.train.seconds and steps < config.train.steps:
        more = "--budget", str(BudgetSpec(2 * config.train.seconds, "seconds"))
    reason = "This run does not show that the score has levelled off, so a longer one may help."
    return _step(reason, "train", result, *more)


def following(result: AgentResult, finding: Finding) -> NextStep:
    texts = {k: x if isinstance(x, str) else json.dumps(x) for k, x in finding.settings.items()}
    options = [part for key, text in texts.items() for part in ("--set", f"{key}={text}")]
    return _step("Train again with what the first finding advises.", "train", result, *options)


def looking(result: AgentResult, task: Task, reason: str) -> NextStep:
    if _can_be_filmed(task):
        return _step(f"{reason} See how it behaves.", "play", result, "--best")
    return _step(f"{reason} Score it on other episodes.", "evaluate", result)


def _can_be_filmed(task: Task) -> bool:
    return (task.renders or is_twin(task)) and bool(find_spec("av"))


def _step(reason: str, command: str, result: AgentResult, *options: str) -> NextStep:
    return NextStep(reason, shlex.join(["rltune", command, str(result.run_dir), *options]))
