"""Training, as an ordinary rltune run that `rltune resume` and `rltune play` accept."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from rltune.compat.agilerl.agents import Agent, OffPolicyAgent
from rltune.compat.agilerl.environments import VectorEnv
from rltune.compat.agilerl.evolution import Mutations, Strategy, elite_name, evolving
from rltune.config.agilerl.algorithm import read_replay
from rltune.config.experiment import Config
from rltune.config.foreign import Block, Translation
from rltune.config.sources import Source
from rltune.errors import InputError
from rltune.store.files import read_lines, write_atomically
from rltune.store.runs import Run
from rltune.workflows import evolve, generation
from rltune.workflows.display import Display
from rltune.workflows.generation import Generation, Saved
from rltune.workflows.genes import population_of
from rltune.workflows.new_run import new_run
from rltune.workflows.prepare import Experiment, prepare

PathLike = str | os.PathLike[str]

# For AgileRL's loggers and its own checkpoints. A run always keeps metrics and checkpoints.
_IDLE = """
    wb wandb_api_key wandb_kwargs tensorboard tensorboard_log_dir checkpoint checkpoint_steps
    checkpoint_path overwrite_checkpoints
"""


class ReplayBuffer:
    """Only a size. rltune keeps the buffers themselves beside the learners."""

    def __init__(self, max_size: int, device: Any = None) -> None:
        self.max_size = max_size


class _Plan(NamedTuple):
    max_steps: int
    evo_steps: int
    eval_steps: int | None
    eval_loop: int
    target: float | None


class LocalTrainer:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment

    @classmethod
    def from_manifest(
        cls, manifest: Source, *, device: Any = None, overrides: Mapping[str, Any] | None = None
    ) -> Self:
        """`overrides` takes rltune's own dotted keys."""
        experiment = prepare(manifest, None, overrides or {}, None)
        if not experiment.config.population:
            raise InputError("manifest: this is an rltune config. Pass it to rltune.train.")
        return cls(evolve.resolved(experiment))

    def train(
        self,
        verbose: bool = True,
        save_elite: bool = False,
        elite_path: PathLike | None = None,
        **idle: Any,
    ) -> tuple[list[Agent], list[float]]:
        config, spaces = self._experiment.config, self._experiment.task.spaces
        size = population_of(config).size
        agents = [Agent.from_config(config, spaces, index) for index in range(size)]
        elite = (
            (elite_path or elite_name(Path(config.env.id).name, agents[0])) if save_elite else None
        )
        return _train(self._experiment, agents, elite, verbose, idle, seeded=False)


def train_on_policy(
    env: VectorEnv,
    env_name: str,
    algo: str,
    pop: Sequence[Agent],
    init_hp: Any = None,
    mut_p: Any = None,
    max_steps: int = 1_000_000,
    evo_steps: int = 10_000,
    eval_steps: int | None = None,
    eval_loop: int = 1,
    target: float | None = None,
    selection_strategy: Strategy | None = None,
    tournament: Strategy | None = None,
    mutation: Mutations | None = None,
    *,
    save_elite: bool = False,
    elite_path: PathLike | None = None,
    verbose: bool = True,
    **idle: Any,
) -> tuple[list[Agent], list[float]]:
    """Trains each agent up to `max_steps` in all. Returns new agents and their fitness."""
    if any(isinstance(agent, OffPolicyAgent) for agent in pop):
        raise InputError("pop: these agents learn from replay. Call train_off_policy.")
    config = evolving(pop, selection_strategy or tournament, mutation)
    plan = _Plan(max_steps, evo_steps, eval_steps, eval_loop, target)
    elite = (elite_path or elite_name(env_name, pop[0])) if save_elite else None
    return _train(_planned(config, env, pop, plan), pop, elite, verbose, idle, seeded=True)


def train_off_policy(
    env: VectorEnv,
    env_name: str,
    algo: str,
    pop: Sequence[OffPolicyAgent],
    memory: ReplayBuffer,
    init_hp: Any = None,
    mut_p: Any = None,
    max_steps: int = 1_000_000,
    evo_steps: int = 10_000,
    eval_steps: int | None = None,
    eval_loop: int = 1,
    learning_delay: int = 0,
    eps_start: float = 1.0,
    eps_end: float = 0.01,
    eps_decay: float = 0.999,
    target: float | None = None,
    n_step_memory: None = None,
    selection_strategy: Strategy | None = None,
    tournament: Strategy | None = None,
    mutation: Mutations | None = None,
    *,
    save_elite: bool = False,
    elite_path: PathLike | None = None,
    verbose: bool = True,
    **idle: Any,
) -> tuple[list[Agent], list[float]]:
    """Like `train_on_policy`. Each agent's slot has a new buffer of `memory`'s size."""
    if not all(isinstance(agent, OffPolicyAgent) for agent in pop):
        raise InputError("pop: pass agents from the `population` of DQN, DDPG or TD3.")
    if not isinstance(memory, ReplayBuffer) or n_step_memory is not None:
        raise InputError("memory: pass this module's ReplayBuffer, and no n_step_memory.")
    pop = [agent.for_envs(_described(env).num_envs) for agent in pop]
    config, out = evolving(pop, selection_strategy or tournament, mutation), Translation()
    given = {"learning_delay": learning_delay, "eps_start": eps_start, "eps_end": eps_end}
    buffer = Block(vars(memory), "memory", out)
    training = Block(given | {"eps_decay": eps_decay}, "", out)
    read_replay(
        buffer, training, config.algorithm.name, max(1, max_steps - pop[0].steps) / env.num_envs
    )
    try:
        config = config.updated(out.values)
    except InputError as error:
        raise out.in_their_terms(error) from None
    plan = _Plan(max_steps, evo_steps, eval_steps, eval_loop, target)
    elite = (elite_path or elite_name(env_name, pop[0])) if save_elite else None
    return _train(_planned(config, env, pop, plan), pop, elite, verbose, idle, seeded=True)


