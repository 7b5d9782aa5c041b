"""One stored run in gymnasium-solver's terms."""

from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Any

from rltune.config.credentials import credentials_in, shareable
from rltune.config.overrides import lookup
from rltune.config.search import BudgetSpec
from rltune.dialects.solver.tunables import NAMES
from rltune.errors import hidden
from rltune.inspection.scoreboard import scored_in_twin
from rltune.mcp import metrics, replies
from rltune.mcp.records import Record
from rltune.phrases import number, short_name
from rltune.results.types import NextStep
from rltune.runner.best import BEST
from rltune.store.events import Entered
from rltune.store.status import LIVE
from rltune.store.stored import Stored

MAX_CHECKPOINTS, _LINE, _LOG_BYTES = 50, 500, 2**20
_MOST_ITERATIONS, _MOST_SCOUTS = 20, 50
_TUNING = (
    "goal",
    "winner",
    "settings",
    "agent",
    "anchor",
    "random_score",
    "test",
    "trials",
    "ended_early",
)


def summary(record: Record) -> replies.RunSummary:
    manifest, result = record.manifest, record.result
    return replies.RunSummary(
        run_id=record.run.id,
        timestamp=manifest["created"],
        config_id=record.label.get("config_id"),
        env_id=(env := env_of(record)),
        algo=record.algorithm,
        project_id=env,
        kind=record.label.get("kind", manifest["workflow"]),
        state=record.state,
        protocol=manifest.get("protocol"),
        solved=_solved(record),
        score=result.get("score"),
        scored_in_twin=scored_in_twin(result, manifest.get("env", "")),
        time_to_threshold=record.latest.get(metrics.TIME_TO_THRESHOLD),
    )


def tuning(record: Record) -> dict[str, Any]:
    """A finished search's claims. What an earlier release did not store is null."""
    result, step = record.result, record.result.get("next_step")
    scouts = result.get("scouts", [])[:_MOST_SCOUTS]
    return {key: result.get(key) for key in _TUNING} | {
        "scouts": [x | {"error": x["error"] and redacted(record, x["error"])} for x in scouts],
        "next_step": step and asdict(NextStep(**step).for_run(record.run.id)),
        "notes": [redacted(record, note) for note in result["notes"]],
        "iterations": result["iterations"][-_MOST_ITERATIONS:],
    }


def _solved(record: Record) -> bool | None:
    """Whether the run solved its task. Over several seeds, most of them must have."""
    if metrics.TIME_TO_THRESHOLD in record.latest:
        return True
    solved = record.result.get("solved")
    return False if solved and len(record.times) > 1 else solved


def env_of(record: Record) -> str:
    return short_name(str(record.manifest.get("env", "")))


def flat_config(config: dict[str, Any]) -> dict[str, Any]:
    """The config under the names that `overrides` takes, with rltune's own sections beside them."""
    config = shareable(config)
    algorithm, evaluation = config.get("algorithm", {}), config.get("eval", {})
    flat = {
        key: value for key, value in algorithm.items() if f"algorithm.{key}" not in NAMES.values()
    }
    flat |= {key: x for key, ours in NAMES.items() if (x := lookup(config, ours)) is not None}
    return {
        "env_id": short_name(str(lookup(config, "env.id"))),
        "algo_id": flat.pop("name", None),
        **flat,
        "max_env_steps": lookup(config, "train.steps"),
        "reward_threshold": lookup(config, "train.stop_at"),
        "early_stop_on_eval_threshold": lookup(config, "train.stop_at") is not None,
        "eval_episodes": evaluation.get("episodes"),
        **{key: config.get(key) for key in ("env", "network", "reward", "score", "eval")},
    }


def redacted(record: Record, text: str) -> str:
    """The text without the run's credentials, which a simulator may have printed."""
    return hidden(text, credentials_in(record.config))


def _percent(of_steps: float, config: dict[str, Any], seconds: float) -> float:
    """How far a run is, by its steps or by its time, whichever is further."""
    budget, done = lookup(config, "train.budget"), of_steps
    if budget and (total := BudgetSpec.parse(budget)).unit == "seconds":
        done = max(done, seconds / total.amount)
    return round(min(100, 100 * done), 1)


def _percent_of_search(stored: Stored, seconds: float) -> float:
    spent = seconds
    if stored.budget.unit == "steps":
        spent = sum(rows[-1]["steps"] for rows in stored.learners.values())
        for fork in (x.learner for x in stored.journal.events(Entered) if x.parent):
            inherited = stored.history(fork)[: -len(stored.learners.get(fork, ()))]
            spent -= inherited[-1]["steps"] if inherited else 0
    return round(min(100, 100 * spent / stored.budget.amount), 1)


