"""Reads the results of other tasks for a search's model: rltune's own, and earlier runs'."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from rltune.config import experiment
from rltune.config.experiment import Config
from rltune.errors import InputError
from rltune.inspection import landscapes
from rltune.inspection.landscapes import Origin
from rltune.phrases import short_name
from rltune.search.model.prior import FEWEST_CONFIGS, Source
from rltune.store.runs import Run, list_runs
from rltune.store.stored import Stored
from rltune.tables.landscape import Landscape
from rltune.workflows.tune.warm_start import starts_warm

SHIPPED = Path(experiment.__file__).with_name("priors")

_MOST_RUNS, _MOST_LOOKED_AT = 6, 50
_MOST_SOURCES, _MOST_CONFIGS = 32, 128
_FINISHED_IN_TIME = 0.25  # the share of runs that end within the seconds at which all compare


def require_readable(config: Config, runs: Path) -> None:
    for index, name in enumerate(config.search.priors or ()):
        try:
            origin = _open(name, runs)
        except InputError as error:
            raise InputError(f"search.priors.{index}: {error}") from None
        if not any("." in key for each in origin.landscapes for key in each.names):
            raise InputError(
                f"search.priors.{index}: {name} has no values under a key of the config. "
                "Name its columns in full, as in hp_config.algorithm.learning_rate."
            )


def earlier_runs(config: Config, runs: Path) -> tuple[str, ...]:
    """The latest sweeps, and searches for the same goal, that tried this algorithm enough."""
    if not starts_warm(config.search):
        return ()
    latest = islice(reversed(list_runs(runs)), _MOST_LOOKED_AT)
    return tuple(islice((run.id for run in latest if _is_of_use(run, config)), _MOST_RUNS))


def sources_for(
    config: Config, runs: Path, earlier: Sequence[str], say: Callable[[str], None], *, timed: bool
) -> list[Source]:
    """With `timed`, configs compare after equal seconds. What cannot be read is left out."""
    shipped = SHIPPED / f"{short_name(config.algorithm.name)}.parquet"
    usual = [str(shipped)] if shipped.exists() else []
    sources = []
    for name in [*earlier, *(usual if config.search.priors is None else config.search.priors)]:
        try:
            sources += [source_of(x, timed=timed) for x in _alike(_open(name, runs), config)]
        except InputError as error:
            say(f"The search goes on without one of its priors. {error}")
    return sources[:_MOST_SOURCES]


def source_of(landscape: Landscape, *, timed: bool) -> Source:
    """Each config's mean over the later half of its curves, as a trial is scored."""
    numbers = list(landscape.final.settings)
    if len(numbers) > _MOST_CONFIGS:
        numbers = [numbers[x] for x in np.linspace(0, len(numbers) - 1, _MOST_CONFIGS, dtype=int)]
    places, end = landscape.budget.astype(float), landscape.budget.max()
    if timed and landscape.seconds is not None:
        assert landscape.final.seconds is not None
        places, end = landscape.seconds, np.nanquantile(landscape.final.seconds, _FINISHED_IN_TIME)
    scores = []
    for number in numbers:
        own = landscape.run_id == number
        reached = np.nan_to_num(places[own], nan=end)
        last = max(min(end, reached.max()), reached.min())
        later = landscape.performance[own][(2 * reached > last) & (reached <= last)]
        later = later if later.size else landscape.performance[own][reached <= last]
        scores.append(float(np.nan_to_num(later.mean(), nan=-np.inf)))
    return Source([dict(landscape.settings[x]) for x in numbers], scores)


def _is_of_use(run: Run, config: Config) -> bool:
    with suppress(InputError):
        if (stored := Stored(run)).entry.has_landscapes and run.result.exists():
            if stored.entry.searches and stored.config["search"]["goal"] != config.search.goal:
                return False
            return any(_alike(_open(str(run.path), run.path.parent), config))
    return False


def _alike(origin: Origin, config: Config) -> Iterator[Landscape]:
    own = short_name(config.algorithm.name)
    return (x for x in origin.landscapes if short_name(x.algorithm or own) == own)


_open = partial(landscapes.open_landscapes, decimal=None, fewest=FEWEST_CONFIGS)
