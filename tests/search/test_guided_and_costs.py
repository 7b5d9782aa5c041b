import math

import pytest

from rltune.config.search import Dimension, GuidedSettings, OptunaSettings, SearchSettings
from rltune.search.methods.remedies import RATE, ranked_hypotheses
from rltune.search.sampler import Sampler
from rltune.search.space import Space
from rltune.search.study import Evidence, Fitness, Study
from tests.search.test_methods import CUBE, bowl, regret

EPOCHS, GAMMA = "algorithm.n_epochs", "algorithm.gamma"
KNOBS = {
    RATE: Dimension(low=1e-4, high=1e-1, log=True),
    EPOCHS: Dimension(low=1, high=10, log=True),
    GAMMA: Dimension(low=0.9, high=0.999, log="complement"),
    "algorithm.n_steps": Dimension(choices=[16, 64, 256]),
    "algorithm.normalize_rewards": Dimension(choices=[False, True]),
}
GIVEN = dict(zip(KNOBS, [3e-4, 10, 0.99, 2048, False], strict=True))
SPACE = Space(KNOBS, GIVEN, {EPOCHS})


@pytest.mark.parametrize(
    ("key", "factor", "expected"),
    [
        (RATE, 3, 9e-4),
        (RATE, 0.01, 1e-4),
        (EPOCHS, 2, 10),
        (EPOCHS, 1 / 3, 3),
        (GAMMA, 2, 0.995),
        ("algorithm.n_steps", 0.5, 256),
        ("algorithm.n_steps", 2, 2048),
        ("algorithm.normalize_rewards", 2, True),
    ],
)
def test_scaling_stays_in_the_space_and_never_goes_the_wrong_way(key, factor, expected):
    assert SPACE.scaled(key, GIVEN[key], factor) == pytest.approx(expected)


def guided(seconds_of, seed=0):
    sampler, requests = (
        Sampler(GuidedSettings(goal="time", method="guided"), SPACE, Study((2, 6)), seed),
        [],
    )
    while request := sampler.ask():
        requests.append(request)
        seconds, seeds = seconds_of(GIVEN | request.trial.values), (2, 6)[request.rung]
        evidence = Evidence(0, 0, 0.05, seeds, seeds, seconds, 1000, 0.1, 0.9)
        sampler.tell(request.number, Fitness(-seconds), evidence)
    return sampler, requests


@pytest.mark.parametrize("seed", range(4))
def test_it_changes_a_few_settings_at_a_time_briefly_first_and_gets_faster(seed):
    def seconds(values):
        rate = values[RATE]["start"] if isinstance(values[RATE], dict) else values[RATE]
        return (1 + math.log(rate / 5e-3) ** 2) * (2 + values[EPOCHS])

    sampler, requests = guided(seconds, seed)
    assert requests[0].trial.values == {}
    assert all(request.paused_at == 0 for request in requests[1:] if request.rung == 1)
    assert all(1 <= len(iteration.changes) <= 3 for iteration in sampler.method.iterations)
    assert -sampler.study.leaders(1)[0].fitness.score < seconds(GIVEN) / 10


def test_three_iterations_without_gain_end_it_and_each_has_another_hypothesis():
    sampler, _ = guided(lambda values: 1 - 0.003 * (10 - values[EPOCHS]))
    assert (
        len(sampler.method.iterations)
        == len({x.hypothesis for x in sampler.method.iterations})
        == 3
    )


@pytest.mark.parametrize(
    ("findings", "share", "expected"),
    [
        (("kl_high", "reward_falling"), 0.9, "unstable"),
        (("kl_low",), 0.5, "too slow"),
        (("explained_variance_poor",), 0.5, "sample-inefficient"),
        ((), 0.9, "costly per step"),
    ],
)
def test_the_diagnostics_choose_the_hypothesis(findings, share, expected):
    evidence = Evidence(seeds=2, solved=2, learning_share=share, findings=findings)
    assert ranked_hypotheses(evidence)[0][0].name == expected


def searched(settings, seed, cost=lambda values: 0.025):
    sampler, spent, tried = Sampler(settings, CUBE, Study((1,)), seed), 0, []
    while spent < 1:
        request = sampler.ask()
        tried.append(values := request.trial.values)
        spent += cost(values)
        evidence = Evidence(cost(values), spent, left=max(1 - spent, 0))
        sampler.tell(request.number, Fitness(bowl(values)), evidence)
    return tried


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [SearchSettings(method="cost_aware"), OptunaSettings(method="optuna")]
)
def test_a_model_beats_random_search_under_noise_and_repeats_itself(settings):
    at_random = regret(SearchSettings(method="random"), (1,), budget=50, seeds=200)
    assert regret(settings, (1,), budget=50, seeds=4) < 0.7 * at_random
    assert searched(settings, 0, lambda _: 0.07) == searched(settings, 0, lambda _: 0.07)


@pytest.mark.slow
def test_cost_aware_search_buys_more_trials_with_the_same_budget():
    def trials(method):
        settings = SearchSettings(method=method)
        return sum(
            len(searched(settings, s, lambda x: 0.004 * 40 ** x.get("a", 0))) for s in range(3)
        )

    assert trials("cost_aware") > 1.2 * trials("random")


@pytest.mark.parametrize("sampler", ["cmaes", "nsga2", "qmc"])
def test_optunas_other_samplers_run(sampler):
    tried = searched(OptunaSettings(method="optuna", sampler=sampler), 0, lambda _: 0.07)
    assert len({repr(values) for values in tried}) == 15
