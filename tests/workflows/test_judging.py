"""Choices under constraints, and what results say of them, of baselines and of sampling."""

import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rltune
from rltune.analysis.causes import Setup
from rltune.analysis.comparison import was_bought
from rltune.analysis.diagnostics import SamplingGap, diagnose, of_sampling
from rltune.analysis.progress import RandomPlay
from rltune.config.task import Constraint
from rltune.envs.task import Episodes
from rltune.identity.provenance import identity
from rltune.inspection.scoreboard import outcomes_of
from rltune.reporting.text import judging
from rltune.reporting.text import runs as views
from rltune.reporting.text.blocks import lines
from rltune.results.judging import BaselineResult
from rltune.results.records import Evaluation, LearnerRecord, rank, standing
from rltune.runner.job_training import JobTraining
from rltune.store.runs import Run
from tests.support import configured, events, invoke, stopped_at
from tests.workflows.test_tracking import tensorboard_events

HERE = f"{Path(__file__).parents[1]}/judged_environments.py"
PUMP, LIMIT = f"{HERE}:Pump", Constraint(info="wear", max=3)
CONFIG = configured("any")
HELD_OUT = {"eval.kwargs.bonus": 10, "eval.test_kwargs.bonus": 100}
WEAR = {"constraints": [LIMIT.model_dump()]}
SMALL = {"eval.test_episodes": 20, "eval.every": 1024}


def played(scores, wear=None, constraint=LIMIT):
    scores = np.array(scores, float)
    limited = {} if wear is None else {constraint: np.array(wear, float)}
    return Episodes(scores, np.ones(len(scores), int), scores < -1e9, constraints=limited)


def text_of(result):
    return "\n".join(lines(views.result(result.to_dict())))


episodes = st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(0, 8)), min_size=1, max_size=5)


@given(episodes, episodes)
def test_whatever_meets_the_constraints_outranks_whatever_does_not(first, second):
    ours, theirs = (Evaluation.of(played(*zip(*x, strict=True))) for x in (first, second))
    wear = [np.mean([wear for _, wear in each]) for each in (first, second)]
    assert ours.feasible == (wear[0] <= 3)
    if wear[0] < wear[1] > 3:  # of two that break it, the nearer
        assert rank(ours, CONFIG) > rank(theirs, CONFIG)
        assert standing(ours, CONFIG) > standing(theirs, CONFIG)
        records = [LearnerRecord(best=each).fitness(CONFIG) for each in (ours, theirs)]
        assert records[0] > records[1]


def test_a_checkpoint_needs_a_margin_to_outrank_a_safe_one():
    safe, lucky = played([1] * 4, [2, 2, 2, 2]), played([9] * 4, [0, 6, 0, 6])
    assert [Evaluation.of(each).feasible for each in (safe, lucky)] == [True, True]
    assert rank(Evaluation.of(safe), CONFIG) > rank(Evaluation.of(lucky), CONFIG)


@pytest.mark.parametrize(
    ("verdict", "feasible_seeds", "bought"),
    [
        ("better", (6, 6), False),
        ("better", (5, 6), True),
        ("better", (0, 0), True),
        ("worse", (6, 5), True),
        ("worse", (5, 6), False),
        ("no clear difference", (0, 6), False),
    ],
)
def test_no_verdict_rests_on_broken_constraints(verdict, feasible_seeds, bought):
    assert was_bought(verdict, *feasible_seeds) == bought


def test_intervals_of_constraints():
    wear = [1, 2, 4, 4, 5]
    [found] = Evaluation.of(played([0] * 5, wear)).constraints
    assert found.interval == pytest.approx(tuple(stats.ttest_1samp(wear, 0).confidence_interval()))
    crash = Constraint(info="crash", reduce="any", max=0.05)
    [never] = Evaluation.of(played([0] * 100, [0] * 100, crash)).constraints
    assert never.interval == pytest.approx((0, 1 - 0.025 ** (1 / 100)))
    close = asdict(replace(found, value=3.00004, interval=None))
    assert judging.constraint(close).endswith(": 3.00004; at most 3: broken")


@pytest.mark.parametrize(("sign", "verdict"), [(1, "better"), (-1, "worse")])
def test_the_difference_from_a_baseline_is_paired(sign, verdict):
    ours, theirs = [11, 52, 91.5, 31], [10, 50, 90, 30]
    found = BaselineResult.of("/a/b.py:rule", played(ours), played(theirs, [4] * 4), sign)
    assert (found.name, found.score, found.verdict, found.feasible) == ("rule", 45, verdict, False)
    assert found.interval == pytest.approx(
        tuple(stats.ttest_rel(ours, theirs).confidence_interval())
    )
    test = replace(Evaluation.of(played(ours, [1] * 4)), baseline=found)
    assert Evaluation.from_dict(asdict(test)) == test


