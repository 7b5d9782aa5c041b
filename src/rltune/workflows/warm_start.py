"""`train.init_from`: new learners begin with another run's agent."""

from pathlib import Path

from rltune.config.sources import load_config
from rltune.engine.messages import as_agent
from rltune.errors import InputError
from rltune.policy.file import load_policy
from rltune.store.files import read_arrays, write_arrays
from rltune.store.runs import Run, find_run
from rltune.trees import Arrays
from rltune.workflows import provenance
from rltune.workflows.fit import WARM_START
from rltune.workflows.jobs import BEST
from rltune.workflows.prepare import Experiment


def source_of(name: str, runs: Path, *, allow_changed: bool) -> tuple[Run, str]:
    """The run, and which of its agents: `RUN`, `RUN/@best` or `RUN/@last`."""
    run, _, which = name.rpartition("/")
    if run and which.startswith("epoch="):
        raise InputError(f"train.init_from: {name} is not kept. Write {run}/@best or {run}/@last.")
    run, which = (run, which) if run and which in ("@best", "@last") else (name, "@best")
    source = find_run(run, runs)
    if not allow_changed:
        provenance.require_unchanged(source)
    return source, which


def earlier_agent(
    experiment: Experiment, runs: Path, *, allow_changed: bool
) -> tuple[Experiment, Arrays | None]:
    """Once it is known to fit. The config then names its run by id, and not as `@last`."""
    if not (name := experiment.config.train.init_from):
        return experiment, None
    source, which = source_of(name, runs, allow_changed=allow_changed)
    _require_fit(source, experiment)
    arrays, _ = read_arrays(source.checkpoint(BEST), "checkpoint")
    agent = (which == "@best" and as_agent(arrays, "best")) or as_agent(arrays, "agent")
    place = source.id if source.path.parent == runs.resolve() else source.path
    return experiment.updated({"train.init_from": f"{place}/{which}"}), agent


def store_agent(run: Run, agent: Arrays) -> None:
    write_arrays(run.checkpoint(WARM_START), "checkpoint", agent, {})


def _require_fit(source: Run, experiment: Experiment) -> None:
    if not source.checkpoint(BEST).exists():
        raise InputError(f"--init-from: {source.id} has no agent yet. Resume it first.")
    config, theirs = experiment.config, load_config(source.best_config, {})[0]
    spaces = load_policy(source.policy, allow_plugins=True).actor.spaces
    for what, differs in {
        "algorithm.name": theirs.algorithm.name != config.algorithm.name,
        "way to adapt gamma and lambda": theirs.algorithm.adapter != config.algorithm.adapter,
        "network": theirs.network.model_dump() != config.network.model_dump(),
        "observation or action space": spaces != experiment.task.spaces,
    }.items():
        if differs:
            raise InputError(
                f"--init-from: {source.id} has another {what}, so its agent does not fit. "
                f"Start from its config, {source.best_config}."
            )
