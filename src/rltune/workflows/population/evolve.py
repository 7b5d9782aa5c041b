"""Trains a population, and reports its elite."""

import math
from dataclasses import replace

from rltune.phrases import counted, duration, number
from rltune.population.mutation import differing
from rltune.results.next_step import SOLVED, looking
from rltune.results.records import Evaluation
from rltune.results.types import PopulationResult, SeedResult, TrainResult, save_result
from rltune.runner.callbacks import ENDED_EARLY
from rltune.runner.console import Console, Pace
from rltune.runner.experiment import Experiment
from rltune.runner.outcome import shared_fields
from rltune.runner.session import Session
from rltune.runner.trainer import Trainer
from rltune.store.runs import Run
from rltune.workflows import train_budget
from rltune.workflows.population import genes
from rltune.workflows.population.cycles import Cycles


def resolved(experiment: Experiment) -> Experiment:
    experiment = replace(experiment, config=genes.with_resolved_space(experiment.config))
    if experiment.config.eval.every:
        note = "eval.every has no effect: members are evaluated every population.interval."
        experiment = experiment.with_notes(note)
    genes.require_valid(experiment)
    return experiment


def evolve(run: Run, experiment: Experiment, console: Console, started: float) -> TrainResult:
    config, settings = experiment.config, genes.population_of(experiment.config)
    session = Session(run, experiment.allocation(settings.size), console, started)
    last_cycle = math.ceil(config.train.steps / settings.interval)
    in_cycles = "" if config.train.seconds else f", in {counted(last_cycle, 'cycle')}"
    console.say(
        f"Evolving {counted(settings.size, 'member')} ({settings.method}) for "
        f"{train_budget.length(config)}{in_cycles}."
    )
    with session.opened(experiment.task, config):
        cycles = Cycles(config, experiment.task.spaces, session)
        pace = Pace(settings.size * config.train.steps)

        def status_line() -> str:
            if not (now := cycles.generation).cycle:
                return "Starting"
            elite = f", elite {number(now.elite.confirmed.mean)}" if now.elite else ""
            if seconds := config.train.seconds:
                return f"Cycle {now.cycle}{elite}, {duration(seconds - session.elapsed)} left"
            return (
                f"Cycle {now.cycle} of {last_cycle}{elite}{pace(sum(now.steps), session.elapsed)}"
            )

        session.begin_stage(status_line)
        [test] = session.gather([session.submit(Trainer(session, config, cycles).run)])
        result = _result(experiment, session, cycles, test)
        step = looking(result, experiment.task, SOLVED if result.solved else "The run is over.")
        save_result(run, result := replace(result, next_step=step))
        return result


def _result(
    experiment: Experiment, session: Session, cycles: Cycles, test: Evaluation
) -> TrainResult:
    now, given = cycles.generation, genes.genes_of(experiment.config)
    assert now.elite
    outcomes = [now.outcomes[slot] for slot in range(len(now.members))]
    notes = [
        *train_budget.notes(experiment.config, session.elapsed, max(now.steps), reached=now.reached)
    ]
    if session.ends_early:
        notes.append(ENDED_EARLY)
    elif cycles.timekeeper and now.cycle == 1 and not now.reached:
        notes.append("The time ended before the first selection. Lower population.interval.")
    cut_at = cycles.timekeeper.allowance.episode_steps if cycles.timekeeper else None
    if all(isinstance(outcome, str) for outcome in outcomes):
        notes.append(
            f"Every member failed in cycle {now.cycle}, so the run ended with its elite. "
            f"The first: {outcomes[0]}"
        )
    return TrainResult(
        **shared_fields(
            experiment,
            session,
            sum(now.steps),
            test,
            notes,
            reached=now.reached,
            cut_at=cut_at,
            validation=now.elite.confirmed,
        ),
        seeds=(
            SeedResult(test.mean, sum(now.steps), None, info=test.info, feasible=test.feasible),
        ),
        population=PopulationResult(
            cycles=now.cycle,
            failures=now.failures,
            elite=now.elite.member.id,
            elite_steps=now.elite.steps,
            confirmed=now.elite.confirmed.mean,
            settings=differing(now.elite.member.genes, given),
            scores=tuple(None if isinstance(x, str) else x.mean for x in outcomes),
        ),
    )
