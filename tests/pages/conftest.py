import shutil
from urllib.parse import urlsplit

import pytest

from tests.support import start


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser):
    """Fails on any error in its console, any dialog, and any request that leaves the machine."""
    page, troubles = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.set_default_timeout(20_000)
    local = "file:", "data:", "http://127.0.0.1:"
    page.on("console", lambda x: x.type == "error" and troubles.append(x.text))
    page.on("request", lambda x: x.url.startswith(local) or troubles.append(x.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda x: troubles.append(str(x)))
    yield page
    page.close()
    assert not troubles


@pytest.fixture
def site():
    with start("ui", "--port", 0) as server:
        yield urlsplit(server.stderr.readline().split()[-1])
        server.terminate()
