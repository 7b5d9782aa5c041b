"""rltune's games beside `hypershap`'s on one surrogate, and its statistics beside `rliable`'s."""

import sys
from pathlib import Path

import numpy as np
from ConfigSpace import ConfigurationSpace, Float
from hypershap import ExplanationTask, HyperSHAP
from rliable import library, metrics

from rltune.analysis import aggregates, importance, surrogate
from rltune.analysis.design import Design
from rltune.tables.arlbench import read_landscapes


def games(table):
    """On the five settings with ranges that matter most, since the package is slow."""
    names = ["clip_eps", "ent_coef", "gae_lambda", "learning_rate", "vf_coef"]
    final = read_landscapes(Path(table))[0].final
    design = Design([{name: own[name] for name in names} for own in final.settings.values()], {})
    means = np.array(list(final.means().values()))
    forest, best = surrogate.fit(design.rows, means), design.rows[means.argmax()]
    ours = importance.games(design, forest, best, np.random.default_rng(0))

    space = ConfigurationSpace(seed=0)
    space.add([Float(name, (0, 1)) for name in names])

    def config(row):
        return type(space.get_default_configuration())(space, vector=np.float64(row))

    peer = HyperSHAP(ExplanationTask.from_base_model(space, forest.__self__))
    baseline = config(design.encode(design.baseline))
    for name, game in ours.items():
        given = (config(best), baseline) if name == "ablation" else (baseline,)
        values, pairs = (
            getattr(peer, name)(*given, index=x, order=k) for x, k in (("SV", 1), ("FSII", 2))
        )
        first = max(abs(values[(i,)] - game.values[x]) for i, x in enumerate(names))
        second = max(
            abs(pairs[names.index(x.first), names.index(x.second)] - x.value)
            for x in game.interactions
        )
        scale = abs(game.total)
        print(f"{name}: values differ by {first / scale:.1e} of all, pairs by {second / scale:.1e}")


def statistics():
    rng = np.random.default_rng(0)
    first, second = (rng.normal(mean, 0.4, (7, 10)).round(1) for mean in (0.7, 0.55))
    thresholds, named = np.linspace(0, 1, 5), {"first": first.T}

    def report(name, ours, point, ends):
        value, *interval = np.transpose(ours)
        apart = abs(value - np.squeeze(point)).max(), abs(interval - np.squeeze(ends)).max()
        print("{}: values differ by {:.1e}, and the intervals' ends by {:.1e}".format(name, *apart))

    for name in ("iqm", "optimality_gap"):
        function = getattr(metrics, f"aggregate_{name}")
        point, ends = library.get_interval_estimates(
            named, lambda x, f=function: np.array([f(x)]), reps=10_000
        )
        report(
            name,
            aggregates.estimate(getattr(aggregates, name), first),
            point["first"],
            ends["first"],
        )
    point, ends = library.get_interval_estimates(
        {"both": (first.T, second.T)}, metrics.probability_of_improvement, reps=1000
    )
    report("improvement", aggregates.improvement(first, second), point["both"], ends["both"])
    point, ends = library.create_performance_profile(named, thresholds)
    report("profile", aggregates.profile(first, thresholds), point["first"], ends["first"])


statistics()
games(sys.argv[1])
