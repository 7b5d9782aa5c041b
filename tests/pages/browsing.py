"""What the tests do in a browser."""

import base64
import csv
import io
import os
from pathlib import Path

HOSTILE = "=1+1</template></script><img src=x onerror=alert(1)><a href='x'>a</a>"


def visit(page, address):
    page.goto(address)
    page.wait_for_selector("body[data-drawn]")


def photograph(page, name):
    if folder := os.environ.get("RLTUNE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def tab_to(page, selector):
    """Reaches an element with the keyboard alone."""
    for _ in range(200):
        page.keyboard.press("Tab")
        if page.locator(selector).and_(page.locator(":focus")).count():
            return
    raise AssertionError(f"the Tab key never reaches {selector}")


def downloaded(page):
    content = base64.b64decode(page.get_attribute("a[download]", "href").partition(",")[2])
    return list(csv.DictReader(io.StringIO(content.decode())))


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
