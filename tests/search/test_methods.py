import math
from statistics import geometric_mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.config.search import METHODS, DEHBSettings, Dimension, SearchSettings
from rltune.search.methods.dehb import DEHB, bracket_counts
from rltune.search.sampler import Sampler
from rltune.search.space import Space
from rltune.search.study import Evidence, Fitness, Study

RUNGS = (1, 3, 9)
CUBE = Space({k: Dimension(low=0, high=1) for k in "abcd"}, dict.fromkeys("abcd", 0.0))


def bowl(values):
    return -sum((values.get(key, 0.0) - 0.7) ** 2 for key in "abcd")


def cost(request):
    return RUNGS[request.rung] - (0 if request.paused_at is None else RUNGS[request.paused_at])


def search(settings, seed, budget):
    sampler, requests = Sampler(settings, CUBE, Study(RUNGS), seed), []
    while sum(map(cost, requests)) < budget and (request := sampler.ask()):
        requests.append(request)
        sampler.tell(request.number, Fitness(bowl(request.trial.values)))
    return sampler, requests


def regret(settings, rungs=RUNGS, budget=900, seeds=12):
    """How far the leader's true score is from the best, where scores are noisy.

    The optimum is somewhere else for each seed, and a shorter trial is noisier.
    """
    regrets = []
    for seed in range(seeds):
        rng, sampler = np.random.default_rng([seed, 1]), Sampler(settings, CUBE, Study(rungs), seed)
        optimum, losses, spent = rng.uniform(0.1, 0.9, 4), {}, 0
        while spent < budget:
            request = sampler.ask()
            point = [request.trial.values.get(key, 0.0) for key in "abcd"]
            losses[request.trial] = loss = np.linalg.norm(point - optimum)
            steps = rungs[request.rung] - (
                0 if request.paused_at is None else rungs[request.paused_at]
            )
            spent += steps
            score = rng.normal(-loss, 0.05 * math.sqrt(rungs[-1] / rungs[request.rung]))
            evidence = Evidence(steps / budget, spent / budget, left=1 - spent / budget)
            sampler.tell(request.number, Fitness(score), evidence)
        regrets.append(losses[sampler.method.rank(sampler.study.leaders(8))[0]])
    return geometric_mean(regrets)


def test_brackets_are_hyperbands():
    counts = [list(bracket_counts(index, 3, 3).values()) for index in range(4)]
    assert counts == [[9, 3, 1], [3, 1], [3], [9, 3, 1]]
    assert list(bracket_counts(1, 4, 3).values()) == [9, 3, 1]


def test_the_default_is_trial_one_and_initial_configs_follow():
    _, requests = search(DEHBSettings(method="dehb", initial=[{"a": 0.5}]), 0, 20)
    first = [(r.trial.number, r.trial.values, r.rung) for r in requests[:2]]
    assert first == [(1, {}, 2), (2, {"a": 0.5}, 2)]


def test_the_best_of_a_rung_go_on_from_where_they_paused():
    sampler, requests = search(DEHBSettings(method="dehb"), 0, 9 + 9 + 6 + 6)
    base, promoted, [last] = requests[1:10], requests[10:13], requests[13:]
    best = sorted(base, key=lambda request: -bowl(request.trial.values))[:3]
    assert [r.trial for r in promoted] == [r.trial for r in best]
    assert [r.paused_at for r in [*promoted, last]] == [0, 0, 0, 1]
    assert sampler.may_go_on() == set()


def test_dehb_beats_random_search_and_hyperband_under_noise(monkeypatch):
    dehb, random = regret(DEHBSettings(method="dehb")), regret(SearchSettings(method="random"))
    # Short trials alone beat random search, so evolution has to beat them as well.
    monkeypatch.setattr(DEHB, "_evolve", lambda self, _, target, rng: tuple(rng.random(4).tolist()))
    assert dehb < 0.7 * min(random, regret(DEHBSettings(method="dehb")))


def test_a_lucky_short_run_does_not_lead():
    sampler = Sampler(DEHBSettings(method="dehb"), CUBE, Study(RUNGS), 0)
    sampler.tell(sampler.ask().number, Fitness(1))
    sampler.tell(sampler.ask().number, Fitness(1000))
    assert sampler.study.leaders(1) == [sampler.study.default]


@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([(9,), (3, 9), RUNGS]))
def test_in_any_order_a_failed_trial_is_never_ranked_or_promoted(seed, window, rungs):
    rng, sampler, failed = (
        np.random.default_rng(seed),
        Sampler(DEHBSettings(method="dehb"), CUBE, Study(rungs), 0),
        set(),
    )
    for _ in range(60):
        while len(sampler.study.pending) < window:
            assert sampler.ask().trial not in failed
        assert len({request.trial for request in sampler.study.pending.values()}) == window
        request = sampler.study.pending[rng.choice(list(sampler.study.pending))]
        fails = rng.random() < 0.4
        failed |= {request.trial} if fails else set()
        sampler.tell(request.number, None if fails else Fitness(rng.random()))
    assert failed
    assert not failed & set(sampler.study.leaders(1000))


@pytest.mark.parametrize("method", ["bayes", "dehb", "random"])
def test_a_small_space_is_used_up_without_training_anything_twice(method):
    settings = METHODS.settings(method)(method=method)
    sampler = Sampler(settings, Space({"a": Dimension(choices=[1, 2])}, {"a": 1}), Study(RUNGS), 0)
    seen = []
    while request := sampler.ask():
        seen.append((repr(request.trial.values), request.rung))
        sampler.tell(request.number, Fitness(request.trial.values.get("a", 0)))
    assert len(seen) == len(set(seen))
    assert sampler.study.leaders(1)[0].values == {"a": 2}


def test_proposals_depend_on_the_seed_alone():
    def tried(seed):
        return [
            request.trial.values for request in search(DEHBSettings(method="dehb"), seed, 100)[1]
        ]

    assert tried(0) == tried(0) != tried(1)
