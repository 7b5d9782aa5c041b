"""Landscapes from wherever they are kept: a table, a sweep or a search."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np

from rltune.analysis.ranks import ranks
from rltune.config.algorithm import ALGORITHMS
from rltune.config.experiment import varied
from rltune.config.kinds import with_discount
from rltune.config.migrations import migrated
from rltune.config.overrides import lookup, with_overrides
from rltune.config.yaml import read_yaml
from rltune.errors import InputError
from rltune.inspection import course
from rltune.names import SEED, of_trial, parse
from rltune.phrases import counted, number, short_name
from rltune.results.records import LearnerRecord
from rltune.search.space import matches
from rltune.store.events import Ask, Entered, JobFinished, Tell
from rltune.store.runs import find_run
from rltune.store.stored import Stored
from rltune.tables.arlbench import read_landscapes
from rltune.tables.landscape import Landscape

FEWEST_CONFIGS, MOST_CONFIGS = 20, 20_000
_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx")
_Rows: TypeAlias = dict[tuple[int, int, int], float]  # scores by trial, seed and rung


@dataclass(frozen=True)
class Origin:
    """The landscapes of one table or run."""

    name: str  # for messages
    landscapes: list[Landscape]
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)  # a run's, not validated
    notes: tuple[str, ...] = ()


def open_landscapes(
    target: str | os.PathLike[str], runs: Path, decimal: str | None, fewest: int = 0
) -> Origin:
    path = Path(target).expanduser()
    if os.path.isfile(path) or path.suffix.lower() in _TABLES:  # noqa: PTH113 - never raises
        return Origin(str(path), read_landscapes(path, decimal))
    stored = Stored(run := find_run(target, runs))
    if not stored.entry.has_landscapes:
        raise InputError(
            f"RUN: {run.id} was made by `{stored.workflow}`. Name a sweep or a search."
        )
    if not run.result.exists():
        raise InputError(f"RUN: {run.id} has not finished. Wait for it, or resume it.")
    if stored.entry.searches:
        return of_search(stored, fewest)
    configs = {name: migrated(read_yaml(file)) for name, file in run.environment_configs().items()}
    return Origin(run.id, read_landscapes(run.table, "."), configs)


def shared_scores(finals: Sequence[Landscape], origin: str) -> tuple[list[int], Any]:
    """The configurations that all have, and their mean scores by environment."""
    means = [each.means() for each in finals]
    numbers = sorted(set.intersection(*map(set, means)))
    require_enough(len(numbers), origin, " that all environments share" if len(finals) > 1 else "")
    return numbers, np.array([[own[number] for number in numbers] for own in means])


def as_ranks(landscapes: Sequence[Landscape], origin: str) -> Landscape:
    """Several environments as one, whose score is a configuration's mean rank, from 0 to 1."""
    numbers, scores = shared_scores([each.final for each in landscapes], origin)
    first, zeros = landscapes[0], np.zeros(len(numbers), np.int64)
    settings = {number: first.settings[number] for number in numbers}
    mean = ranks(scores).mean(0) / len(numbers)
    return Landscape("mean rank", first.algorithm, settings, np.array(numbers), zeros, zeros, mean)


def require_enough(count: int, origin: str, which: str = "") -> None:
    if not FEWEST_CONFIGS <= count <= MOST_CONFIGS:
        fix = "Sweep more of them" if count < FEWEST_CONFIGS else "Use a part of them"
        raise InputError(
            f"{origin}: has {counted(count, 'configuration')}{which} at the final budget, and it "
            f"takes {FEWEST_CONFIGS} to {MOST_CONFIGS:,}. {fix}."
        )


def shortfalls(landscape: Landscape) -> list[str]:
    final, name, notes = landscape.final, landscape.environment, []
    if final.failures:
        notes.append(
            f"{name}: {final.failures:,} of {len(final.run_id):,} runs failed (their score is "
            "NaN), and count as the worst score."
        )
    if short := len(landscape.settings) - len(final.settings):
        notes.append(f"{name}: left out {counted(short, 'configuration')} without a final score.")
    return notes


def of_search(stored: Stored, fewest: int = 0) -> Origin:
    """A search's landscape, up to the longest rung that enough trials reached, or `fewest`."""
    fewest = fewest or FEWEST_CONFIGS
    run_id, config = stored.run.id, searched_config(stored)
    timed = config["search"]["goal"] == "time"
    rows = _by_config(stored, _told(stored) if timed else _trained(stored))
    if not rows:
        raise InputError(
            f"RUN: {run_id} made no search, since its budget went to training. Run `rltune sweep`, "
            "or tune again with --set search.eager=true."
        )
    reached: dict[int, set[int]] = {}
    for trial, _, until in rows:
        reached.setdefault(until, set()).add(trial)
    enough = [until for until, trials in reached.items() if len(trials) >= fewest]
    if not enough:
        most = max(map(len, reached.values()), default=0)
        raise InputError(
            f"RUN: {run_id} has at most {counted(most, 'trial')} of one length, and it takes "
            f"{fewest}. Extend it with `rltune resume --budget`, or run `rltune sweep`."
        )
    rows = {key: score for key, score in rows.items() if key[2] <= max(enough)}
    settings = trial_settings(stored, sorted({key[0] for key in rows}))
    trials, seeds, budgets = np.array(list(rows)).T
    name, scores = short_name(config["env"]["id"]), np.array(list(rows.values()))
    landscape = Landscape(
        name, config["algorithm"]["name"], settings, trials, seeds, budgets, scores
    )
    note = (
        f"These are the trials of {rung_name(stored, max(enough))}. A search "
        "favours good settings and repeats itself, which flatters a surrogate; a sweep does not."
    )
    if config.get("constraints") and not timed:
        note += " Those that broke the constraints count as failed."
    return Origin(run_id, [landscape], {name: config}, (note,))


