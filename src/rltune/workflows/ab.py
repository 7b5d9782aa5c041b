"""A paired experiment. Each arm is an ordinary run, kept in the experiment's folder."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from statistics import fmean
from typing import Any, cast

from rltune.analysis.effects import effect
from rltune.engine.resources import Allocation
from rltune.errors import RunError, SimulatorDown
from rltune.store.runs import Run, create_run
from rltune.store.status import request_stop
from rltune.workflows import counsel, launch, provenance
from rltune.workflows.arms import BASELINE, SCORE, STEPS, Arm
from rltune.workflows.display import Display, Relay, counted
from rltune.workflows.prepare import Env, Experiment, prepare
from rltune.workflows.results import (
    ABResult,
    ArmResult,
    Seconds,
    SeedResult,
    TrainResult,
    load_result,
    save_result,
)
from rltune.workflows.session import Session


def design(arms: Sequence[Arm], seeds: int, metrics: Mapping[str, int]) -> dict[str, Any]:
    """For the manifest."""
    return {
        "seeds": seeds,
        "metrics": dict(metrics),
        "notes": list(dict.fromkeys(note for arm in arms[1:] for note in arm.runs[0].notes)),
        "arms": [{"name": x.name, "settings": x.settings, "runs": _folders(x)} for x in arms],
    }


def create_arms(run: Run, arms: Sequence[Arm]) -> None:
    for arm in arms:
        for folder, experiment in zip(_folders(arm), arm.runs, strict=True):
            config, place = experiment.config, run.path / folder
            own = create_run(place.parent, config, provenance.manifest("train", config), place.name)
            launch.seed_with(own, experiment, arm.agent)
            if config.supervisor:
                counsel.freeze(own, config.supervisor, run.path.parent)


def runs_within(run: Run) -> list[Run]:
    arms = run.read_manifest().get("ab", {}).get("arms", ())
    return [Run(run.path / folder) for arm in arms for folder in arm["runs"]]


def ab(run: Run, env: Env, workers: int | None, display: Display, started: float) -> ABResult:
    """Starts it, or goes on from where it stopped."""
    plan = run.read_manifest()["ab"]
    display.say(f"Training {counted(len(plan['arms']), 'arm')} on {plan['seeds']} paired seeds.")
    # All at once, so that a file that changes meanwhile cannot give arms different data.
    ready = {
        x: prepare(x.config, env, {}, workers) for x in runs_within(run) if not x.result.exists()
    }
    session = Session(run, Allocation(1), display, started)
    with session.opened(None):
        outcomes = {
            arm["name"]: [_finish(session, Run(run.path / x), ready) for x in arm["runs"]]
            for arm in plan["arms"]
        }
        result = _conclude(session, plan, outcomes)
        save_result(run, result)
        return result


def _folders(arm: Arm) -> list[str]:
    return [f"arms/{arm.name}{f'/{i}' * (len(arm.runs) > 1)}" for i in range(len(arm.runs))]


def _finish(session: Session, run: Run, ready: Mapping[Run, Experiment]) -> TrainResult | str:
    """Its result, or why every seed of it failed."""
    name = run.path.relative_to(session.run.path / "arms").as_posix()
    relay = Relay(session.display, name)

    def train() -> TrainResult | str:
        try:
            result = load_result(run) or launch.execute(run, ready[run], relay, time.monotonic())
            return cast(TrainResult, result)
        except SimulatorDown as error:
            raise SimulatorDown(str(error).rpartition("\n")[0]) from None  # less how to resume it
        except RunError as error:
            return str(error)

    session.describe = lambda: relay.line
    work = session.submit(train)
    try:
        return session.gather([work])[0]
    finally:
        while not work.done():  # until it listens, which it does not while it starts
            with suppress(OSError):
                request_stop(run)
            wait([work], 0.2)


def _conclude(
    session: Session, plan: Mapping[str, Any], outcomes: Mapping[str, list[TrainResult | str]]
) -> ABResult:
    seeds = {name: _seeds(own, plan["seeds"]) for name, own in outcomes.items()}
    failures = {name: [x.error for x in own if x.error] for name, own in seeds.items()}
    if len(failures[BASELINE]) == plan["seeds"]:
        raise RunError(f"The baseline failed on every seed: {failures[BASELINE][0]}")
    notes = [f"{k}: {counted(len(x), 'seed')} failed: {x[0]}" for k, x in failures.items() if x]
    values = {
        name: {metric: tuple(_value(x, metric) for x in own) for metric in plan["metrics"]}
        for name, own in seeds.items()
    }
    absent = [metric for metric, own in values[BASELINE].items() if set(own) == {None}]
    notes += [f"The episodes' last info has no number under {metric!r}." for metric in absent]
    comparisons = (len(seeds) - 1) * len(plan["metrics"])
    arms = []
    for arm in plan["arms"]:
        own, metrics = values[arm["name"]], plan["metrics"] if arm["name"] != BASELINE else {}
        effects = {
            k: effect(own[k], values[BASELINE][k], x, comparisons) for k, x in metrics.items()
        }
        arms.append(ArmResult(arm["name"], arm["settings"], tuple(arm["runs"]), own, effects))
    results = [x for own in outcomes.values() for x in own if not isinstance(x, str)]
    return ABResult(
        run_id=session.run.id,
        run_dir=session.run.path,
        seeds=plan["seeds"],
        score=fmean(x for x in values[BASELINE][SCORE] if x is not None),
        arms=tuple(arms),
        comparisons=comparisons,
        env_steps=sum(result.env_steps for result in results),
        seconds=Seconds(round(session.elapsed, 3), sum(x.seconds.compile for x in results)),
        notes=(*plan["notes"], *notes),
    )


def _seeds(outcomes: Sequence[TrainResult | str], count: int) -> list[SeedResult]:
    each = count // len(outcomes)
    return [
        seed
        for x in outcomes
        for seed in ([SeedResult(None, 0, x)] * each if isinstance(x, str) else x.seeds)
    ]


def _value(seed: SeedResult, metric: str) -> float | None:
    return (
        None if seed.error else {**seed.info, SCORE: seed.score, STEPS: seed.env_steps}.get(metric)
    )
