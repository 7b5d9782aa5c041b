import shlex

import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st

import rltune
from rltune.analysis.causes import Setup
from rltune.analysis.diagnostics import diagnose
from rltune.analysis.progress import RandomPlay
from tests.clock import simulate_time
from tests.support import EXAMPLES, configured, events, invoke_json, own, task_of

HEALTHY = {"approx_kl": 0.01, "clip_fraction": 0.1, "explained_variance": 0.8, "entropy": 0.6}
HEALTHY |= {"learning_rate": 1e-3, "episode_length": 200, "terms": {"a": 1}}
USUAL = {"gamma": 0.99, "usual_rate": 1e-3, "normalizes_rewards": True, "could_remember": True}
RISING, RANDOM = [30, 60, 100, 150, 200, 260, 300, 350], RandomPlay(22, 3, 0)
FLAT, LEVEL = [20, 25, 21, 28], [50, 200, 201, 199, 203, 200, 198, 202]
NOTHING, HIDDEN = "no_better_than_random", RANDOM._replace(hidden_state=("the reward", 0, 1))


def findings(scores=RISING, random=RANDOM, solved=False, setup=(), returns=None, **later):
    rows = [
        {"steps": 100 * i, "score": x, "score_std": 20, "shaped_return": shaped, **HEALTHY}
        | (later if i or "learning_rate" in later else {})
        for i, (x, shaped) in enumerate(zip(scores, returns or scores, strict=True))
    ]
    return diagnose(rows, Setup(episodes=16, **USUAL | dict(setup)), random, solved=solved)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {}),
        ({"scores": []}, {}),
        (
            {"approx_kl": 0.2, "clip_fraction": 0.6},
            {"kl_high": "INFO", "clip_fraction_high": "INFO"},
        ),
        ({"approx_kl": 1e-4, "solved": True}, {"kl_low": "INFO"}),
        ({"explained_variance": -1}, {"explained_variance_poor": "INFO"}),
        ({"entropy": 0.1, "scores": FLAT}, {NOTHING: "CRITICAL", "entropy_collapse": "WARNING"}),
        ({"entropy": -1, "random": RandomPlay(22, 3, 1)}, {}),
        ({"entropy": -2, "random": RandomPlay(22, 3, 1)}, {"entropy_collapse": "INFO"}),
        ({"scores": FLAT}, {NOTHING: "CRITICAL"}),
        ({"scores": [*RISING, 100, 90, 80]}, {"reward_falling": "CRITICAL"}),
        ({"scores": LEVEL}, {"reward_stalled": "INFO"}),
        ({"scores": RISING[::-1], "setup": {"sign": -1}, "random": RandomPlay(400, 3, 0)}, {}),
        ({"random": HIDDEN}, {}),
        ({"setup": {"is_shaped": True}}, {}),
        (
            {"setup": {"is_shaped": True}, "scores": [22] * 4, "returns": [1, 4, 5, 6]},
            {NOTHING: "CRITICAL"},
        ),
        ({"scores": list(range(100, 140, 4)), "score_std": 160}, {}),
        ({"scores": [*LEVEL, 40, 40, 300]}, {}),
        ({"scores": LEVEL, "learning_rate": 0.01}, {"reward_stalled": "INFO"}),
    ],
)
def test_each_symptom_has_its_own_condition(given, expected):
    assert {each.name: each.severity for each in findings(**given)} == expected


