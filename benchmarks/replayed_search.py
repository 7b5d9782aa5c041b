"""Search methods replayed on ARLBench's published learning curves.

A task has 256 configs, 10 seeds and 10 checkpoints. A search sees five seeds, and the config that
it names is scored by its last checkpoint on the other five. Regret is 0 at the config with the best
mean over all ten, and 1 at the average one. A budget counts whole trainings. The prior holds the
algorithm's tasks of other families. Every method can only propose the table's configs.
"""

import argparse
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import optuna
from harness import print_table, remembered

from rltune.config.search import Dimension, SearchSettings
from rltune.search.methods.bayes import Bayes
from rltune.search.model.prior import Source
from rltune.search.sampler import Sampler
from rltune.search.space import Space
from rltune.search.study import Evidence, Fitness, Study
from rltune.tables.arlbench import read_landscapes

WHOLE, SHORT, SEARCH_SEEDS = 10, 3, 5
BUDGETS = 10, 25, 50


@dataclass(frozen=True)
class Task:
    family: str
    algorithm: str
    dimensions: dict[str, Dimension]
    configs: list[dict]  # numbers as ranks from 0 to 1, which the algorithm's tasks share
    curves: np.ndarray  # config, seed, checkpoint


@cache
def task_in(path: Path) -> Task:
    [table] = read_landscapes(path)
    places = [
        np.unique(x, return_inverse=True)[1] for x in (table.run_id, table.seed, table.budget)
    ]
    curves = np.full([each.max() + 1 for each in places], np.nan)
    curves[tuple(places)] = table.performance
    curves[~np.isfinite(curves)] = curves[np.isfinite(curves)].min()
    configs, dimensions = [dict(own) for _, own in sorted(table.settings.items())], {}
    flags = [name for name in table.names if isinstance(configs[0].get(name), bool)]
    for name in sorted(table.names):
        if name in flags:
            dimensions[name] = Dimension(choices=[False, True])
            continue
        levels = sorted({own[name] for own in configs if name in own})
        for own in configs:
            if name in own:
                own[name] = round(levels.index(own[name]) / max(1, len(levels) - 1), 4)
        parents = [flag for flag in flags if all(own[flag] == (name in own) for own in configs)]
        dimensions[name] = Dimension(low=0, high=1, when=dict.fromkeys(parents[:1], True))
    return Task(path.name.split("_")[0], table.algorithm, dimensions, configs, curves)


