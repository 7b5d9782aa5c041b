"""Chooses the few environments that stand for all of them, and says what they cost."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rltune.analysis.ranks import folds_of
from rltune.analysis.subsets import choose
from rltune.errors import InputError, suggest
from rltune.inspection.landscapes import Origin, shared_scores, shortfalls
from rltune.phrases import number
from rltune.results.analyses import Subset
from rltune.tables.arlbench import read_runtimes
from rltune.tables.landscape import Landscape

MAX_ENVIRONMENTS = 500


def subset(
    origins: Sequence[Origin], size: int, runtimes: Path | None, decimal: str | None
) -> Subset:
    landscapes = [each for origin in origins for each in origin.landscapes]
    _require_alike(landscapes)
    if not isinstance(size, int) or not 1 <= size < len(landscapes):
        raise InputError(
            f"--size: {size!r} is not valid: write 1 to {len(landscapes) - 1}, fewer than the "
            "environments given."
        )
    finals = [each.final for each in landscapes]
    numbers, scores = shared_scores(finals, "FILE")
    costs, unit = _costs(finals, runtimes, decimal)
    choice = choose(scores, folds_of(numbers), size)
    notes = [note for each in landscapes for note in shortfalls(each)]
    if unshared := len({number for each in finals for number in each.settings}) - len(numbers):
        notes.append(f"Left out {unshared:,} configurations that only some environments have.")
    if not choice.exhaustive:
        notes.append("There are too many subsets to try all, so this one was built greedily.")
    return Subset(
        environments=tuple(landscapes[index].environment for index in choice.members),
        weights=choice.weights,
        intercept=choice.intercept,
        spearman=choice.spearman,
        nested_spearman=choice.nested_spearman,
        cost_share=sum(costs[i] for i in choice.members) / sum(costs) if sum(costs) else None,
        cost_unit=unit,
        out_of=len(landscapes),
        configs=len(numbers),
        failures=sum(each.failures for each in finals),
        notes=tuple(notes),
    )


def _require_alike(landscapes: Sequence[Landscape]) -> None:
    if not 2 <= len(landscapes) <= MAX_ENVIRONMENTS:
        raise InputError(
            f"FILE: it takes 2 to {MAX_ENVIRONMENTS} environments, not {len(landscapes)}. Pass a "
            "table for each, or one with a column `environment`."
        )
    first, seen = landscapes[0], set()
    for each in landscapes:
        if differing := sorted(set(each.names) ^ set(first.names)):
            raise InputError(
                f"FILE: only one of {first.environment} and {each.environment} varies "
                f"{differing[0]}. Pass tables of one algorithm and search space."
            )
        if not _share_configurations(first, each):
            raise InputError(
                f"FILE: a run_id means other configurations in {first.environment} and "
                f"{each.environment}. Sweep them with one algorithm, space and seed."
            )
        if each.environment in seen:
            raise InputError(f"FILE: {each.environment} is there twice. Pass it once.")
        seen.add(each.environment)


def _share_configurations(first: Landscape, second: Landscape) -> bool:
    """Whether they agree in any varied setting. ARLBench scales some to the environment."""

    def agree(name: str) -> bool:
        ours, theirs = ([_rounded(x.settings[k].get(name)) for k in both] for x in (first, second))
        return ours == theirs and len(set(ours)) > 1

    both = first.settings.keys() & second.settings.keys()
    known = {first.algorithm, second.algorithm} - {None}
    return len(known) < 2 and (len(both) < 2 or any(map(agree, first.names)))


def _rounded(value: object) -> str:
    return number(value, 2) if isinstance(value, float) else str(value)


def _costs(
    finals: Sequence[Landscape], runtimes: Path | None, decimal: str | None
) -> tuple[list[float], str]:
    """The cost of one run in each environment, and its unit."""
    if runtimes:
        known = read_runtimes(runtimes, finals[0].algorithm, decimal)
        for each in finals:
            if each.environment not in known:
                fix = suggest(each.environment, known) if known else "Add its rows."
                raise InputError(f"{runtimes}: has no runtime for {each.environment}. {fix}")
        return [known[each.environment] for each in finals], "seconds"
    timed = [x.seconds for x in finals if x.seconds is not None and not np.isnan(x.seconds).all()]
    if len(timed) == len(finals):
        return [float(np.nanmean(seconds)) for seconds in timed], "seconds"
    return [float(each.budget[0]) for each in finals], "steps"
