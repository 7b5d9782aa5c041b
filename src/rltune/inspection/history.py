"""Looks at stored runs, and stops running ones."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from rltune.analysis.standings import Standings, standings
from rltune.config.kinds import ALGORITHM
from rltune.config.overrides import dotted
from rltune.identity.provenance import stored_identity, tasks_of
from rltune.inspection.endings import state_of
from rltune.inspection.scoreboard import outcomes_of, scored_in_twin, was_tested
from rltune.phrases import short_name
from rltune.store.runs import UNREADABLE, Run, why_unreadable
from rltune.store.status import LIVE, request_stop, stop_requested
from rltune.store.stored import Stored

_FILE = "file "
_MOST_FILES = 20  # that a comparison lists
_PATIENCE = 60.0  # seconds for a run to save its state and stop


def summarize(run: Run) -> dict[str, Any]:
    """From its JSON files alone, since parsing thousands of configs would take a minute."""
    summary = {"run_id": run.id, "run_dir": str(run.path)}
    try:
        stored = Stored(run)
        manifest, status, result = stored.manifest, stored.status, stored.result
        state, env = state_of(run, status), manifest.get("env")
        return summary | {
            "workflow": stored.workflow,
            "created": manifest["created"],
            "env": env,
            "algorithm": result.get("settings", {}).get(ALGORITHM, manifest.get("algorithm")),
            "state": state,
            "progress": None if state == "done" else status.get("progress"),
            "error": status.get("error"),
            "score": None if result.get("score") is None else float(result["score"]),
            "solved": result.get("solved"),
            "feasible": result.get("feasible"),
            "twin": scored_in_twin(result, env or ""),
            "verdict": _verdict(result),
            "env_steps": result.get("env_steps") and int(result["env_steps"]),
            "seconds": result["seconds"]["total"] if state == "done" else status.get("seconds"),
        }
    except UNREADABLE as error:
        return summary | {"state": "unreadable", "error": why_unreadable(error)}


def _verdict(result: dict[str, Any]) -> str | None:
    if "test" not in result:
        return None
    return str(result["test"]["verdict"]) if was_tested(result) else "unconfirmed"


def compare(runs: Sequence[Run], by: Sequence[str] = ()) -> dict[str, Any]:
    """The runs' results, the settings on which their best configs differ, and their standings.

    Where the runs are not of one task, `tasks` has the same for each.
    """
    known = [_Compared.of(run) for run in runs]
    groups: dict[object, list[_Compared]] = {}
    twins = {x.tasks for x in known if x.summary.get("twin")}
    for each in (x for x in known if x.tasks):
        # One without a score has no simulator yet, and counts with a twin's.
        scored = each.summary["score"] is not None
        twin = each.summary["twin"] if scored else each.tasks in twins
        groups.setdefault((each.tasks, twin), []).append(each)
    apart = list(groups.values()) if len(groups) > 1 else []
    if apart:  # the unreadable ones still get their columns
        apart[0] += [x for x in known if not x.tasks]
    names = [short_name(group[0].summary["env"] or "") for group in apart]
    names = [
        f"{x}, version {names[: k + 1].count(x)}" if names.count(x) > 1 else x
        for k, x in enumerate(names)
    ]
    tasks = [{"task": x, **_side_by_side(group, by)} for x, group in zip(names, apart, strict=True)]
    return _side_by_side(known, by) | {"same_task": not tasks, "tasks": tasks}


class _Compared(NamedTuple):
    run: Run
    summary: dict[str, Any]
    tasks: frozenset[str] = frozenset()  # none if it cannot be read
    settings: Mapping[str, Any] = {}

    @classmethod
    def of(cls, run: Run) -> "_Compared":
        summary = summarize(run)
        try:
            if summary["state"] == "unreadable":
                return cls(run, summary)
            settings = dotted(Stored(run).leading_config) | _files(run)
            return cls(run, summary, frozenset(tasks_of(run)), settings)
        except UNREADABLE as error:
            return cls(run, summary | {"state": "unreadable", "error": why_unreadable(error)})


def _side_by_side(known: Sequence[_Compared], by: Sequence[str]) -> dict[str, Any]:
    readable = [each for each in known if each.tasks]
    keys = dict.fromkeys(k for x in readable for k in x.settings if not k.startswith("search."))
    differing = [
        k for k in keys if any(x.settings.get(k) != readable[0].settings.get(k) for x in readable)
    ]
    files = [key for key in differing if key.startswith(_FILE)]
    shown = [*(key for key in differing if key not in files), *files[:_MOST_FILES]]
    found = standings(outcomes_of([each.run for each in readable], by))
    return {
        "runs": [each.summary for each in known],
        "differences": {key: [each.settings.get(key) for each in known] for key in shown},
        "standings": found and TypeAdapter(Standings).dump_python(found, mode="json"),
    }


def _files(run: Run) -> dict[str, str | None]:
    """The end of the digest of each of the user's files."""
    code = stored_identity(run)["code"]
    return {f"{_FILE}{Path(name).name}": digest and digest[-8:] for name, digest in code.items()}


def stop(runs: Sequence[Run]) -> dict[str, list[str]]:
    """Asks the runs that are live to stop, and waits for them."""

    def running() -> list[Run]:
        return [run for run in runs if summarize(run)["state"] in LIVE]

    asked, give_up = running(), time.monotonic() + _PATIENCE
    for run in asked:
        request_stop(run)
    while (left := running()) and time.monotonic() < give_up:
        time.sleep(0.2)
        for run in left:  # again, since a run that is just starting clears the request
            if not stop_requested(run) and run in running():
                request_stop(run)
    return {
        "stopped": [run.id for run in asked if run not in left],
        "still_stopping": [run.id for run in left],
    }