@pytest.mark.parametrize(
    ("given", "cause", "figure"),
    [
        ({"learning_rate": 0.05}, "rate_high", "is 0.05, where 0.001 is usual"),
        ({"approx_kl": 0.5}, "rate_high", "KL of 0.38"),
        ({"learning_rate": 1e-6}, "rate_low", "is 1e-6"),
        ({"setup": {"gamma": 0.9}}, "horizon_short", "10 steps ahead, and episodes last 200"),
        ({"setup": {"normalizes_rewards": False}, "terms": {"a": 401}}, "reward_scale", "30,100"),
        ({"random": HIDDEN}, "memory_missing", "0% of the reward"),
        ({"random": RandomPlay(25, 0, 0), "returns": [7] * 4}, "reward_sparse", "the same 7"),
        (
            {"setup": {"is_shaped": True}, "returns": [1, 5, 9, 9], "score": 15},
            "reward_gamed",
            "from 1 to 9",
        ),
    ],
)
def test_a_cause_comes_first_with_its_figures_and_has_the_only_advice(given, cause, figure):
    first, *others = findings(FLAT, **given)
    assert (first.name, bool(first.advice)) == (cause, True)
    assert figure in first.message
    assert NOTHING in [each.name for each in others]
    assert not any(each.advice for each in others)


@pytest.mark.parametrize("rise", [1, 3, 6])
def test_a_stall_is_dated_by_the_curve(rise):
    [stalled] = findings([50] * rise + [200] * (20 - rise))
    assert f"by step {100 * (rise + 2)} of 1,900" in stalled.message


@for_any(
    st.lists(st.floats(0, 500), max_size=12),
    st.sampled_from([1e-7, 1e-3, 0.1]),
    st.sampled_from([0, 0.01, 1]),
    st.sampled_from([0, 0.1, 0.9]),
)
def test_findings_are_ranked_and_never_advise_both_ways(scores, rate, kl, clipped):
    found = findings(scores, learning_rate=rate, approx_kl=kl, clip_fraction=clipped)
    advice = " ".join(each.advice for each in found)
    assert not ("Raise the learning rate" in advice and "Lower the learning rate" in advice)
    assert len({x.name.rpartition("_")[2] for x in found} & {"low", "high"}) < 2
    severities = [each.severity for each in found]
    assert severities == sorted(severities, key=["CRITICAL", "WARNING", "INFO"].index)


def test_a_clones_small_updates_are_no_finding():
    small = {"steps": 9, "score": 1, "approx_kl": 0, "clip_fraction": 0}
    names = [
        [each.name for each in diagnose([small | first, small], Setup(), None, solved=False)]
        for first in ({}, {"clone": True})
    ]
    assert names == [["kl_low", "clip_fraction_low"], []]


@pytest.mark.parametrize(
    ("env", "wrapper", "hidden"),
    [
        ("CartPole-v1", f"{EXAMPLES}/hidden_velocity.py:positions_only", True),
        ("popgym:popgym-RepeatPreviousEasy-v0", None, True),
        ("CartPole-v1", None, False),
        ("Pendulum-v1", None, False),
        (own("Lottery"), None, False),
        (f"{EXAMPLES}/thermostat.py:Thermostat", None, False),
    ],
    ids=lambda value: str(value).rpartition(":")[2],
)
def test_a_hidden_state_is_told_from_noise_and_from_curvature(env, wrapper, hidden):
    settings = {"env.backend": "python", "env.wrappers": [{"id": wrapper}] if wrapper else []}
    assert bool(task_of(configured(env, settings)).hidden_state) == hidden


def test_after_a_time_budget_the_next_step_has_more_time(monkeypatch):
    simulate_time(monkeypatch, 1e-3)
    result = rltune.train(env="CartPole-v1", budget="5s", overrides={"eval.every": 4096})
    assert shlex.split(result.next_step.command)[3:] == ["--budget", "10s"]


@pytest.mark.parametrize("backend", ["compiled", "python"])
@pytest.mark.slow
def test_a_run_that_learns_nothing_is_told_so(backend):
    settings = {"algorithm.learning_rate": 0, "eval.every": 1024, "env.backend": backend}
    result = rltune.train(env="Pendulum-v1", steps=4096, overrides=settings)
    [random] = events(result.run_dir, "random")
    assert -1600 < random["play"][0] < -900
    assert [x.name for x in result.diagnostics[:2]] == ["rate_low", NOTHING]
    again = invoke_json(*shlex.split(result.next_step.command)[1:])
    assert "rate_low" not in [finding["name"] for finding in again["diagnostics"]]
