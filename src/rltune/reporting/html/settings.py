"""Which settings went with good scores, in a search or a sweep."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rltune.analysis import importance as games
from rltune.analysis import surrogate
from rltune.analysis.design import Setting
from rltune.errors import InputError
from rltune.inspection import explain
from rltune.inspection.landscapes import FEWEST_CONFIGS, Origin
from rltune.phrases import number
from rltune.reporting.html.charts import COLOURS, LEADING, MUTED, Chart, plain
from rltune.reporting.html.page import Item
from rltune.reporting.text.blocks import cell

_MOST_LINES, _MOST_AXES, _MOST_TICKS = 1000, 16, 8
_TREES, _MANY, _MOST_FITTED = 20, 500, 2000


def parallel_coordinates(
    configs: Sequence[Mapping[str, Any]],
    scores: Sequence[float],
    measure: str,
    marked: tuple[int, str] | None,
) -> Chart:
    """A chart with an axis for each setting and a line for each config. They come best first.

    `marked` has the index and the name of the one that stands out.
    """
    picks = [*np.unique(np.linspace(0, len(configs) - 1, _MOST_LINES).astype(int))]
    picks += [marked[0]] if marked else []
    configs = [{**configs[index], measure: scores[index]} for index in picks]
    names = list(dict.fromkeys(name for config in configs for name in config if name != measure))
    axes = [
        Setting(x, [own[x] for own in configs if x in own]) for x in (*names[:_MOST_AXES], measure)
    ]
    paths = [
        [(place, x.encode(own[x.name])) for place, x in enumerate(axes) if x.name in own]
        for own in configs
    ]
    top, chart = max(1, len(paths) // 10), Chart("One line for each configuration", "")
    chart.strokes("The rest", paths[top:], MUTED, opacity=0.35)
    chart.strokes("The leading tenth", paths[:top], COLOURS[0], opacity=0.7)
    if marked:
        chart.strokes(marked[1], paths[-1:], LEADING, width=3)
    labels = [plain(x.name.removeprefix("algorithm.")) for x in axes]
    ticks = {"tickvals": list(range(len(axes))), "ticktext": labels, "gridcolor": MUTED}
    chart.layout = {
        "xaxis": ticks | {"range": [-0.4, len(axes) - 0.6]},
        "yaxis": {"visible": False, "range": [-0.06, 1.06]},
        "annotations": [each for place, x in enumerate(axes) for each in _ticks(place, x)],
    }
    return chart


def slices(
    configs: Sequence[Mapping[str, Any]],
    scores: Sequence[float],
    labels: Sequence[str],
    measure: str,
) -> Iterator[Chart]:
    """The measure against each setting that varies."""
    names = dict.fromkeys(name for config in configs for name in config)
    for name in list(names)[:_MOST_AXES]:
        having = [index for index, config in enumerate(configs) if name in config][:_MOST_LINES]
        axis = Setting(name, [configs[index][name] for index in having])
        if len(axis.choices) > 1:
            points = [(axis.encode(configs[index][name]), scores[index]) for index in having]
            chart = Chart(name.removeprefix("algorithm."), "", measure.capitalize(), small=True)
            ticks = list(_ticks(0, axis))
            places, texts = ([tick[key] for tick in ticks] for key in ("y", "text"))
            chart.layout = {"xaxis": {"tickvals": places, "ticktext": texts, "tickmode": "array"}}
            yield chart.dots("", points, [labels[index] for index in having], COLOURS[0])


def importance(origin: Callable[[], Origin]) -> Iterator[Item]:
    """A quicker and rougher form of what `rltune explain` works out."""
    try:
        subject = explain.subject_of(origin(), None)
    except InputError:
        yield f"It takes {FEWEST_CONFIGS} different configurations of one length to tell."
        return
    design, rng = subject.design, np.random.default_rng(0)
    scores = list(subject.landscape.final.scores().values())
    kept = np.sort(rng.permutation(len(scores))[:_MOST_FITTED])
    trees = _TREES if len(kept) <= _MANY else _TREES // 2  # each is steadier with more data
    means = np.array([scores[index].mean() for index in kept])
    validation = surrogate.validate(
        design.rows[kept], {k: scores[k] for k in kept}, subject.runs, trees
    )
    yield explain.verdict(validation, flat=not np.ptp(means))
    if validation.reliable and np.ptp(means):
        values = games.tunability(design, surrogate.fit(design.rows[kept], means, 0, trees), rng)
        yield Chart("What tuning each setting gains", "Shapley value").bars(values)
    yield " ".join([*subject.notes, "For interactions, run rltune explain."])


def _ticks(place: int, axis: Setting) -> Iterator[dict[str, Any]]:
    few = len(axis.choices) <= _MOST_TICKS
    middle = min(axis.choices, key=lambda value: abs(axis.encode(value) - 0.5))
    for value in axis.choices if few else [axis.choices[0], middle, axis.choices[-1]]:
        text = plain(number(value, 3) if isinstance(value, float) else cell(value))
        look = {"showarrow": False, "font": {"size": 11}}
        yield {"x": place, "y": axis.encode(value), "text": text, **look}