def test_no_score_is_shown_with_a_spread_of_zero():
    equal = played([5] * 9)
    same = Evaluation.of(equal._replace(traces=np.ones(9))).counted_once()
    shown = [next(views.evaluation(asdict(x))) for x in (Evaluation.of(equal), same)]
    assert shown == [
        "Score 5 in each of 9 fresh episodes",
        "Score 5 over 1 episode, since all 9 were the same",
    ]


@pytest.mark.parametrize(
    ("gap", "deterministic", "severities"),
    [
        (SamplingGap(-60, -12, 2), True, ["WARNING"]),
        (SamplingGap(-60, -12, 2), False, ["INFO"]),
        (SamplingGap(-12, -60, 2), False, ["WARNING"]),
        (SamplingGap(-12, -60, 2), True, []),
        (SamplingGap(-60, -12, 20), True, []),
        (SamplingGap(90, 100, 0), True, []),
    ],
)
def test_a_large_gap_to_the_other_way_of_acting_is_a_finding(gap, deterministic, severities):
    found = of_sampling(gap, 1, -20, deterministic=deterministic)
    assert [finding.severity for finding in found] == severities


def test_a_score_that_falls_to_meet_the_constraints_is_no_finding():
    scores = [25, 25, 25, 20, 8, 9, 10]
    rows = [{"steps": 1, "score": x, "score_std": 1, "feasible": x <= 10} for x in scores]
    assert diagnose(rows, Setup(1, 16), RandomPlay(12, 0.1, 0, breach=0.6), solved=False) == []


