"""How a `tune` is shown: as text, as a report, as a landscape and to an MCP client."""

import json
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import rltune
from rltune.analysis.diagnostics import after_tuning
from rltune.analysis.findings import Finding
from rltune.config.experiment import parse_config
from rltune.config.yaml import read_yaml
from rltune.errors import InputError
from rltune.inspection import course, landscapes
from rltune.mcp import describing
from rltune.mcp.records import Record
from rltune.reporting.html.kinds import run_page
from rltune.reporting.text import agents
from rltune.reporting.text.blocks import Table
from rltune.store.events import Ask, Tell
from rltune.store.runs import Run, create_run
from rltune.store.stored import Stored
from tests.clock import simulate_time
from tests.support import configured, invoke

pytestmark = pytest.mark.optimised

RATE = "algorithm.learning_rate"
QUICK = {"train.steps": 9216, "eval.test_episodes": 16}
SEARCH = QUICK | {"search.space": {RATE: {"low": 1e-4, "high": 1e-2, "log": True}}}
ORDER = ["Score", "Agent", "Verdict", "Settings", "Next", "Work"]
RELEASED = Path(__file__).parents[1] / "stored" / "0.1.0"


def tuned(budget, overrides):
    return rltune.tune(env="CartPole-v1", budget=budget, overrides=overrides, quiet=True)


def text_of(data):
    return "\n".join(" ".join(row) for rows in agents.answers(data).values() for row in rows)


def assert_the_landscape_has_the_scores_that_the_search_went_by(run_dir):
    stored = Stored(Run(run_dir))
    [landscape] = landscapes.of_search(stored).landscapes
    told = [
        x for x in stored.journal.events(Tell) if x.fitness and x.until <= landscape.budget.max()
    ]
    first, scores = {x.trial: x.repeats or x.trial for x in stored.journal.events(Ask)}, {}
    for each in told:
        scores.setdefault((first[each.trial], each.until), []).append(each.fitness[0])
    for (trial, until), expected in scores.items():
        own = (landscape.run_id == trial) & (landscape.budget == until)
        assert fmean(landscape.performance[own]) == pytest.approx(fmean(expected))
    assert 1 < len(scores) == len(set(zip(landscape.run_id, landscape.budget, strict=True)))
    return landscape


def test_the_agent_and_the_settings_are_two_claims(monkeypatch):
    monkeypatch.setattr(landscapes, "FEWEST_CONFIGS", 3)
    result = tuned(900_000, SEARCH | {RATE: 0, "search.fidelity": {"min": 1024, "max": 9216}})
    data, test = result.to_dict(), result.test
    text = text_of(data)
    assert f"trial {result.winner} (the search): {result.score:.4g}" in text
    assert f"the config as given: {result.anchor.score:.4g}" in text
    assert "one run each" in text
    assert f"Verdict better: tuned {test.tuned:.4g}, as given {test.default:.4g}" in text
    assert "steps each" in text
    assert f"collapse on up to {100 * test.missed_collapse:.0f}%" in text
    assert "Tested" not in text or test.trial != result.winner

    for share in (0.4, 0.6):
        paused = data | {"anchor": data["anchor"] | {"share": share}}
        assert ("paused after 40%" in text_of(paused)) == (share < 0.5)
        failed = [data["scouts"][0] | {"error": "It diverged."}]
        assert "paused" not in text_of(paused | {"scouts": failed})

    later = {"trial": 99, "settings": {RATE: 0.5}, "look": 2, "confidence": 59 / 60}
    text = text_of(data | {"test": data["test"] | later | {"seeds_needed": 17}})
    assert "(98.33%, as this is the run's test number 2)" in text
    assert "trial 99, which are not the agent's" in text
    assert f"Tested {RATE} = 0.5" in text
    assert "takes 17 seeds a side" in text
    assert_the_landscape_has_the_scores_that_the_search_went_by(result.run_dir)


def test_a_search_by_the_clock_has_a_landscape(monkeypatch):
    simulate_time(monkeypatch, 1e-4)
    monkeypatch.setattr(landscapes, "FEWEST_CONFIGS", 3)
    result = tuned("20s", SEARCH | {"search.max_trials": 8})
    stored = Stored(Run(result.run_dir))
    assert course.layout(stored.journal)["seconds_per_step"]
    assert " seconds. " in landscapes.of_search(stored).notes[0]
    assert_the_landscape_has_the_scores_that_the_search_went_by(result.run_dir)


