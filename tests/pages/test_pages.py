"""Every kind of run, in a real browser. RLTUNE_SCREENSHOTS names a folder to keep pictures in."""

import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest

import rltune
from rltune.store.runs import create_run
from rltune.workflows.tune.search_loop import SearchLoop
from tests.pages.browsing import HOSTILE, downloaded, photograph, visit
from tests.support import command, configured, start, stopped_at, wait_until
from tests.workflows import test_evolve, test_supervision, test_tune

pytestmark = pytest.mark.optimised

CARTPOLE = {"env": "CartPole-v1", "quiet": True}
SPACE = {"algorithm.gamma": [0.9, 0.99], "algorithm.ent_coef": {"low": 0, "high": 0.1}}
SEARCH = test_tune.SMALL | {"search.space": test_tune.SMALL["search.space"] | SPACE}
BRIEF = {"train.steps": 8192, "eval.every": 1024, "eval.test_episodes": 16}
SAYS = {"reward_engineer": test_supervision.MORE_TORQUE["reward_engineer"] | {"reasoning": HOSTILE}}
METHODS = [{"method": "dehb", "name": HOSTILE}, "random"]
KINDS = {
    "train": (
        lambda: rltune.train(**CARTPOLE, seeds=3, overrides=BRIEF),
        "The mean of 3 seeds",
        ["Learning curve", "Diagnostics", "The winning config"],
    ),
    "tune": (
        lambda: rltune.tune(
            **CARTPOLE, budget=6e5, overrides=SEARCH | {"algorithm.learning_rate": 0}
        ),
        "settings beat the config as given",
        [
            "The search as it happened",
            "Trials",
            "The agents that competed",
            "Learning curves",
            "Search progress",
            "Settings",
            "Importance",
        ],
    ),
    "population": (
        lambda: test_evolve.evolved({"population.mutation.odds.architecture": 0}, steps=24_576),
        "Member",
        ["Learning curve", "Lineage", "The elite's schedule"],
    ),
    "supervised": (
        lambda: test_supervision.train(test_supervision.insisting(SAYS)),
        "It is one seed",
        ["Reward terms", "The supervisor's decisions"],
    ),
    "doodat": (
        lambda: rltune.train(**CARTPOLE, overrides=BRIEF | {"algorithm.doodat": True}),
        "The agent scores",
        ["Gamma and lambda"],
    ),
    "ab": (
        lambda: rltune.ab(
            **CARTPOLE, arms={"idle": {"algorithm.learning_rate": 0}}, overrides=BRIEF
        ),
        "idle is worse",
        ["Differences", "Learning curves", "The arms"],
    ),
    "sweep": (
        lambda: rltune.sweep(**CARTPOLE, configs=24, seeds=1, overrides=SEARCH),
        "is the best of 24",
        ["Learning curves", "Settings in CartPole-v1", "Importance"],
    ),
    "benchmark": (
        lambda: rltune.benchmark(
            {
                "env": {"id": "CartPole-v1"},
                "benchmark": {"methods": METHODS, "budget": 8e4, "seeds": 2},
            },
            overrides=SEARCH,
        ),
        "too few seeds",
        ["Standings", "Progress against cost"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [pytest.param(x, marks=pytest.mark.optimised(wanted=x != "doodat")) for x in KINDS]
)
def test_a_report_answers_first_and_draws_what_fits_the_run(page, tmp_path, kind):
    make, answer, sections = KINDS[kind]
    make()
    visit(page, (file := rltune.report()).as_uri())
    photograph(page, kind)
    assert answer in page.inner_text("h1")
    assert set(sections) <= set(page.locator("h2").all_inner_texts())
    assert page.locator(".chart .plot-container").count() == page.locator("figure").count() > 0
    assert not page.locator("main img, .chart a[href], .chart a[*|href]").count()
    assert (HOSTILE in page.inner_text("main")) == (kind in ("supervised", "benchmark"))
    assert file.stat().st_size < 10e6


@pytest.mark.slow
def test_the_site_lists_sorts_compares_and_follows_a_live_run(page, site, runs):
    scores = [
        rltune.train(**CARTPOLE, seeds=2, overrides=BRIEF | {"algorithm.learning_rate": rate}).score
        for rate in (0, 3e-3)
    ]
    create_run(runs, configured(HOSTILE), {"workflow": "train", "env": HOSTILE}, "unstarted")
    page.goto(site.geturl())
    for order in (sorted(scores), sorted(scores, reverse=True)):
        page.click("th button:text('Score')")
        cells = page.locator("tbody td:nth-child(7)").all_inner_texts()
        assert cells == [*(f"{score:.4g}" for score in order), "-"]
    assert downloaded(page)[0]["env"] == f"'{HOSTILE}"
    for box in page.locator("input[name=run]").all()[:2]:
        box.check()

    with start(
        "train", "--env", "CartPole-v1", "--steps", "1e9", "--set", "eval.every=2e4"
    ) as live:
        try:
            page.wait_for_selector("td:text('running')", timeout=120_000)
            assert page.locator("input:checked").count() == 2
            assert page.inner_text("tbody td:nth-child(7)") == f"{max(scores):.4g}"
            photograph(page, "list")
            address = page.get_attribute("tr:has(td:text('running')) a", "href")
            page.click("form > button")
            assert "learning_rate=0.003" in page.inner_text("h1")
            photograph(page, "compare")
            page.goto(f"http://127.0.0.1:{site.port}{address}")
            page.wait_for_selector(".plot-container", timeout=120_000)
            drawn = "document.querySelector('.chart').data[0].x.at(-1)"
            before = page.evaluate(drawn)
            wait_until(lambda: page.evaluate(drawn) > before, 60)
            photograph(page, "live")
        finally:
            live.terminate()
    page.wait_for_selector("h1:has-text('interrupted')")


def test_the_site_is_read_only_and_shows_nothing_but_runs(site, runs):
    def response(path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", site.port)
        connection.request(method, path, headers=headers)
        return connection.getresponse()

    def status(path, method="GET", **headers):
        return response(path, method, **{"Cookie": f"other=1; {cookie}", **headers}).status

    cookie = response(f"/?{site.query}").headers["Set-Cookie"].partition(";")[0]
    for refused in (response("/"), response("/?token=x"), response("/", Cookie=cookie[:-1])):
        assert (refused.status, refused.headers["Set-Cookie"]) == (403, None)
    assert response("/", Authorization=site.query.replace("token=", "Bearer ")).status == 200

    manifest = {"workflow": "train", "env": "x", "algorithm": "ppo"}
    create_run(runs, configured("x"), manifest, "a b")
    create_run(runs.parent, configured("x"), manifest, "outside")
    before = sorted(runs.rglob("*"))
    assert [status(x) for x in ("/", "/runs/a%20b", "/page.js")] == [200] * 3
    assert [status(x) for x in ("/runs/../outside", "/runs/a%20b/config.yaml")] == [404] * 2
    assert (status("/", Host="example.org"), status("/", "POST")) == (403, 501)
    assert "--port: cannot listen" in command("ui", "--port", site.port).stderr
    assert sorted(runs.rglob("*")) == before


def test_an_interrupted_search_has_a_report_that_needs_no_jax(runs):
    with stopped_at(12, SearchLoop, "_tell"):
        test_tune.tuned()
    script = "import rltune, sys; print(rltune.report(out='r.html').name, 'jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "r.html False\n"
    html = Path("r.html").read_text()
    assert "No result yet: the run is interrupted" in html
    assert "<h2>Search progress</h2>" in html
