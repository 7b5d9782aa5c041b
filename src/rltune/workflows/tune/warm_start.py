"""Starts a search from known configs too: earlier winners, and the general defaults."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from rltune.config.experiment import varied
from rltune.config.kinds import ALGORITHM
from rltune.config.overrides import lookup
from rltune.config.search import BudgetSpec, SearchSettings
from rltune.config.training_env import trained_with
from rltune.config.yaml import read_yaml
from rltune.dialects.loading import load_config
from rltune.errors import InputError
from rltune.identity import provenance
from rltune.runner.experiment import Experiment
from rltune.runner.feasibility import require_feasible
from rltune.store.runs import Run, list_runs

_MOST_CONFIGS, _MOST_READ = 2, 10
_FAR = 4  # settings, which is more than one iteration changes


def with_general_defaults(experiment: Experiment) -> Experiment:
    """Adds the general defaults to a search for time, whose small steps may not get that far."""
    config = experiment.config
    if config.search.goal != "time":
        return experiment
    general, _ = load_config(
        {"env": {"id": config.env.id}}, {"algorithm.name": config.algorithm.name}
    )
    values = _differences(general.to_dict(), experiment)
    if len(values) < _FAR or values in config.search.initial:
        return experiment
    return experiment.updated({"search.initial": [*config.search.initial, values]})


def starts_warm(settings: SearchSettings) -> bool:
    """A step budget promises the same result every time, which history would break."""
    by_default = BudgetSpec.parse(settings.budget).unit == "seconds"
    return by_default if settings.warm_start is None else settings.warm_start


def with_earlier_winners(experiment: Experiment, folder: Path) -> Experiment:
    """Adds like searches' winners to `search.initial`, where a resumed search finds them too."""
    config, settings = experiment.config, experiment.config.search
    if not starts_warm(settings):
        return experiment
    ours = provenance.identity(config, task=experiment.task)
    alike = (run for run in reversed(list_runs(folder)) if _is_alike(run, ours))
    winners: dict[str, dict[str, Any]] = {}
    for run in islice(alike, _MOST_READ):
        with suppress(InputError):
            values = _differences(best := read_yaml(run.best_config), experiment)
            if lookup(best, ALGORITHM) != values.get(ALGORITHM, config.algorithm.name):
                continue
            require_feasible(config.with_values(values), experiment.task)
            if values and values not in (*winners.values(), *settings.initial):
                winners[run.id] = values
    if not (chosen := dict(islice(winners.items(), _MOST_CONFIGS))):
        return experiment
    note = (
        f"Also starting from the winners of {', '.join(chosen)}; search.warm_start turns that off."
    )
    experiment = experiment.updated({"search.initial": [*settings.initial, *chosen.values()]})
    return experiment.with_notes(note)


def _is_alike(run: Run, ours: dict[str, Any]) -> bool:
    with suppress(InputError):
        if run.read_manifest()["workflow"] == "tune" and run.result.exists():
            theirs = provenance.stored_identity(run)
            return all(theirs.get(key) == ours[key] for key in ("task", "algorithm", "goal"))
    return False


def _differences(best: Any, experiment: Experiment) -> dict[str, Any]:
    """The values in which `best` differs, within the space. It is only read, so no code runs."""
    own = experiment.config.to_dict()
    settings = experiment.config.search
    values = {}
    for key, dimension in (settings.space or {}).items():
        value = trained_with(best, key)
        start = value if value is None else varied(key, value)
        value = value if getattr(settings, "schedules", False) else start
        if value != trained_with(own, key) and dimension.holds(
            value if dimension.choices else start
        ):
            values[key] = value
    return values
