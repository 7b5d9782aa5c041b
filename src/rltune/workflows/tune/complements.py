"""What `tune` chooses besides the space: configs that differ in kind, and variations of one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rltune.config.algorithm import ALGORITHMS
from rltune.config.experiment import Config
from rltune.config.kinds import with_discount
from rltune.config.overrides import lookup
from rltune.config.search import CHOICES, BudgetSpec, Choice
from rltune.engine.resources import sizes
from rltune.envs.task import Task
from rltune.search.space import Values

_ANOTHER_ALGORITHM = "another algorithm"
_HORIZONS_AN_EPISODE = 0.75  # from which a discount hides much of it
_LONGEST_HORIZON = 10_000
_MOST_UPDATES_A_STEP = 4
_WARM_UPS_A_BUDGET = 10  # at least
# Beyond this a compiled on-policy learner finds whatever replay could, in a fraction of the time.
_MOST_COMPILED_STEPS_FOR_REPLAY = 1_000_000


class Complement(NamedTuple):
    reason: str
    values: Values


def open_choices(config: Config) -> list[Choice]:
    """What the user has not fixed. It must see the config before its defaults are spelled out."""
    if config.search.choose is not None:
        return config.search.choose
    if config.search.goal == "time":
        return []
    if config.search.mode == "reward":
        return ["decay"]
    given = config.given()
    named = [*(config.search.space or ()), *(k for c in config.train.changes for k in c.set)]
    tunes_updates = any(key.startswith("algorithm.") for key in named)
    shaped = config.train.init_from or any(key.startswith("network.") for key in named)
    adapts, frugal_settings = config.algorithm.adapter, config.algorithm.frugal
    fixed = {
        "algorithm": lookup(given, "algorithm.name") or tunes_updates or shaped or adapts,
        "memory": lookup(given, "network.encoder") or shaped,
        "horizon": adapts or {"algorithm.gamma", "algorithm.gae_lambda"}.intersection(named),
        "noise": {"algorithm.noise_correlation", "algorithm.ent_coef"}.intersection(named),
        "updates": tunes_updates,
        "reuse": tunes_updates or any(lookup(given, f"algorithm.{x}") for x in frugal_settings),
    }
    return [choice for choice in CHOICES if not fixed.get(choice)]


def other_algorithm(config: Config, task: Task, budget: BudgetSpec) -> Complement | None:
    """A learner with replay beside one without, and the reverse."""
    replays = config.algorithm.replayed(config.train.steps)
    if not (values := _instead(config, task, config.algorithm.complements.get(task.spaces.kind))):
        return None
    if replays:
        return Complement(_ANOTHER_ALGORITHM, values)
    other = with_values(config, values)
    if budget.unit == "seconds":
        return Complement(_ANOTHER_ALGORITHM, values | _for_the_simulator(other, task, budget))
    too_many = task.backend == "compiled" and budget.amount > _MOST_COMPILED_STEPS_FOR_REPLAY
    too_few = budget.amount < 4 * _WARM_UPS_A_BUDGET * other.algorithm.warm_up
    return None if too_many or too_few else Complement(_ANOTHER_ALGORITHM, values)


def undiscounted(config: Config, task: Task, episode: float) -> Complement | None:
    """Random search over linear policies, where a discount hides much of each episode.

    It compares whole episodes' returns, and its updates cost next to nothing.
    """
    name = config.algorithm.undiscounted.get(task.spaces.kind)
    suits = config.network.encoder == "mlp" and _far_sighted(config, episode)
    values = _instead(config, task, name) if suits else {}
    return Complement("a search over linear policies", values) if values else None


def frugal(config: Config, budget: BudgetSpec) -> Complement | None:
    """More learning from each step, for a budget of fewer steps than the config trains for.

    Defaults weigh updates against time, which costs nothing where only steps are counted.
    """
    search = config.search
    scarce = budget.unit == "steps" and budget.amount < config.train.steps
    if not scarce or search.eager or "reuse" not in (search.choose or ()):
        return None
    values = _raised(config, config.algorithm.frugal)
    return Complement("more updates for each step", values) if values else None


def in_kind(config: Config, episode: float, *, order: tuple[str, ...]) -> Iterator[Complement]:
    """Changes to a config that has stalled, which no small step of a search would make.

    `episode` is the length that episodes are seen to have.
    """
    kinds = {
        "horizon": Complement("a far longer horizon", _far_sighted(config, episode)),
        "noise": Complement("more exploration", _raised(config, config.algorithm.exploring)),
        "memory": Complement("memory", _remembering(config)),
    }
    for choice in order:
        if choice in (config.search.choose or ()) and kinds[choice].values:
            yield kinds[choice]


def variations(config: Config) -> Iterator[Complement]:
    """One setting scaled at a time. A learner can take these up without starting again."""
    if "updates" not in (config.search.choose or ()):
        return
    for name, factor in config.algorithm.variations:
        key = f"algorithm.{name}"
        if isinstance(now := config.values([key])[key], int | float) and now > 0:
            value = round(now * factor) if isinstance(now, int) else float(f"{now * factor:.3g}")
            yield Complement(f"{name} times {factor:g}", {key: value})


def with_values(config: Config, values: Values) -> Config:
    """`Config.with_values`, where another algorithm or encoder brings its own defaults."""
    space, fresh = config.to_dict()["search"]["space"] or {}, dict[str, Any]()
    name, encoder = values.get("algorithm.name"), values.get("network.encoder")
    if name and name != config.algorithm.name and "algorithm.name" not in space:
        settings = ALGORITHMS.settings(name)
        assert settings
        others = {key: x for key, x in space.items() if not key.startswith("algorithm.")}
        fresh["algorithm"] = with_discount(name, config.to_dict())
        fresh["search.space"] = others | (settings.default_space if others != space else {})
        fresh["search.initial"] = []
    if encoder and encoder != config.network.encoder and "network.encoder" not in space:
        fresh["network"] = {"encoder": encoder, "activation": config.network.activation}
    return (config.updated(fresh) if fresh else config).with_values(values)


def _instead(config: Config, task: Task, name: str | None) -> Values:
    """The values that put this algorithm in the config's place. None, if `tune` may not."""
    if "algorithm" not in (config.search.choose or ()) or not name or config.algorithm.offline:
        return {}
    settings = ALGORITHMS.settings(name)
    assert settings
    if not (config.eval.deterministic or settings.samples):
        return {}
    values: Values = {"algorithm.name": name}
    for key, now in config.values(settings.defaults).items():
        if key == "env.n_envs":
            values[key] = task.recipe.fixed_size or min(now, settings.defaults[key])
        elif key.startswith("network.") and config.network.encoder == "mlp":
            values[key] = settings.defaults[key]
    return values