def test_what_changes_a_scores_meaning_makes_another_task():
    changes = [
        {},
        WEAR,
        {"eval.kwargs.g": 1},
        {"eval.test_kwargs.g": 1},
        {"eval.deterministic": False},
    ]
    tasks = [identity(configured("Pendulum-v1", each))["task"] for each in changes]
    assert len(set(tasks)) == len(changes)
    assert identity(configured("Pendulum-v1", {"baseline": f"{HERE}:always"}))["task"] == tasks[0]


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_a_policy_keeps_the_limit_and_earns_nine_tenths_of_the_optimum():
    """It may run on 12 of 40 steps, at best on the dearest, which earns 40 (1 - 0.7^2) / 2."""
    overrides = {"constraints": [{"info": "wear", "max": 12}], "env.kwargs.steps": 40}
    overrides |= {"eval.episodes": 256, "baseline": f"{HERE}:when_dear"}
    result = rltune.train(env=f"{HERE}:compiled_pump", steps=100_000, overrides=overrides)
    assert (result.feasible, result.baseline.feasible) == (True, False)
    again = rltune.evaluate(result.run_id, episodes=2000)
    assert again.constraints[0].value <= 12
    assert again.mean >= 0.9 * 10.2
    assert rltune.resume(result.run_id) == result


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("workflow", ["train", "population", "tune"])
def test_only_the_result_sees_the_test_and_the_baseline_meets_it_there(workflow):
    overrides = HELD_OUT | WEAR | SMALL | {"baseline": f"{HERE}:ThreeTimes"}
    if workflow == "tune":
        overrides["search"] = {"choose": [], "space": {"algorithm.learning_rate": [1e-3, 3e-3]}}
        result = rltune.tune(env=PUMP, budget=32_000, overrides=overrides | {"train.steps": 4096})
    else:
        population = (
            {"method": "tournament", "size": 2, "interval": 4096}
            if workflow == "population"
            else None
        )
        result = rltune.train(
            env=PUMP, steps=8192, overrides=overrides | {"population": population}
        )
    rows = Run(result.run_dir).read_metrics()
    assert {row["score"] // 100 for row in rows} == {1}
    assert any(row["penalties"]["wear.sum.max"] > 0 for row in rows)
    assert {x // 100 for x in (result.score, result.baseline.score, result.random_score)} == {10}
    assert result.baseline.difference == pytest.approx(result.score - result.baseline.score)
    assert (result.baseline.episodes, result.baseline.constraints[0].value) == (20, 3)
    assert outcomes_of([Run(result.run_dir)])[0][-1] == result.random_score
    assert result.feasible == (result.evaluation.info_sums["wear"] <= 3)
    assert f"random actions: {result.random_score:.4g}, breaking the" in text_of(result)
    assert "breaking the constraints (8 episodes)" in text_of(result)
    page = rltune.report(result.run_id).read_text()
    assert "e+30" not in text_of(result)
    for shown in (text_of(result), page):
        assert "ThreeTimes" in shown
        assert "at most 3" in shown


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_a_constrained_search_resumes_alike_and_shows_no_rank_as_a_score():
    overrides = SMALL | WEAR | {"train.steps": 4096, "track.tensorboard": True}
    rates = {"algorithm.learning_rate": [1e-5, 1e-3, 3e-3, 1e-2]}
    overrides["search"] = {"choose": [], "eager": True, "space": rates}
    options = {"env": f"{HERE}:compiled_pump", "budget": 60_000, "overrides": overrides}
    whole = rltune.tune(**options)
    with stopped_at(12, JobTraining, "_evaluate"):
        rltune.tune(**options)
    resumed = rltune.resume()

    def course(result):
        rows = {(x["learner"], x["steps"]): x for x in Run(result.run_dir).read_metrics()}
        return {key: (x["score"], x["penalties"]) for key, x in rows.items()}

    assert (course(resumed), resumed.evaluation) == (course(whole), whole.evaluation)
    assert min(tell["fitness"][0] for tell in events(whole.run_dir, "tell")) < -1e29
    page = rltune.report(whole.run_id).read_text()
    files = (whole.run_dir / name for name in ("result.json", "trials.csv", "run.log"))
    for shown in (text_of(whole), page, *(file.read_text() for file in files)):
        assert not re.search(r"-1\.\d*e\+30", shown)
    [logged] = map(tensorboard_events, whole.run_dir.glob("tensorboard/search/events.*"))
    assert min(x.simple_value for event in logged for x in event.summary.value) > -1e29


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_where_nothing_is_feasible_the_nearest_is_returned():
    overrides = SMALL | {"constraints": [{"info": "wear", "max": -1}], "train.stop_at": -1}
    result = rltune.train(env=PUMP, steps=8192, overrides=overrides)
    [fit], rows = events(result.run_dir, "fit"), Run(result.run_dir).read_metrics()
    nearest = min(row["constraints"]["wear.sum"] for row in rows)
    assert fit["progress"]["best"]["constraints"][0]["value"] == nearest
    assert (result.feasible, result.solved, result.env_steps) == (False, False, 8192)
    assert "Nothing met the constraints" in text_of(result)
    assert [outcome.score for outcome in outcomes_of([Run(result.run_dir)])] == [None]


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_an_arm_cannot_win_by_breaking_the_constraints():
    overrides = WEAR | {"eval.episodes": 2, "eval.test_episodes": 2, "env.kwargs.wear": 0}
    arms = {
        "fair": {"env.kwargs.bonus": 9},
        "unfair": {"env.kwargs.bonus": 9, "env.kwargs.wear": 99},
    }
    result = rltune.ab(env=PUMP, arms=arms, seeds=8, overrides=overrides | {"train.steps": 1})
    assert [arm.effects["score"].verdict for arm in result.arms[1:]] == ["better", "inconclusive"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "error"), [("raises", "no forecast"), ("crashes", "status 3")])
def test_a_baseline_that_fails_loses_nothing(name, error, request):
    if name == "raises":
        request.getfixturevalue("in_process")
    result = rltune.train(env=PUMP, steps=1, overrides=SMALL | {"baseline": f"{HERE}:{name}"})
    assert (result.baseline.score, result.evaluation.episodes) == (None, 20)
    assert error in result.baseline.error
    assert error in text_of(result)
    assert result.random_score is not None


@pytest.mark.slow
def test_a_baseline_that_hangs_in_a_compiled_environment_loses_nothing():
    overrides = SMALL | {"baseline": f"{HERE}:hangs", "env.step_timeout": 10}  # to import JAX
    result = rltune.train(env=f"{HERE}:compiled_pump", steps=1, overrides=overrides)
    assert (result.evaluation.episodes, result.baseline.error) == (20, "a worker process hung")


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_evaluate_plays_the_tests_variant_beside_a_policy_file():
    result = rltune.train(env=PUMP, steps=1, overrides=HELD_OUT | SMALL)
    again = rltune.evaluate(result.policy, episodes=4, overrides={"baseline": str(result.policy)})
    assert (again.mean // 100, again.baseline.difference) == (10, pytest.approx(0))
    shown = invoke("evaluate", result.policy, "--episodes", 4, "--set", "env.kwargs.bonus=-100")
    assert shown.stdout.startswith("Score -")
    assert "Episode sum" in shown.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_a_task_that_needs_sampling():
    stuck = rltune.train(env=f"{HERE}:Corridor", steps=1, overrides=SMALL)
    assert (stuck.score, stuck.evaluation.episodes, stuck.evaluation.identical) == (-40, 1, 20)
    assert "Set eval.deterministic to false" in text_of(stuck)

    overrides = SMALL | {"eval.deterministic": False}
    result = rltune.train(env=f"{HERE}:Corridor", steps=1, overrides=overrides)
    assert result.score == pytest.approx(-6, abs=2)
    policy, seen = rltune.load_policy(result.policy), np.float32([1])
    policy.reset(0)
    assert {policy(seen) for _ in range(40)} == {0, 1}
    assert len({policy(seen, deterministic=True) for _ in range(40)}) == 1
    model = onnxruntime.InferenceSession(rltune.export(result.policy, out="a.onnx")["file"])
    noise = np.float32([[[9, 0]], [[0, 9]]])
    assert model.run(None, {"observation": np.ones((2, 1), "f"), "noise": noise})[0].tolist() == [
        0,
        1,
    ]
