"""The sections on runs that hold many: experiments, sweeps, benchmarks and comparisons."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from rltune import names
from rltune.config.credentials import shareable
from rltune.config.overrides import split_key
from rltune.inspection.landscapes import open_landscapes
from rltune.reporting.html import settings
from rltune.reporting.html.charts import Chart
from rltune.reporting.html.page import Item, Section
from rltune.reporting.html.training import BANDS
from rltune.reporting.text.blocks import Data, Table, cell
from rltune.store.runs import UNREADABLE, file_names
from rltune.store.stored import Points, Stored, series

_MOST_CHARTS = 24


def experiment(stored: Stored) -> Iterator[Section]:
    arms: dict[str, list[Points]] = {}
    for place, run in zip(stored.manifest["within"], stored.run.within(), strict=True):
        with suppress(*UNREADABLE):  # the table of its runs says so
            arms.setdefault(place["method"], []).extend(agent_curves(Stored(run)))
    yield Section("Differences", list(_effects(stored.result["arms"][1:])) if stored.result else [])
    yield Section("Learning curves", curves_by_name(arms))
    changed = [
        (x["name"], k, cell(shareable(v, tuple(split_key(k)))))
        for x in stored.manifest["ab"]["arms"]
        for k, v in x["settings"].items()
    ]
    yield Section("The arms", [Table([("Arm", "Setting", "Value"), *changed])])


def benchmark(stored: Stored) -> Iterator[Section]:
    yield Section("Standings", list(standings(stored.result.get("standings"))))
    found: dict[str, dict[str, list[Points]]] = {}
    for place, run in zip(stored.manifest["within"], stored.run.within(), strict=True):
        with suppress(*UNREADABLE):
            if (entrant := Stored(run)).result:
                own = found.setdefault(place["task"], {}).setdefault(place["method"], [])
                own.append(entrant.incumbents())
    charts = []
    for task, methods in list(found.items())[:_MOST_CHARTS]:
        charts.append(chart := Chart(task, "Steps of all learners", "Best score so far"))
        for method, curves in methods.items():
            chart.band(method, curves, steps=True)
    yield Section("Progress against cost", [*charts, BANDS] if charts else [])


def sweep(stored: Stored) -> Iterator[Section]:
    scored = [x for x in stored.result.get("environments", ()) if x["best"] is not None]
    best = {x["name"]: x["best_config"] for x in scored}
    charts = []
    for name, safe in list(file_names(stored.manifest["environments"]).items())[:_MOST_CHARTS]:
        chart = Chart(name, "Steps", "Score")
        chart.band("All runs", stored.curves(lambda x: names.parse(x).owner == safe))  # noqa: B023
        if name in best:
            own = partial(names.are_siblings, names.of_sweep(safe, best[name], 0))
            chart.band(f"Configuration {best[name]}", stored.curves(own))
        if chart.traces:
            charts.append(chart)
    yield Section("Learning curves", [*charts, BANDS] if charts else [])
    if not scored:
        return
    origin = open_landscapes(stored.run.path, stored.run.path.parent, None)
    first = next(x for x in origin.landscapes if x.environment in best).final
    ranked = sorted(first.means().items(), key=lambda item: -item[1])
    configs, scores = [first.settings[k] for k, _ in ranked], [stored.sign * x for _, x in ranked]
    yield Section(
        f"Settings in {first.environment}",
        [
            settings.parallel_coordinates(configs, scores, "score", (0, "The best")),
            *settings.slices(configs, scores, [f"Configuration {k}" for k, _ in ranked], "score"),
        ],
    )
    yield Section("Importance", list(settings.importance(lambda: origin)))
    chosen = [(x["name"], k, cell(v)) for x in scored for k, v in x["settings"].items()]
    yield Section(
        "The best configurations", [Table([("Environment", "Setting", "Value"), *chosen])]
    )


def standings(found: Data | None) -> Iterator[Item]:
    if not found:
        return
    methods = found["methods"]
    chart = Chart("Interquartile mean, with its 95% interval", "Score")
    yield chart.bars({x["method"]: x["iqm"] for x in methods}, [x["interval"] for x in methods])
    chart = Chart("Performance profiles", "Score", "Share of runs above it")
    for x in methods:
        shares = (share for share, *_ in x["profile"])
        chart.line(x["method"], list(zip(found["thresholds"], shares, strict=True)), steps=True)
    yield chart


def agent_curves(stored: Stored) -> list[Points]:
    """The learning curves of a run's seeds, which for a search are the winner's."""
    if stored.result.get("scouts"):  # its siblings stopped with the search
        return [series(stored.history(stored.result["learner"]), "score")]
    if stored.entry.searches:
        return stored.curves(partial(names.are_siblings, stored.leading_learner() or ""))
    return stored.curves() if stored.entry.has_policy else []


def curves_by_name(curves: dict[str, list[Points]]) -> list[Item]:
    chart = Chart("Score", "Steps")
    for name, own in curves.items():
        chart.band(name, own)
    return [chart, BANDS] if chart.traces else []


def _effects(arms: Sequence[Data]) -> Iterator[Item]:
    for metric in arms[0]["effects"]:
        own = {x["name"]: e for x in arms if (e := x["effects"][metric])["difference"] is not None}
        if own:
            intervals = [e["interval"] or (e["difference"], e["difference"]) for e in own.values()]
            chart = Chart(f"{metric}, less the baseline's, with its 95% interval", "")
            yield chart.bars({name: e["difference"] for name, e in own.items()}, intervals)
