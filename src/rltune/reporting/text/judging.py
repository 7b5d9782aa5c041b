"""What stands beside a score, as text: constraints, the baseline, random actions and `info`."""

from collections.abc import Callable, Iterator

from rltune.phrases import between, counted, number, signed
from rltune.reporting.text.blocks import Data, Table, cell, labelled

_REDUCTIONS = {
    "sum": "{} summed over an episode",
    "mean": "{} averaged over an episode",
    "last": "{} at an episode's end",
    "any": "share of episodes with {}",
}
_VERDICTS = {
    "better": "the agent scores better",
    "worse": "the agent scores worse",
    "no clear difference": "no clear difference",
}


def rows(data: Data) -> Iterator[tuple[str, str]]:
    """From a result, or from an evaluation, which has these fields too."""
    yield from labelled("Limits", map(constraint, data["constraints"]))
    if data["baseline"]:
        yield from labelled("Baseline", _baseline(data["baseline"]))


def constraint(own: Data) -> str:
    limits = (("at least", own["min"]), ("at most", own["max"]))
    wanted = " and ".join(
        f"{word} {number(limit, 12)}" for word, limit in limits if limit is not None
    )
    what = _REDUCTIONS[own["reduce"]].format(own["info"])
    value = f"{_apart_from_limits(own)}{_interval(own['interval'], number)}"
    return f"{what}: {value}; {wanted}: {'met' if own['met'] else 'broken'}"


def breaks(scored: Data) -> str:
    return ", breaking the constraints" if scored.get("feasible") is False else ""


def at_random(result: Data) -> str:
    broken = breaks({"feasible": result["evaluation"]["random_feasible"]})
    episodes = result["evaluation"]["random_episodes"]
    sample = f" ({counted(episodes, 'episode')})" if episodes else ""
    return f"random actions: {number(result['random_score'])}{broken}{sample}"


def sentence(result: Data) -> str:
    """What a report's opening adds about the constraints and the baseline."""
    text = {True: " It meets the constraints.", False: " It breaks the constraints.", None: ""}
    own = result.get("baseline")
    if not own or own["error"]:
        return text[result.get("feasible")]
    against = f"The baseline scores {number(own['score'])}{breaks(own)}: {_difference(own)}."
    return f"{text[result.get('feasible')]} {against}"


def info_table(evaluation: Data) -> Iterator[Table]:
    columns = [evaluation.get(key) or {} for key in ("info_sums", "info_means", "info")]
    if keys := dict.fromkeys(key for column in columns for key in column):
        table = [(key, *(cell(column.get(key)) for column in columns)) for key in keys]
        yield Table([("Info", "Episode sum", "Step mean", "Last"), *table])


def _baseline(own: Data) -> Iterator[str]:
    if own["error"]:
        yield f"{own['name']} has no score: {own['error']}"
        return
    episodes = counted(own["episodes"], "episode")
    yield f"{own['name']}: {number(own['score'])} over the same {episodes}{breaks(own)}"
    yield _difference(own)
    yield from map(constraint, own["constraints"])


def _difference(own: Data) -> str:
    interval = _interval(own["interval"], signed)
    return f"{_VERDICTS[own['verdict']]}, at a difference of {signed(own['difference'])}{interval}"


def _interval(ends: list[float] | None, form: Callable[[float], str]) -> str:
    if not ends:
        return ""
    return " in every episode" if ends[0] == ends[1] else f" ({between(ends, form)}, 95%)"


def _apart_from_limits(own: Data) -> str:
    """The value, with enough digits that a broken limit does not look reached."""
    texts = (number(own["value"], digits) for digits in range(4, 18))
    return next(
        (
            x
            for x in texts
            if own["met"] or float(x.replace(",", "")) not in (own["min"], own["max"])
        ),
        "",
    )
