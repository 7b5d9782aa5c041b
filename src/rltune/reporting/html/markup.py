"""A page's HTML. All text is censored and escaped here, and nowhere else."""

import base64
import gzip
import json
import math
from collections.abc import Callable, Iterable
from functools import cache
from hashlib import sha256
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rltune.reporting.html.charts import Chart
from rltune.reporting.html.page import (
    Choice,
    Code,
    Download,
    Film,
    Item,
    Link,
    Page,
    Quantity,
    Section,
)
from rltune.reporting.text.blocks import Sketch, Table
from rltune.tables.spreadsheet import to_csv

_ASSETS = Path(__file__).with_name("assets")
_PLOTLY, _OURS = "plotly.min.js", ("charts.js", "tables.js", "live.js")
_NAVIGATION = '<nav><a href="/">All runs</a><span id="offline" hidden>Not updating</span></nav>'
_FILTER = (
    '<input type="search" aria-label="Filter the rows" autocomplete="off" '
    'placeholder="Filter, such as: failed score&gt;100">'
)
_FILTERED_FROM = 3  # rows


@cache
def scripts() -> dict[str, bytes]:
    """The scripts by name. Plotly's is found without importing its package, which is slow."""
    plotly = find_spec("plotly")
    assert plotly
    assert plotly.origin
    return {
        _PLOTLY: (Path(plotly.origin).parent / "package_data" / _PLOTLY).read_bytes(),
        "page.js": b"\n".join((_ASSETS / name).read_bytes() for name in _OURS),
    }


def document(page: Page, *, live: bool = False) -> str:
    """The page's HTML. It is self-contained, or if `live` fetches its scripts and its changes."""
    if live:
        code = "".join(f'<script src="/{name}"></script>' for name in scripts())
        allowed = "'self'; connect-src 'self'"
    else:
        packed = _base64(gzip.compress(scripts()[_PLOTLY], compresslevel=1, mtime=0))
        code = f'<script id="plotly" type="application/gzip">{packed}</script>'
        code += f"<script>{scripts()['page.js'].decode()}</script>"
        allowed = " ".join(f"'sha256-{_base64(sha256(x).digest())}'" for x in scripts().values())
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; media-src data:; "
        f"script-src {allowed}"
    )
    body, markup = f"<body data-live>{_NAVIGATION}" if live else "<body>", _Markup(page.censor)
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="generator" content="rltune"><link rel="icon" href="data:,">'
        f"<title>{markup.text(page.title)}</title>"
        f"<style>{(_ASSETS / 'page.css').read_text('utf-8')}</style></head>"
        f"{body}<main>{markup.main(page)}</main>{code}</body></html>"
    )


def fragment(items: Iterable[Item]) -> str:
    """Their HTML without controls, for a page of someone else's."""
    return "".join(map(_Markup(str, controls=False).item, items))


class _Markup:
    def __init__(self, censor: Callable[[str], str], *, controls: bool = True) -> None:
        self._censor, self._controls = censor, controls

    def text(self, text: str) -> str:
        return escape(self._censor(text))

    def main(self, page: Page) -> str:
        sections = [section for section in page.sections if section.items]
        answers = "".join(self._section(x) for x in sections if x.brief)
        content = f'<div class="answers">{answers}</div>'
        content += "".join(self._section(x) for x in sections if not x.brief)
        if page.compares:
            button = "<button>Compare the ticked runs</button>"
            content = f'<form action="/compare" autocomplete="off">{button}{content}</form>'
        title, answer = self.text(page.title), self.text(page.answer)
        return f'<p class="title">{title}</p><h1>{answer}</h1>{content}'

    def item(self, item: Item) -> str:
        match item:
            case Table():
                return self._table(item)
            case Chart():
                figure = json.dumps(self._plain(item.figure()), separators=(",", ":"))
                title, kind = self.text(item.title), "small" if item.small else ""
                return (
                    f'<figure class="{kind}" data-key="{title}" tabindex="0"><figcaption>{title}'
                    f'</figcaption><div class="chart"></div>'
                    f"<template>{escape(figure, quote=False)}</template></figure>"
                )
            case Code(text):
                return f'<pre tabindex="0">{self.text(text)}</pre>'
            case Download(name, columns):
                content = _base64(to_csv(self._plain(dict(columns), rounded=False)))
                link = f'<a download="{escape(name)}" href="data:text/csv;base64,{content}">'
                return f"<p>{link}Download {escape(name)}</a></p>"
            case Film("gif", content, description):
                source = f"data:image/gif;base64,{_base64(content)}"
                return f'<img class="film" alt="{escape(description)}" src="{source}">'
            case Film(_, content, description):
                source = f"data:video/mp4;base64,{_base64(content)}"
                label = f'aria-label="{escape(description)}"'
                return f'<video class="film" controls loop muted {label} src="{source}"></video>'
        return f"<p>{self._inline(item)}</p>"

    def _section(self, section: Section) -> str:
        title = self.text(section.title)
        heading = f"<h2>{title}</h2>" if title else ""
        items = "".join(map(self.item, section.items))
        return f'<section data-key="{title}">{heading}{items}</section>'

    def _table(self, table: Table) -> str:
        rows = table.rows[1:] if table.headed else table.rows
        body = f"<tbody>{''.join(map(self._row, rows))}</tbody>"
        if not table.headed:
            return f'<div class="table"><table class="facts">{body}</table></div>'
        headings = list(map(self._inline, table.rows[0]))
        if self._controls:
            headings = [x and f'<button type="button">{x}</button>' for x in headings]
        head = f"<thead><tr>{''.join(f'<th>{x}</th>' for x in headings)}</tr></thead>"
        search = _FILTER if self._controls and len(rows) >= _FILTERED_FROM else ""
        return (
            f'<div class="listing">{search}<div class="table" tabindex="0">'
            f'<table class="sortable">{head}{body}</table></div></div>'
        )

    def _row(self, cells: Iterable[Any]) -> str:
        def opening(cell: Any) -> str:
            known = isinstance(cell, Quantity) and cell.value is not None
            return f'<td data-value="{float(cell.value)}">' if known else "<td>"

        return f"<tr>{''.join(f'{opening(cell)}{self._inline(cell)}</td>' for cell in cells)}</tr>"

    def _inline(self, value: Any) -> str:
        match value:
            case Sketch():
                return ""
            case Link(text, address):
                return f'<a href="{escape(address)}">{self.text(text)}</a>'
            case Choice(run_id):
                name = escape(run_id)
                return f'<input type="checkbox" name="run" value="{name}" aria-label="{name}">'
            case Code(text):
                return f"<code>{self.text(text)}</code>"
        return self.text(value.text if isinstance(value, Quantity) else str(value))

    def _plain(self, value: Any, *, rounded: bool = True) -> Any:
        """Censored, with None for NaN, and to five digits, which is more than a picture shows."""
        if isinstance(value, float):
            return (float(f"{value:.5g}") if rounded else value) if math.isfinite(value) else None
        if isinstance(value, dict):
            return {key: self._plain(item, rounded=rounded) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(item, rounded=rounded) for item in value]
        return self._censor(value) if isinstance(value, str) else value


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