def searched_config(stored: Stored) -> dict[str, Any]:
    """The config that a search varied, with its space. It may be a scout's, of another kind."""
    config, plan = migrated(stored.config), course.layout(stored.journal)
    if not plan.get("space"):
        return config
    base = next((x.settings for x in stored.journal.events(Entered) if x.trial == plan["base"]), {})
    fresh: dict[str, Any] = {"search.space": plan["space"], "search.choose": None}
    if "algorithm.name" not in plan["space"] and (name := base.get("algorithm.name")):
        settings = ALGORITHMS.settings(name)  # built in, so that none of the user's code runs
        assert settings
        own = settings.model_validate(with_discount(name, config))
        fresh |= {"algorithm": own.model_dump(mode="json"), "search.initial": []}
    if "network.encoder" in base and "network.encoder" not in plan["space"]:
        fresh["network"] = {"activation": lookup(config, "network.activation")}
    return with_overrides(with_overrides(config, fresh), base)


def rung_name(stored: Stored, rung: int) -> str:
    """How long a trial at this rung trains."""
    if stored.config["search"].get("goal") == "time":
        return counted(rung, "seed")
    pace = course.layout(stored.journal).get("seconds_per_step")
    return f"{number(rung * pace, 3)} seconds" if pace else f"{rung:,} steps"


def _trained(stored: Stored) -> _Rows:
    """The score that the search took from each learner."""
    plan, rows = course.layout(stored.journal), {}
    last = {job.learner: job for job in stored.journal.events(JobFinished)}
    so_far: dict[int, dict[int, JobFinished]] = {}
    events: list[JobFinished | Tell] = stored.journal.events(JobFinished, Tell)
    for event in events:
        if isinstance(event, JobFinished):
            _, trial, stage, seed = parse(event.learner)
            if stage == SEED:
                so_far.setdefault(trial, {})[seed] = event
            continue
        jobs = so_far.get(event.trial, {})
        # A scout counts as a trial while it trains on, so its record may come later.
        scout = last.get(of_trial(event.trial, 0))
        if scout and str(event.trial) in plan.get("scouts", ()) and not scout.progress["error"]:
            jobs = jobs | {0: scout}
        for seed, job in jobs.items():
            record = LearnerRecord.from_dict(job.progress)
            pace = plan.get("seconds_per_step", 0)
            rows[event.trial, seed, event.until] = _score(record, event.until, pace, stored.sign)
    return rows


def _by_config(stored: Stored, rows: _Rows) -> _Rows:
    """A trial that repeats another becomes further seeds of it."""
    first = {x.trial: x.repeats for x in stored.journal.events(Ask) if x.repeats}
    seeds = 1 + max((seed for _, seed, _ in rows), default=0)
    return {
        (first.get(trial, trial), seed + seeds * trial * (trial in first), rung): score
        for (trial, seed, rung), score in rows.items()
    }


def _score(record: LearnerRecord, rung: int, pace: float, sign: int) -> float:
    if record.error or not record.best:
        return math.nan
    if not record.curve:  # it was stored without one, and ranked by its best validation
        return sign * record.best.mean
    later = course.later_half(course.up_to(record.curve, rung, pace), pace)
    return math.nan if later[0].breach else fmean(point.value for point in later)


def _told(stored: Stored) -> _Rows:
    tells = stored.journal.events(Tell)
    return {(x.trial, 0, x.until): (x.fitness or [math.nan])[0] for x in tells}


def trial_settings(stored: Stored, trials: Iterable[int]) -> dict[int, dict[str, Any]]:
    asked = {x.trial: x.settings or {} for x in stored.journal.events(Ask)}
    config = searched_config(stored)
    return {trial: _active_settings(config, asked[trial]) for trial in trials}


def _active_settings(config: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Every searched setting that applies to a trial, which itself names only its changes."""

    def value(key: str) -> Any:
        return varied(key, values[key] if key in values else lookup(config, key))

    return {
        key: value(key)
        for key, dimension in config["search"]["space"].items()
        if all(matches(value(name), wanted) for name, wanted in dimension.get("when", {}).items())
    }


def defaults_of(config: dict[str, Any] | None, names: Sequence[str]) -> dict[str, Any]:
    return {name: varied(name, lookup(config, name)) for name in names} if config else {}