def status(record: Record, *, details: bool) -> replies.Status:
    state = record.state
    if state not in LIVE:
        return replies.Status(
            run_id=record.run.id, running=False, state=state, message=ending(record)[1]
        )
    own, latest = record.status, record.latest
    reply = replies.Status(run_id=record.run.id, running=True, state=state, pid=own.get("pid"))
    reply.source, reply.message = "mcp" if record.label else "external", own.get("progress")
    if details:
        steps, planned = int(latest.get("total_timesteps", 0)), lookup(record.config, "train.steps")
        given = Stored(record.run).config
        if lookup(given, "train.budget"):  # the leading config has only the steps so far
            planned = lookup(given, "train.steps")
        percent = planned and _percent(steps / planned, given, own.get("seconds", 0))
        if record.entry.searches:  # its learners have no set length
            planned, percent = None, _percent_of_search(Stored(record.run), own.get("seconds", 0))
        reply.progress = replies.Progress(
            total_timesteps=steps,
            max_env_steps=planned,
            progress_pct=percent,
            current_epoch=int(latest.get("epoch", 0)),
        )
        reply.performance = replies.Performance(
            train_reward_mean=latest.get("train/roll/ep_rew/mean"),
            val_reward_mean=latest.get(metrics.SCORE),
            best_reward=latest.get("val/roll/ep_rew/best"),
            reward_threshold=lookup(record.config, "train.stop_at"),
            is_solved=any(row.get("reached") for row in record.rows),
        )
        reply.recent_logs = log_lines(record)[-10:]
    return reply


def ending(record: Record) -> tuple[replies.StoppingReason | None, str]:
    """Why the run ended, if it has, and a sentence that says so."""
    state, result = record.state, record.result
    if result and state == "done":
        seconds, times = record.latest.get(metrics.TIME_TO_THRESHOLD), record.times
        work = (
            f"{result['env_steps']:,} steps, {result['seconds']['total']:.1f}s in all with "
            f"{result['seconds']['compile']:.1f}s of compiling."
        )
        work += f" Test score {number(result['score'])}." if "score" in result else ""
        if "test" in result:
            verdict = result["test"]["verdict"]
            if anchor := result.get("anchor"):
                work += (
                    f" The agent of the config as given scores {number(anchor['score'])}, after "
                    f"{anchor['steps']:,} steps."
                )
            return "completed_normally", f"Search finished, verdict {verdict}: {work}"
        if seconds is None:
            return "completed_normally", f"Ended without an early stop: {work}"
        reached = f"threshold reached in {seconds:.3f}s"
        if len(times) > 1:
            reached += f" (median; {sum(t.solved for t in times)} of {len(times)} seeds)"
        return "early_stop_threshold", f"Early stop: {reached}. {work}"
    if state in LIVE:
        return None, "Waiting for a free core." if state == "queued" else "Still running."
    if state == "failed":
        return "error", f"Failed: {redacted(record, str(record.status.get('error')))[:_LINE]}"
    resume = f"rltune resume {record.run.id}"
    return "interrupted", f"Stopped before its end. Its owner can run: {resume}"


def log_lines(record: Record) -> list[str]:
    """A run's evaluations, the end of its log, and how it ended."""
    printed = ""
    with suppress(OSError), record.run.log.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - _LOG_BYTES))
        printed = redacted(record, file.read().decode(errors="replace"))
    evaluations = [
        f"step {row['steps']:,} at {row.get('work', row['seconds']):.3f}s: "
        f"{metrics.SCORE} {number(row['score'])}"
        for row in (record.rows if record.entry.trains_one_config else ())
    ]
    return [line[:_LINE] for line in (*evaluations, *printed.splitlines(), ending(record)[1])]


def checkpoints(record: Record) -> list[replies.Checkpoint]:
    """A run's checkpoints, each of which holds a learner's last agent and its best."""
    found = []
    for name in sorted(record.run.learners(), key=lambda name: name != BEST)[:MAX_CHECKPOINTS]:
        with suppress(OSError):  # a search has just deleted it
            file = record.run.checkpoint(name).stat()
            modified = datetime.fromtimestamp(file.st_mtime).astimezone().isoformat()
            found.append(
                replies.Checkpoint(
                    name=name, size_mb=round(file.st_size / 1e6, 3), modified=modified
                )
            )
    return found