def _for_the_simulator(config: Config, task: Task, budget: BudgetSpec) -> Values:
    """More updates and a shorter warm-up, where steps are so dear that the budget buys few."""
    now = config.values(["algorithm.gradient_steps", "algorithm.learning_starts"])
    pace = sizes.seconds_per_step(config, task)
    # Updates may take a third as long as the simulator.
    times = task.simulation_seconds / (pace - task.simulation_seconds) / 3
    updates = min(times * now["algorithm.gradient_steps"], _MOST_UPDATES_A_STEP * config.env.n_envs)
    values: Values = {}
    if updates >= 2 * now["algorithm.gradient_steps"]:
        values["algorithm.gradient_steps"] = int(updates)
    if (warm_up := int(budget.amount / pace / _WARM_UPS_A_BUDGET)) < config.algorithm.warm_up:
        values["algorithm.learning_starts"] = warm_up
    return values


def _far_sighted(config: Config, episode: float) -> Values:
    """A discount whose horizon holds whole episodes, if the present one does not."""
    gamma = config.values(["algorithm.gamma"])["algorithm.gamma"]  # None for a bandit
    if gamma is None or (1 - gamma) * episode < _HORIZONS_AN_EPISODE:
        return {}
    horizon = min(max(2 * episode, 10 / (1 - gamma)), _LONGEST_HORIZON)
    return _raised(config, {"gamma": round(1 - 1 / horizon, 6), **config.algorithm.far_sighted})


def _remembering(config: Config) -> Values:
    able = config.algorithm.recurrent and config.network.encoder == "mlp"
    return {"network.encoder": "lstm"} if able else {}


def _raised(config: Config, least: dict[str, float]) -> Values:
    """Those of these settings of the algorithm that are lower now."""
    wanted = {f"algorithm.{name}": value for name, value in least.items()}
    return {key: wanted[key] for key, now in config.values(wanted).items() if now < wanted[key]}
