"""Stored runs as scores by method and task. Reads files only, so no code that they name runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

from rltune.analysis.standings import Outcome
from rltune.config.credentials import shareable
from rltune.config.overrides import dotted
from rltune.config.yaml import read_yaml
from rltune.errors import InputError, suggest
from rltune.identity.fingerprint import hashed
from rltune.identity.provenance import stored_identity, without_the_baseline
from rltune.phrases import short_name
from rltune.registry import workflow_entry
from rltune.results.diagnostics import tested_at_random
from rltune.store.runs import UNREADABLE, Run
from rltune.store.status import read_status

_NO_METHOD = (
    "seed",
    "train.seeds",
    "search.window",
    "baseline",
    "benchmark",
    "cluster",
    "track",
    "eval.",
    "env.id",
    "env.kwargs",
    "score",
)
_TELLING = ("command", "algorithm.name", "search.method", "population.method")
_LANDERS = ("LunarLander-v3", "LunarLanderContinuous-v3")


class _Entry(NamedTuple):
    method: str | None  # where the run that holds it gives one
    name: str  # of the task
    task: str  # its fingerprint
    settings: dict[str, Any]
    owner: str  # the run that was named
    result: dict[str, Any] | None
    state: str
    at_random: float | None


def scored_in_twin(result: Mapping[str, Any], env: str) -> bool:
    """Whether a stored result's score is a twin's, which the real simulator may not bear out."""
    if "evaluation" not in result:
        return bool(result.get("twin"))
    # Release 0.1.0 scored in twins without saying so. Only the lander's is not exact.
    lander = result["backend"] == "compiled" and env in _LANDERS
    return bool(result["evaluation"].get("twin", lander))


def was_tested(result: Mapping[str, Any]) -> bool:
    """Whether other settings met the default. Release 0.1.0 also tested that against itself."""
    test = result["test"]
    return bool(test["interval"] and (test.get("trial") or result["settings"]))


def outcomes_of(runs: Sequence[Run], by: Sequence[str] = ()) -> list[Outcome]:
    """Each seed's score. Methods are told apart by the settings `by`, or the fewest that do it."""
    entries = _twins_apart([entry for run in dict.fromkeys(runs) for entry in _entries(run)])
    for key in by:
        if not any(key in entry.settings for entry in entries):
            known = entries[0].settings if entries else ()
            raise InputError(f"--by: no run has the setting {key!r}. {suggest(key, known)}")
    keys = list(by) or _telling_keys([entry for entry in entries if not entry.method])
    tasks: dict[tuple[str, str], str] = {}
    meanings: dict[tuple[str, str], str] = {}
    found = {}
    for entry in entries:
        taken = entry.name in tasks.values()
        name = f"{entry.name} ({entry.task})" if taken else entry.name
        task = tasks.setdefault((entry.name, entry.task), name)
        own = repr(_method_settings(entry.settings))
        method = entry.method if entry.method and not by else _label(entry.settings, keys)
        if not by and meanings.setdefault((method, task), own) != own:
            method = f"{method} ({entry.owner})"  # another experiment has used the name
        seed = entry.settings.get("seed", 0)
        for index, outcome in enumerate(_seeds(entry, method, task)):
            found[method, task, own, seed, index] = outcome  # reruns count once
    return list(found.values())


def _entries(run: Run) -> Iterator[_Entry]:
    for place in run.read_manifest().get("within") or [{"folder": "."}]:
        with suppress(*UNREADABLE):  # its summary says so
            own = Run(run.path / place["folder"])
            manifest, settings = stored_identity(own), dotted(shareable(read_yaml(own.config)))
            if "env.id" not in settings:
                continue
            found = own.read_result(), read_status(own)["state"], tested_at_random(own)
            if workflow_entry(manifest["workflow"]).has_policy:
                name = place.get("task") or short_name(manifest["env"])
                settings |= {"command": manifest["workflow"], **_files_of_the_method(manifest)}
                yield _Entry(place.get("method"), name, manifest["task"], settings, run.id, *found)


def _twins_apart(entries: Sequence[_Entry]) -> list[_Entry]:
    """A twin's scores make a task of their own. A failed run counts with them."""
    twin = [scored_in_twin(x.result, x.settings["env.id"]) if x.result else None for x in entries]
    tasks = {entry.task for entry, is_twin in zip(entries, twin, strict=True) if is_twin}
    return [
        entry._replace(name=f"{entry.name} in the twin")
        if entry.task in tasks and is_twin is not False
        else entry
        for entry, is_twin in zip(entries, twin, strict=True)
    ]


def _files_of_the_method(manifest: Mapping[str, Any]) -> dict[str, str]:
    """An edit to a plug-in, a training wrapper or a dataset makes another method."""
    code = without_the_baseline(manifest)
    own = sorted(str(x) for name, x in code.items() if name not in manifest["task_files"])
    return {"files": hashed(own)} if own else {}


def _seeds(entry: _Entry, method: str, task: str) -> Iterator[Outcome]:
    sign = -1 if entry.settings.get("score.direction") == "min" else 1
    if result := entry.result:
        seeds = result.get("seeds") or [result]
        scores = [None if seed.get("feasible") is False else seed["score"] for seed in seeds]
    elif entry.state != "failed":
        return
    elif workflow_entry(entry.settings["command"]).searches:
        scores = [None]
    else:
        scores = [None] * entry.settings.get("train.seeds", 1)
    at_random = None if entry.at_random is None else sign * entry.at_random
    for score in scores:
        yield Outcome(method, task, None if score is None else sign * score, at_random)


def _telling_keys(entries: Sequence[_Entry]) -> list[str]:
    distinct = {(x.task, repr(_method_settings(x.settings))): x for x in entries}.values()
    keys: list[str] = []
    for a, b in combinations(distinct, 2):
        if a.task == b.task and _label(a.settings, keys) == _label(b.settings, keys):
            own = (*_TELLING, *_method_settings(a.settings), *_method_settings(b.settings))
            if key := next((x for x in own if a.settings.get(x) != b.settings.get(x)), None):
                keys.append(key)
    return keys or ["algorithm.name"]


def _method_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not key.startswith(_NO_METHOD)}


def _label(settings: Mapping[str, Any], keys: Sequence[str]) -> str:
    def part(key: str) -> str:
        value = settings.get(key)
        return str(value) if key in _TELLING else f"{key.rpartition('.')[2]}={value}"

    return " ".join(map(part, keys))