def later_half(curve: np.ndarray) -> float:
    return float(curve[len(curve) // 2 :].mean())


class OnTheTable(Bayes):
    rows: np.ndarray

    def candidates(self, centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.rows

    def opening(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        yield from self.suggestions()
        yield from rng.permutation(self.rows)


def by_the_model(task, curves, sources, budget, rng, rungs=(WHOLE,)) -> int:
    """It opens with a config drawn at random, which stands for the user's."""
    first = task.configs[rng.integers(len(curves))]
    space = Space(task.dimensions, dict.fromkeys(task.dimensions, 0.5) | first)
    settings, study = SearchSettings(method=f"{__name__}:OnTheTable"), Study(rungs)
    sampler = Sampler(settings, space, study, int(rng.integers(2**31)), {}, [first], sources)
    sampler.method.rows = np.array([sampler.method.beliefs.axes.row(x) for x in task.configs])
    left, seeds = budget * WHOLE, np.zeros(len(curves), int)
    while request := sampler.ask():
        start, end = (
            0 if request.paused_at is None else rungs[request.paused_at],
            rungs[request.rung],
        )
        if (left := left - (end - start)) < 0:
            break
        index = task.configs.index(request.trial.values or first)
        seeds[index] += bool(request.trial.repeats)
        fitness = Fitness(later_half(curves[index, seeds[index], :end]))
        sampler.tell(request.number, fitness, Evidence(end - start, left=left))
    winner = sampler.method.rank(study.leaders(sampler.method.contenders))[0]
    return task.configs.index(winner.values or first)


class TPEOnTheTable(optuna.samplers.TPESampler):
    """Optuna's own densities and choice. Its candidates are drawn from the untried configs."""

    untried: dict[str, np.ndarray]

    def _build_parzen_estimator(self, *args, **kwargs):
        estimator = super()._build_parzen_estimator(*args, **kwargs)

        def sample(rng, size):
            odds = estimator.log_pdf(self.untried)
            drawn = np.argsort(odds + rng.gumbel(size=len(odds)))[-size:]
            return {name: values[drawn] for name, values in self.untried.items()}

        estimator.sample = sample
        return estimator


def by_tpe(task, curves, sources, budget, rng, *, prunes: bool) -> int:
    """Multivariate, after ten random trials, as rl-zoo sets it. An inactive setting is midway."""
    kinds = optuna.distributions
    flag, number = kinds.CategoricalDistribution([False, True]), kinds.FloatDistribution(0, 1)
    space = {name: flag if x.choices else number for name, x in task.dimensions.items()}
    table = np.array([[own.get(name, 0.5) for name in space] for own in task.configs], float)
    sampler = TPEOnTheTable(multivariate=True, seed=int(rng.integers(2**31)))
    pruner = optuna.pruners.MedianPruner(n_startup_trials=10, n_warmup_steps=SHORT)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    untried, left, scores = list(rng.permutation(len(table))), budget * WHOLE, {}
    while left > 0:
        if len(table) - len(untried) < 10:
            study.enqueue_trial(dict.fromkeys(space, 0.5) | task.configs[untried[0]])
        sampler.untried = dict(zip(space, table[untried].T, strict=True))
        trial = study.ask(space)
        gaps = np.abs(table[untried] - [trial.params[name] for name in space]).sum(1)
        assert gaps.min() < 1e-9, "Optuna left the table"
        curve = curves[index := untried.pop(gaps.argmin()), 0]
        for step in range(1, WHOLE + 1):
            trial.report(later_half(curve[:step]), step)
            if (left := left - 1) < 0 or (prunes and step < WHOLE and trial.should_prune()):
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, scores.setdefault(index, later_half(curve)))
    return max(scores, key=scores.get)


def at_random(task, curves, sources, budget, rng, *, score) -> int:
    return max(rng.permutation(len(curves))[:budget], key=lambda index: score(curves[index, 0]))


def with_prior(change, **options):
    def search(task, curves, sources, budget, rng):
        return by_the_model(task, curves, change(sources, rng), budget, rng, **options)

    return search


METHODS = {
    "Random search, by the last score": partial(at_random, score=lambda curve: curve[-1]),
    "Random search": partial(at_random, score=later_half),
    "Optuna's TPE": partial(by_tpe, prunes=False),
    "The same, with a median pruner": partial(by_tpe, prunes=True),
    "`bayes`": by_the_model,
    "With a shorter rung": partial(by_the_model, rungs=(SHORT, WHOLE)),
    "Without a prior": with_prior(lambda sources, rng: []),
    "With the prior's scores reversed": with_prior(
        lambda sources, rng: [x._replace(scores=[-s for s in x.scores]) for x in sources]
    ),
    "With its scores shuffled": with_prior(
        lambda sources, rng: [x._replace(scores=list(rng.permutation(x.scores))) for x in sources]
    ),
}


def regrets(method: str, path: Path, options: argparse.Namespace) -> list[list[float]]:
    """By repeat and budget."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    task, others = task_in(path), map(task_in, sorted(path.parent.glob("*.csv.gz")))
    sources = [
        Source(task.configs, x.curves[:, :, WHOLE // 2 :].mean((1, 2)).tolist())
        for x in others
        if x.algorithm == task.algorithm and x.family != task.family
    ]
    means, found = task.curves[:, :, -1].mean(1), []
    for repeat in range(options.repeats):
        entropy = [options.seed, repeat, *path.name.encode()]
        seeds = np.random.default_rng(entropy).permutation(task.curves.shape[1])
        seen, unseen = (task.curves[:, own] for own in np.split(seeds, [SEARCH_SEEDS]))
        named = [
            METHODS[method](task, seen, sources, budget, np.random.default_rng([*entropy, 1]))
            for budget in options.budgets
        ]
        found.append((means.max() - unseen[named, :, -1].mean(1)) / (means.max() - means.mean()))
    return np.array(found).tolist()


def measure(method: str, path: Path, options: argparse.Namespace) -> list[list[float]]:
    run = f"{options.seed}-{options.repeats}-{'-'.join(map(str, options.budgets))}"
    return remembered(
        f"replayed/{run}/{method}/{path.name}", lambda: regrets(method, path, options)
    )


def main(options: argparse.Namespace) -> None:
    paths, rows = sorted(options.folder.glob("*.csv.gz")), []
    with ProcessPoolExecutor(options.workers) as pool:
        for method in [list(METHODS)[index] for index in options.rows]:
            found = np.array(list(pool.map(partial(measure, method, options=options), paths)))
            errors = found.mean(0).std(0, ddof=1) / np.sqrt(options.repeats)
            cells = zip(found.mean((0, 1)), errors, strict=True)
            rows.append([method, *(f"{mean:.3f} ({error:.3f})" for mean, error in cells)])
    print_table(["Method", *(f"{budget} trainings" for budget in options.budgets)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of ARLBench's landscapes, as .csv.gz")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS)
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(METHODS)))
    parser.add_argument("--workers", type=int)
    main(parser.parse_args())
