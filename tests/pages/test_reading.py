"""Following, reading and comparing runs in a browser: wide and narrow, with the keyboard alone."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import rltune
from rltune.errors import RunError
from rltune.store.files import LineWriter, read_json, write_json
from rltune.store.runs import Run, create_run
from rltune.store.status import publish_for
from tests.pages.browsing import HOSTILE, downloaded, fits_the_screen, photograph, tab_to, visit
from tests.support import configured
from tests.workflows import test_tune

pytestmark = [pytest.mark.slow, pytest.mark.optimised]

RELEASED = Path(__file__).parents[1] / "stored" / "0.1.0"
RATE = "algorithm.learning_rate"
FAULTY = f"""import gymnasium


class Faulty(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        return self.observation_space.low, {{}}

    def step(self, action):
        Faulty.steps += 1
        if self.steps > 400:
            raise ValueError({HOSTILE!r})
        return self.observation_space.low, 1.0, True, False, {{}}
"""


@pytest.fixture(params=[1200, 390], ids=["desktop", "phone"])
def screen(request, page):
    page.set_viewport_size({"width": request.param, "height": 800})
    return page


def copied(name, runs, new=None, **result):
    run = Run(shutil.copytree(RELEASED / name, runs / (new or name)))
    if result:
        write_json(run.result, read_json(run.result) | result)
    return run


def address(site, path):
    return f"http://{site.netloc}{path}{'&' if '?' in path else '?'}{site.query}"


def test_new_data_arrives_in_place_and_keeps_scroll_zoom_and_focus(screen, site, runs):
    config = configured("CartPole-v1").updated({"search.budget": "60s"})
    run = create_run(runs, config, {"workflow": "tune", "env": "CartPole-v1", "algorithm": "ppo"})
    journal, metrics = LineWriter(run.journal), LineWriter(run.metrics)

    def advance(trial):
        own = {"trial": trial, "learner": f"trial-{trial}-seed-0", "settings": {RATE: trial / 1e4}}
        journal.append({"event": "scout", **own, "reason": "a test", "judged_from": 1})
        for second in (10 * trial, 10 * trial + 5):
            scores = {"score": second + 0.5, "score_std": 1, "elapsed": second}
            metrics.append({"learner": own["learner"], "steps": second, "seconds": second} | scores)
        publish_for(run, os.getpid(), "running", progress=f"Trial {trial}, 9s left")

    for trial in (1, 2, 3):
        advance(trial)
    visit(screen, address(site, f"/runs/{run.id}"))
    tab_to(screen, "figure")
    chart = "document.querySelector('.chart')"
    whole = screen.evaluate(f"{chart}.layout.xaxis.range")
    screen.keyboard.press("+")
    tab_to(screen, "section[data-key='The agents that competed'] input")
    screen.keyboard.type("te")
    screen.wait_for_timeout(300)  # for the scrolling to end
    state = f"[document.activeElement.getBoundingClientRect().top, {chart}.layout.xaxis.range]"
    top, zoomed = screen.evaluate(state)
    assert screen.evaluate("scrollY") > 0
    assert zoomed[1] - zoomed[0] == pytest.approx((whole[1] - whole[0]) / 2)

    advance(4)
    screen.locator(".chart").first.get_by_text("4: a test").wait_for(timeout=10_000)
    assert screen.evaluate(state) == [pytest.approx(top, abs=2), zoomed]
    screen.keyboard.type("st trial>2")
    shown = "section[data-key='The agents that competed'] tbody tr:visible td:first-child"
    assert screen.locator(shown).all_inner_texts() == ["3", "4"]
    assert fits_the_screen(screen)

    write_json(run.path / "status.json", read_json(run.path / "status.json") | {"started": 0})
    screen.wait_for_selector("h1:has-text('interrupted')", timeout=10_000)
    assert screen.inner_text("h1").endswith("Trial 4")
    assert "it was killed" in screen.inner_text(".answers")
    assert screen.inner_text(".answers pre") == f"rltune resume {run.path}"
    journal.close()
    metrics.close()


def test_a_zoom_with_the_mouse_outlasts_new_data(page, site, runs):
    run = copied("stopped-train", runs)
    metrics, last = LineWriter(run.metrics), run.read_metrics()[-1]
    metrics.append(last | {"steps": 2048, "score": 50})
    visit(page, address(site, f"/runs/{run.id}"))
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 200, steps=4)
    page.mouse.up()
    ranges = "['xaxis', 'yaxis'].map((x) => document.querySelector('.chart').layout[x].range)"
    zoomed = page.evaluate(ranges)
    metrics.append(last | {"steps": 9000, "score": 400})
    metrics.close()
    publish_for(run, os.getpid(), "running")
    page.wait_for_selector("h1:has-text('running')", timeout=10_000)
    page.wait_for_timeout(300)
    assert page.evaluate("document.querySelector('.chart').data[0].x.at(-1)") == 9000
    assert page.evaluate(ranges) == zoomed


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A search in which one trial fails, with a film of its agent."""
    space = {RATE: [3e-4, 1e-3, 3e-3, 1e30], "algorithm.gamma": [0.9, 0.99]}
    settings = test_tune.SMALL | {RATE: 0, "search.space": space, "search.max_trials": 9}
    folder = tmp_path_factory.mktemp("a private folder")
    result = rltune.tune(env="CartPole-v1", budget=3e5, overrides=settings, runs_dir=folder)
    rltune.play(result, best=True, episodes=2, overrides={"env.max_episode_steps": 20})
    return result


def test_a_finished_search_has_one_winner_its_margin_and_the_next_step(screen, searched):
    visit(screen, (file := rltune.report(searched)).as_uri())
    photograph(screen, f"search-{screen.viewport_size['width']}")
    questions = ["How good", "How sure", "What changed", "What next"]
    assert screen.locator("h2").all_inner_texts()[:4] == questions
    answers = screen.inner_text(".answers")
    assert f"{searched.score - searched.anchor.score:+.0f} on the score of" in answers
    assert "random actions" in answers
    assert screen.inner_text(".answers code").startswith("rltune ")

    table = screen.locator("section[data-key=Trials]")
    assert table.locator("tr:has(td:text-is('returned')) td").first.inner_text() == str(
        searched.winner
    )
    assert not screen.get_by_text("The best", exact=True).count()
    assert "Pareto" not in screen.inner_text("main")
    failed = [row["trial"] for row in downloaded(screen) if row["state"] == "failed"]
    assert len(downloaded(screen)) == searched.trials
    assert len(failed) == searched.failed_trials > 0
    tab_to(screen, "section[data-key=Trials] input")
    screen.keyboard.type("failed")
    assert sorted(table.locator("tbody tr:visible td:first-child").all_inner_texts()) == failed

    stages = screen.locator("figure").first.locator(".annotation").all_text_contents()
    assert {"scout", "search"} <= set(stages)
    assert screen.locator("section[data-key=Settings] figure.small .point").count() > 1
    assert screen.evaluate("document.querySelector('video').videoWidth") == 1200
    assert "a private folder" not in file.read_text()
    assert fits_the_screen(screen)


def test_the_default_is_not_compared_with_itself(screen, runs):
    test = read_json(RELEASED / "tune" / "result.json")["test"]
    same = test | {"tuned": 9, "default": 9, "interval": [0, 0], "verdict": "no clear difference"}
    visit(
        screen, rltune.report(copied("tune", runs, winner=1, settings={}, test=same).path).as_uri()
    )
    assert "The default stays" in screen.inner_text("h1")
    assert "no settings were tested" in screen.inner_text(".answers")
    assert "0 to " not in screen.inner_text(".answers")


def test_an_unconfirmed_winner_has_its_margin(screen, runs):
    course = [{"spent": 1, "trial": 1, "value": 20.0}, {"spent": 2, "trial": 2, "value": 1080.4}]
    run = copied(
        "tune",
        runs,
        winner=2,
        settings={RATE: 0.1},
        progress=course,
        test={"interval": None, "verdict": "unconfirmed"},
    )
    visit(screen, rltune.report(run.path).as_uri())
    for place in ("h1", ".answers"):
        assert "1080 against 20 for the config as given" in screen.inner_text(place)


def test_runs_are_sorted_ticked_and_compared_apart_and_back_keeps_the_ticks(screen, site, runs):
    for name, score in (("a", 1), ("b", 3), ("c", 2)):
        copied("train", runs, name, score=score)
    other = copied("joint", runs, "d", score=4)
    copied("train", runs, "e").result.write_text("{")
    write_json(other.manifest, other.read_manifest() | {"env": HOSTILE})
    visit(screen, site.geturl())
    assert "unreadable" in screen.inner_text("tr:has([value=e])")
    assert f"'{HOSTILE}" in [row["env"] for row in downloaded(screen)]
    tab_to(screen, "th button:text('Score')")
    screen.keyboard.press("Enter")
    screen.keyboard.press("Space")
    assert screen.locator("tbody a").all_inner_texts() == list("dbcae")
    for name in "dbe":
        tab_to(screen, f"[value={name}]")
        screen.keyboard.press("Space")
    tab_to(screen, "form > button")
    screen.keyboard.press("Enter")
    screen.wait_for_selector("h1:has-text('2 tasks, whose scores do not compare')")
    for name in "db":
        [table] = screen.locator(f"table:has(th button:text-is('{name}'))").all()
        assert len({"d", "b"} & set(table.locator("th").all_inner_texts())) == 1
    assert "damaged" in screen.inner_text("main")
    assert fits_the_screen(screen)

    screen.go_back()
    screen.wait_for_selector("body[data-drawn]")
    assert screen.locator("tbody a").all_inner_texts() == list("dbcae")
    assert [box.get_attribute("value") for box in screen.locator(":checked").all()] == list("dbe")
    shutil.rmtree(runs / "c")
    screen.wait_for_selector("[value=c]", state="detached", timeout=10_000)
    assert screen.locator(":checked").count() == 3
    assert fits_the_screen(screen)


def test_a_tie_is_called_a_tie(screen, runs):
    seeds = [{"score": 500, "env_steps": 1, "error": None}] * 2
    both = [copied("train", runs, name, seeds=seeds) for name in "ab"]
    both[1].config.write_text(both[1].config.read_text().replace("n_steps: 32", "n_steps: 64"))
    visit(screen, rltune.report([run.path for run in both]).as_uri())
    assert " tie, with an IQM of 500" in screen.inner_text("h1")


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a private project")
    (folder / "faulty.py").write_text(FAULTY)
    options = {"runs_dir": folder / "runs", "overrides": {"env.retry_for": 0}, "workers": 1}
    with pytest.raises(RunError):
        rltune.train(env=f"{folder}/faulty.py:Faulty", steps=5000, **options)
    return next((folder / "runs").glob("2*"))


def test_a_failure_has_its_cause_the_users_line_and_the_command_to_resume(screen, failed):
    visit(screen, (file := rltune.report(failed)).as_uri())
    photograph(screen, f"failed-{screen.viewport_size['width']}")
    answers = screen.inner_text(".answers")
    assert HOSTILE in answers
    assert "./faulty.py, line 15" in answers
    tab_to(screen, "section[data-key='To go on'] pre")
    assert screen.inner_text(":focus") == f"rltune resume {failed.name}"
    assert " left" not in screen.inner_text("h1")
    assert "a private project" not in file.read_text()
    assert fits_the_screen(screen)


def test_an_arm_waits_and_a_deleted_one_costs_only_its_row(screen, site, runs):
    run = copied("ab", runs)
    first, second = run.within()
    manifest, third = run.read_manifest(), Run(shutil.copytree(first.path, run.path / "third"))
    shutil.copytree(first.path, run.path / "fourth")
    manifest["within"] += [manifest["within"][0] | {"folder": x} for x in ("third", "fourth")]
    run.write_manifest(manifest)
    run.result.unlink()
    for file in (first.result, first.path / "status.json"):
        file.unlink()
    shutil.rmtree(second.path)
    third.metrics.write_text("{\n")
    publish_for(run, os.getpid(), "running")
    visit(screen, address(site, "/runs/ab"))
    states = screen.locator("section[data-key='Its runs'] tbody td:nth-child(2)").all_inner_texts()
    assert states == ["waiting", "unreadable", "done", "done"]
    assert screen.locator(".chart .plot-container").count()
    tab_to(screen, "section[data-key='Its runs'] a")
    screen.keyboard.press("Enter")
    screen.wait_for_selector("h1:has-text('waiting')")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_numbers_are_plain_and_colours_follow_the_system(screen, runs, scheme):
    run = copied("population", runs)
    rows = [row | {"score": 1.4e-4 * row["cycle"]} for row in run.read_metrics()]
    run.metrics.write_text("".join(f"{json.dumps({'version': 1} | row)}\n" for row in rows))
    screen.emulate_media(color_scheme=scheme)
    visit(screen, rltune.report(run.path).as_uri())
    photograph(screen, f"{scheme}-{screen.viewport_size['width']}")
    ticks = screen.locator(".xtick, .ytick").all_text_contents()
    assert any(tick.startswith("0.000") for tick in ticks)
    assert not re.search(r"[µμ]|e\+", " ".join(ticks))
    cycles = screen.locator("section[data-key=Lineage] .xtick").all_text_contents()
    assert cycles
    assert all(map(str.isdigit, cycles))

    def brightness(selector, style):
        colour = screen.locator(selector).first.evaluate(f"(x) => getComputedStyle(x).{style}")
        return int(re.findall(r"\d+", colour)[1])

    behind = brightness("body", "backgroundColor")
    assert (behind < 128) == (scheme == "dark")
    assert abs(brightness(".xtick text", "fill") - behind) > 150
    assert fits_the_screen(screen)
