"""A mixture of small Gaussian processes with fixed settings, weighed by their evidence."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from rltune.trees import Array

NOISES = np.array([0.1, 0.35, 1.0])  # a seed's variance, on the scale of normal scores
SHORT, LONG = 0.3, 1.5  # the length scales of a setting that matters much, and little

_ROUGH = 0.1  # the share of a config's variance that its neighbours say nothing about
_RUNG_LINK = 0.8  # how a config's mean, or a run's luck, correlates between two lengths
_DRAWS = 8  # of processes, by weight, that make the predictions


class Runs(NamedTuple):
    """Runs at some rung. Those with a score come first, and the rest are under way."""

    features: Array
    rungs: Array  # 0 is the full length
    learners: Array  # equal for one run at two rungs
    scores: Array


class Processes(NamedTuple):
    """Guesses at a task. Each is tried with every level of noise.

    A guess has a smooth part, and a linear one in the predictions of other tasks.
    """

    scales: Array  # [kernels, features]
    kernel: Array  # [guesses], which of the scales
    variance: Array  # [guesses], of the smooth part
    slopes: Array  # [guesses, tasks], their means
    covariance: Array  # [guesses, tasks, tasks], of the slopes
    odds: Array  # [guesses]


class Prediction(NamedTuple):
    """Of configs' expected scores at full length."""

    mean: Array
    deviation: Array


def normal_scores(results: Sequence[Any]) -> Array:
    """Ranks as quantiles of a standard normal, which no scale or outlier moves. Ties share one."""
    levels = {result: level for level, result in enumerate(sorted(set(results)))}
    own = np.array([levels[result] for result in results], int)
    counts = np.bincount(own)
    shares = (counts.cumsum() - counts / 2) / len(own)
    return np.array([NormalDist().inv_cdf(share) for share in shares])[own]


def correlation(first: Array, second: Array, scales: Array) -> Array:
    """Matérn 5/2 between two sets of features, for each of the scales: [kernels, first, second]."""
    a, b = first / scales[:, None], second / scales[:, None]
    squares = (a * a).sum(2)[:, :, None] + (b * b).sum(2)[:, None] - 2 * a @ b.transpose(0, 2, 1)
    reach = np.sqrt(5 * np.maximum(squares, 0))
    smooth = (1 + reach + reach * reach / 3) * np.exp(-reach)
    return (1 - _ROUGH) * smooth + _ROUGH * (squares < 1e-10)


class Mixture:
    """The processes, given some runs. `others` has other tasks' predictions: [runs, tasks]."""

    def __init__(self, processes: Processes, runs: Runs, others: Array) -> None:
        self._processes, self._runs, self._others = processes, runs, others
        known, size = len(runs.scores), len(runs.features)
        surprise = np.zeros((len(processes.odds), size))
        surprise[:, :known] = runs.scores - processes.slopes @ others[:known].T
        factors, white = _whitened(self._covariances(), np.repeat(surprise, len(NOISES), axis=0))
        # A run under way is taken to end as predicted: it moves no mean, and narrows the doubt.
        white[:, known:] = 0
        pivots = np.diagonal(factors, axis1=1, axis2=2)[:, :known]
        evidence = -0.5 * (white**2).sum(1) - np.log(pivots).sum(1)
        weights = np.repeat(processes.odds, len(NOISES)) * np.exp(evidence - evidence.max())
        self.weights = (weights / weights.sum()).reshape(-1, len(NOISES))
        drawn = np.searchsorted(self.weights.cumsum(), (np.arange(_DRAWS) + 0.5) / _DRAWS)
        chosen, counts = np.unique(drawn, return_counts=True)
        self._guesses, self._shares = chosen // len(NOISES), counts / _DRAWS
        self._whiten, self._white = np.linalg.inv(factors[chosen]), white[chosen]

    def predict(self, features: Array, others: Array) -> Prediction:
        processes, guesses = self._processes, self._guesses
        kernels, each = np.unique(processes.kernel[guesses], return_inverse=True)
        smooth = correlation(self._runs.features, features, processes.scales[kernels])[each]
        variance, linear = processes.variance[guesses], processes.covariance[guesses] @ others.T
        cross = variance[:, None, None] * smooth + self._others @ linear
        cross = self._whiten @ (cross * np.where(self._runs.rungs, _RUNG_LINK, 1)[:, None])
        means = processes.slopes[guesses] @ others.T + (self._white[:, None] @ cross)[:, 0]
        doubts = variance[:, None] + (others.T * linear).sum(1) - (cross * cross).sum(1)
        mean = self._shares @ means
        return Prediction(mean, np.sqrt(self._shares @ (doubts.clip(0) + (means - mean) ** 2)))

    def _covariances(self) -> Array:
        """Between the runs' scores: [guesses x noises, runs, runs]."""
        processes, runs = self._processes, self._runs
        smooth = correlation(runs.features, runs.features, processes.scales)[processes.kernel]
        linear = self._others @ processes.covariance @ self._others.T
        one_rung = runs.rungs[:, None] == runs.rungs
        link = np.where(one_rung, 1, _RUNG_LINK)
        luck = NOISES[:, None, None] * (link * (runs.learners[:, None] == runs.learners))
        # Each rung has a level of its own, since only the better trials go on.
        shared = (processes.variance[:, None, None] * smooth + linear) * link + one_rung
        return (shared[:, None] + luck).reshape(-1, *link.shape)


def _whitened(covariances: Array, vectors: Array) -> tuple[Array, Array]:
    """Cholesky factors L, and each L⁻¹v, which a factor yields for a matrix bordered with v."""
    count, size = vectors.shape
    bordered = np.empty((count, size + 1, size + 1))
    bordered[:, :size, :size], bordered[:, size, size] = covariances, 1e12
    bordered[:, size, :size] = bordered[:, :size, size] = vectors
    factors = np.linalg.cholesky(bordered)
    return factors[:, :size, :size], factors[:, size, :size]
