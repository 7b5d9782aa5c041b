"""Sweeps, benchmarks, and what is learned from them, as text."""

from collections.abc import Iterator

from rltune.phrases import between, counted, duration, number, signed, unseen_collapse
from rltune.reporting.text.blocks import Block, Data, Sketch, Table, cell, near, work

_GAMES = ("tunability", "mistunability", "ablation", "sensitivity")
_SHOWN_PAIRS = 3
_SHADES = " .:-=+*#%@"


def sweep(data: Data) -> Iterator[Block]:
    rows = [("Environment", "Best", "Median", "Failed", "Time")]
    for x in data["environments"]:
        scores = cell(x["best"]), cell(x["median"])
        rows.append((x["name"], *scores, str(x["failures"]), duration(x["seconds"])))
    yield Table(rows)
    runs = f"{counted(data['configs'], 'configuration')} on {counted(data['seeds'], 'seed')}"
    yield from _closing(data, ("Runs", runs), ("Next", f"rltune explain {data['run_id']}"))


def benchmark(data: Data) -> Iterator[Block]:
    if data["standings"]:
        yield from standings(data["standings"])
    runs = f"{data['runs']:,}, of which {data['failures']} failed"
    yield from _closing(data, ("Runs", runs), ("Curves", near(data["curves"])))


def standings(data: Data) -> Iterator[Block]:
    rows = [("Method", "IQM", "95% interval", "Seeds", "Failed", Sketch("Profile"))]
    for x in data["methods"]:
        shades = "".join(_SHADES[round(share * (len(_SHADES) - 1))] for share, *_ in x["profile"])
        interval = between(x["interval"])
        counts = str(x["seeds"]), str(x["failures"])
        rows.append((x["method"], cell(x["iqm"]), interval, *counts, Sketch(f"|{shades}|")))
    yield Table(rows)
    ends = f"{number(data['thresholds'][0])} to {number(data['thresholds'][-1])}"
    if len(data["scales"]) > 1:
        yield "On each task, 0 is random play or the worst run, and 1 the best run."
    yield Sketch(f"A profile is darker where more runs score above its place, from {ends}.")
    yield from map(_improvement, data["improvements"])
    if tested := [x["difference"] for x in data["improvements"] if x["difference"]]:
        yield unseen_collapse(max(x["missed_collapse"] for x in tested))
    yield from (f"Note: {note}" for note in data["notes"])


def _improvement(own: Data) -> str:
    probability = "{:.2f} ({:.2f} to {:.2f})".format(own["probability"], *own["interval"])
    text, needs = f"{own['method']} beats {own['over']} with probability {probability}", ""
    if found := own["difference"]:
        text += f", and in the mean by {signed(found['mean'])}"
        if found["interval"]:
            text += f" ({between(found['interval'], signed)})"
        if found["seeds_needed"]:
            needs = f"; a verdict needs {found['seeds_needed']} seeds"
    return f"{text}: {own['verdict']}{needs}"


def explanation(data: Data) -> Iterator[Block]:
    yield data["verdict"]
    yield ""
    games = data["games"]
    rows = [("Setting", *(name.capitalize() for name in _GAMES), "Baseline")]
    for name in data["importance"]:
        values = (signed(games[game]["values"][name]) for game in _GAMES)
        rows.append((name, *values, cell(data["baseline"].get(name))))
    yield Table([*rows, ("Together", *(signed(games[x]["total"]) for x in _GAMES), "")])
    yield ""
    yield Table(
        [*_explanation_rows(data), *(("Note", note) for note in data["notes"])], headed=False
    )


def subset(data: Data) -> Iterator[Block]:
    chosen = zip(data["environments"], map(cell, data["weights"]), strict=True)
    yield Table([("Environment", "Weight"), *chosen])
    yield (
        f"Their ranks predict the mean rank over all {data['out_of']} with a held-out correlation "
        f"of {data['spearman']:.3f}, or {data['nested_spearman']:.3f} with the choice held out too."
    )
    if data["cost_share"] is not None:
        yield f"They cost {data['cost_share']:.0%} of the {data['cost_unit']}."
    yield from (f"Note: {note}" for note in data["notes"])


def _explanation_rows(data: Data) -> Iterator[tuple[str, str]]:
    runs = f"{counted(data['configs'], 'configuration')} in {counted(data['runs'], 'run')}"
    yield "Data", f"{data['environment']}: {runs}"
    ceiling = "" if data["ceiling"] is None else f"; noise allows R2 {data['ceiling']:.2f}"
    off = f"{number(data['regret'], 3)} off the best"
    found = f"finds {data['top_recall']:.0%} of the best tenth; its favourite is"
    yield ("Fit", f"error {number(data['rmse'], 3)}; {found} {off}{ceiling}")
    for index, x in enumerate(data["games"]["tunability"]["interactions"][:_SHOWN_PAIRS]):
        yield "" if index else "Pairs", f"{x['first']} with {x['second']}: {signed(x['value'])}"
    if short := data["short_runs"]:
        yield (
            "Short",
            f"ranks at {short['budget']:,} correlate at {short['spearman']:.2f} with final",
        )
    reduction = data["reduction"]
    status = {None: "not tried on enough fresh runs", True: "confirmed", False: "not confirmed"}
    yield "Reduced", f"{', '.join(reduction['kept'])} ({status[reduction['confirmed']]})"
    for x in reduction["rounds"]:
        lost = (
            "" if x["score_lost"] is None else f"; the best tenth lose {number(x['score_lost'], 3)}"
        )
        fit = f"rank correlation {x['spearman']:.2f}, R2 {x['r2']:.2f}{lost}"
        yield "", f"fresh runs with {counted(len(x['kept']), 'setting')}: {fit}"
    if reduction["file"]:
        yield "Space", near(reduction["file"])


def _closing(data: Data, first: tuple[str, str], last: tuple[str, str]) -> Iterator[Block]:
    rows = [first, ("Work", work(data)), ("Table", near(data["table"])), last]
    yield Table(rows + [("Note", note) for note in data["notes"]], headed=False)