def test_a_run_without_a_search_says_so_and_its_next_step_follows_the_folder(tmp_path):
    result = tuned(12_000, QUICK)
    moved = Path(shutil.move(result.run_dir, tmp_path / "moved here"))
    printed = invoke("resume", moved).stdout
    assert "no search ran and no settings were tested, since the budget went to training" in printed
    assert "Agent     the config as given: " in printed
    labels = [line.split()[0] for line in printed.splitlines() if line[:1].isalpha()]
    assert [x for x in labels if x in ORDER] == ORDER
    [command] = [line for line in printed.splitlines() if line.lstrip().startswith("rltune ")]
    assert shlex.split(command)[2] == str(moved)
    for file in (moved / "result.json", rltune.report(moved)):
        assert not any(str(x) in file.read_text() for x in (tmp_path, result.run_dir))
    shown = describing.tuning(Record(Run(moved)))
    assert shlex.split(shown["next_step"]["command"])[2] == "moved here"
    assert shown["anchor"]["score"] == result.anchor.score
    assert Stored(Run(moved)).incumbents()
    with pytest.raises(InputError, match="made no search"):
        rltune.explain(moved)


@pytest.mark.parametrize("name", ["tune", "race", "extension"])
def test_a_result_of_the_first_release_is_shown_without_what_it_lacks(name, runs):
    folder = shutil.copytree(RELEASED / name, runs / name)
    printed = invoke("resume", folder).stdout
    assert "Verdict" in printed
    assert not any(word in printed for word in ("Agent", "Next", "no search ran"))
    assert "<h2>Search progress</h2>" in rltune.report(folder).read_text()
    assert describing.tuning(Record(Run(folder)))["agent"] is None


@pytest.fixture
def live(runs):
    """A stopped run in which DQN leads, a fork of it goes on, and a search varies it."""
    config = configured("CartPole-v1").updated({"search.budget": "60s"})
    manifest = {"workflow": "tune", "env": "CartPole-v1", "algorithm": "ppo"}
    run = create_run(runs, config, manifest, "live")
    dqn = {"algorithm.name": "dqn"}
    space = {"algorithm.gamma": {"choices": [0.9]}, "algorithm.n_steps": {"choices": [1, 3]}}
    plan = {"rungs": [100], "base": 2, "space": space, "scouts": {2: 0}, "seconds_per_step": 0.01}

    def scout(trial, settings, reason, parent=None):
        own = {"trial": trial, "learner": f"trial-{trial}-seed-0", "settings": settings}
        return {"event": "scout", **own, "reason": reason, "judged_from": 1, "parent": parent}

    def row(trial, steps, score):
        own = {"steps": steps, "seconds": steps / 100, "score": score, "score_std": 1}
        return {"learner": f"trial-{trial}-seed-0", **own}

    def write(file, entries):
        file.write_text("".join(f"{json.dumps({'version': 1} | x)}\n" for x in entries))

    fork = scout(3, dqn | {RATE: 0.5}, "a variation", "trial-2-seed-0")
    ask = {"event": "ask", "request": 0, "trial": 2, "until": 100, "settings": dqn}
    scouts = [scout(1, {}, "the config as given"), scout(2, dqn, "another algorithm"), fork]
    write(run.path / "journal.jsonl", [*scouts, {"event": "plan", "layout": plan}, ask])
    scores = [(1, 500, 9), (2, 100, 10), (2, 200, 20), (2, 400, 25), (3, 300, 30)]
    write(run.metrics, [row(*each) for each in scores])
    return run


def test_a_fork_goes_on_from_its_parent_in_a_live_report_and_for_a_client(live):
    [section] = [x for x in run_page(live).sections if x.title == "The agents that competed"]
    chart, _, table = section.items
    assert [trace["x"] for trace in chart.traces] == [[5], [1, 2, 4], [2, 3]]
    assert isinstance(table, Table)
    assert tuple(table.rows[3][1:3]) == ("a variation, forked from trial 2", f"{RATE} = 0.5")
    assert table.rows[3][-1] == "best so far"
    assert [row["score"] for row in Record(live).rows] == [10, 20, 30]


def test_a_search_around_another_algorithm_has_that_ones_space_and_defaults(live):
    defaults = configured("CartPole-v1").updated({"algorithm": {"name": "dqn"}}).algorithm
    assert defaults.n_steps != read_yaml(live.config)["algorithm"]["n_steps"]
    found = landscapes.trial_settings(Stored(live), [2])[2]
    assert found == {"algorithm.gamma": 0.99, "algorithm.n_steps": defaults.n_steps}
    config = parse_config(landscapes.searched_config(Stored(live)))
    assert (config.algorithm.name, list(config.search.space)) == ("dqn", list(found))


def test_findings_give_no_advice_that_was_tried_or_that_the_next_step_gives():
    names = "no_better_than_random", "reward_stalled", "entropy_collapse", "kl_high"
    found = [Finding(name, "WARNING", "seen", "try") for name in names]

    def advised(tried, learned):
        return {x.name: bool(x.advice) for x in after_tuning(found, tried, learned=learned)}

    assert advised((), True) == {"entropy_collapse": False, "kl_high": False}
    assert advised({"algorithm.ent_coef"}, False) == {
        "no_better_than_random": True,
        "entropy_collapse": False,
        "kl_high": True,
    }
