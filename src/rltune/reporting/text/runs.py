"""Single runs and lists of them, as text."""

import sys
from collections.abc import Iterator
from pathlib import Path

from rltune import plugins
from rltune.config.yaml import to_yaml
from rltune.phrases import counted, duration, quantity
from rltune.registry import workflow_entry
from rltune.reporting.text import agents, judging
from rltune.reporting.text.blocks import (
    Block,
    Data,
    Table,
    cell,
    in_twin,
    with_spread,
)
from rltune.reporting.text.plans import describe_plan
from rltune.reporting.text.studies import standings
from rltune.store.runs import Run

HEADINGS = ("Run", "Command", "State", "Score", "Verdict", "Steps", "Time")


def submitted(data: Data) -> Iterator[Block]:
    yield f"Submitted {data['run_id']} as Slurm job {data['job']}."
    yield f"Its progress, and in the end its result, go to {data['log']}"


def result(data: Data, workflow: str | None = None) -> Iterator[Block]:
    """The result of any workflow, since any can be resumed. By default its run says which."""
    entry = workflow_entry(workflow or Run(Path(data["run_dir"])).workflow)
    if entry.summary:
        yield from plugins.load(entry.summary, "summary")(data)
    else:
        yield Table([(key, cell(value)) for key, value in data.items()], headed=False)


def trained(data: Data) -> Iterator[Block]:
    answers = [row for rows in agents.answers(data).values() for row in rows]
    yield Table([*answers, ("", ""), *agents.details(data)], headed=False)


def evaluation(data: Data) -> Iterator[Block]:
    yield f"Score {agents.score(data)}"
    yield f"Episodes lasted {data['mean_length']:.0f} steps on average."
    if rows := list(judging.rows(data)):
        yield Table(rows, headed=False)
    yield from judging.info_table(data)


def recording(data: Data) -> Iterator[Block]:
    [(key, name)] = data["dataset"].items()
    yield (
        f"Recorded {counted(data['episodes'], 'episode')} and {counted(data['steps'], 'step')}, "
        f"with a return of {with_spread(data['mean_return'], data['std'])}."
    )
    yield f"Learn from them with: --algo cqn --set dataset.{key}={name}"


def check(data: Data) -> Iterator[Block]:
    masked = ", masked" if data["action_masks"] else ""
    lines = [
        f"Ready:   {data['config']['env']['id']} and its config are valid",
        f"Backend: {data['backend']} ({data['backend_reason']})",
        f"Spaces:  {counted(data['observation_features'], 'feature')}, "
        f"{counted(data['action_outputs'], 'action output')}{masked}",
        f"Terms:   {', '.join(data['reward_terms'])}",
        f"Train:   about {duration(data['train_seconds'])}",
        *(describe_plan(data["plan"]) if data["plan"] else ()),
        *(f"Note:    {note}" for note in data["notes"]),
    ]
    for line in "\n".join(lines).splitlines():
        yield f"# {line}"  # comments, so that the output is a valid config
    # In a terminal, a hundred lines would push the verdict off the screen.
    if sys.stdout.isatty():
        yield "# For the whole config, add `| less`."
    else:
        yield to_yaml(data["config"])


def stop(data: Data) -> Iterator[Block]:
    yield from (f"Stopped. Continue with: rltune resume {run}" for run in data["stopped"])
    yield from (f"{run} was asked to stop and is still saving." for run in data["still_stopping"])
    if not any(data.values()):
        yield "Nothing was running."


def runs(data: Data) -> Iterator[Block]:
    if not data["runs"]:
        yield "No runs yet. Start one with: rltune tune --env CartPole-v1 --budget 30s"
        return
    yield Table([HEADINGS, *map(summary, data["runs"])])


def comparison(data: Data) -> Iterator[Block]:
    if data["same_task"]:
        yield from of_one_task(data)
        return
    yield "These runs differ in environment, files or score, so their scores do not compare."
    for group in data["tasks"]:
        yield from ("", group["task"], *of_one_task(group))
    if across := standings_across(data):
        yield from ("", "Over the tasks that the methods share", *standings(across))


def of_one_task(data: Data) -> Iterator[Block]:
    rows = list(zip(HEADINGS, *map(summary, data["runs"]), strict=True))
    rows += [(key, *map(cell, values)) for key, values in data["differences"].items()]
    yield Table(rows)
    yield from (f"{x['run_id']}: {x['error']}" for x in data["runs"] if x["state"] == "unreadable")
    if data["standings"]:
        yield ""
        yield from standings(data["standings"])


def standings_across(data: Data) -> Data | None:
    """Where several methods have each run on several tasks, which have a scale each."""
    found = data["standings"]
    several = found and len(found["methods"]) > 1 and len(found["scales"]) > 1
    return found if several and data["tasks"] else None


def summary(run: Data) -> tuple[str, ...]:
    steps, seconds = run.get("env_steps"), run.get("seconds")
    score = cell(run.get("score")) + in_twin(run)
    score += " (infeasible)" if run.get("feasible") is False else ""
    cells = [*map(run.get, ("run_id", "workflow", "state")), score, run.get("verdict")]
    return tuple(map(cell, [*cells, steps and quantity(steps), seconds and duration(seconds)]))