def _described(env: Any) -> VectorEnv:
    if not isinstance(env, VectorEnv):
        raise InputError("env: pass what this module's make_vect_envs returns.")
    return env


def _planned(config: Config, env: VectorEnv, pop: Sequence[Agent], plan: _Plan) -> Experiment:
    (max_steps, evo_steps, eval_steps, eval_loop, target), done = plan, pop[0].steps
    if _described(env).num_envs != config.env.n_envs:
        raise InputError(f"num_envs: the agents need num_envs={env.num_envs}, as env has. Pass it.")
    if max_steps <= done:
        raise InputError(f"max_steps: {max_steps} is a total, and the agents have had {done}.")
    settings = {
        "env.kwargs": env.kwargs,
        "train": {"steps": max_steps - done, "stop_at": target},
        "eval": {"episodes": eval_loop * env.num_envs, "max_episode_steps": eval_steps},
        "population.interval": evo_steps,
        "seed": config.seed + done,  # so that a further stretch meets other episodes
    }
    experiment = evolve.resolved(prepare(config.to_dict(), env.source, settings, None))
    for agent in pop:
        agent.require_fit(experiment.task.spaces)
    return experiment


def _train(
    experiment: Experiment,
    agents: Sequence[Agent],
    elite_path: PathLike | None,
    verbose: bool,
    idle: Mapping[str, Any],
    *,
    seeded: bool,
) -> tuple[list[Agent], list[float]]:
    if unknown := [name for name in idle if name not in _IDLE.split()]:
        raise InputError(f"{unknown[0]}: this argument is not supported. Leave it out.")
    if asked := [name for name, value in idle.items() if value]:
        Display(quiet=False).say(f"These have no effect here: {', '.join(asked)}.")
    started, display = time.monotonic(), Display(not verbose)
    with new_run("train", experiment, None, display) as run:
        if seeded:
            members = [
                replace(agent.member, history=((0, agent.member.genes),)) for agent in agents
            ]
            founders = Generation(members, [0] * len(agents))
            # Weights that nothing has touched yet are drawn again, from the run's seed.
            weights = [agent.weights if agent.steps or agent.mut else {} for agent in agents]
            generation.save(run, Saved(founders, weights, {}))
        evolve.evolve(run, experiment, display, started)
    if elite_path:
        Path(elite_path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(elite_path), run.policy.read_bytes())
    trained = _agents_of(run, agents, experiment)
    return trained, [agent.fitness[-1] for agent in trained]


def _agents_of(run: Run, founders: Sequence[Agent], experiment: Experiment) -> list[Agent]:
    """Follows the lineage, so that each has its ancestors' fitnesses and its own mutation."""
    saved, env = generation.load(run), experiment.config.to_dict()["env"]
    assert saved
    now, base = saved.generation, founders[0].base.updated({"env": env})
    scores = {(row["cycle"], row["member"]): row["score"] for row in run.read_metrics()}
    events = (event for event in read_lines(run.journal) if event["event"] == "births")
    births = {event["cycle"]: event["births"] for event in events}
    slots = [(agent.index, agent.fitness, agent.mut) for agent in founders]
    for cycle in range(1, now.cycle + 1):
        histories = {index: fitness for index, fitness, _ in slots}
        for birth in births[cycle - 1]:
            slots[birth["slot"]] = birth["member"], histories[birth["parent"]], birth["mutation"]
        slots = [(i, [*past, scores.get((cycle, i), math.nan)], mut) for i, past, mut in slots]
    return [
        founders[slot].changed(
            base=base,
            member=now.members[slot],
            weights={k: x for k, x in saved.learners[slot].items() if k.startswith("agent/")},
            fitness=fitness,
            mut=mut,
            steps=founders[slot].steps + now.steps[slot],
        )
        for slot, (_, fitness, mut) in enumerate(slots)
    ]
