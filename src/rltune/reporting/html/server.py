"""Serves the pages on loopback, to those who have its token. It writes nothing."""

import hmac
import os
import re
import secrets
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from rltune.errors import InputError, one_line
from rltune.inspection import history
from rltune.own_code import stamp
from rltune.reporting.html import kinds
from rltune.reporting.html.markup import document, scripts
from rltune.reporting.html.page import Page
from rltune.store.runs import UNREADABLE, Run, list_runs, why_unreadable
from rltune.store.status import read_status

TOKEN = "RLTUNE_UI_TOKEN"
_HOSTS = ("127.0.0.1", "localhost", "::1")
_MOST_COMPARED = 50


class Pages:
    """The pages of a runs folder. Each is built again only when its runs have changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._html = lru_cache(16)(lambda *key: document(self._page(*key), live=True))
        self._summary = lru_cache(20_000)(lambda run, _stamp: history.summarize(run))

    def respond(self, target: str) -> tuple[str, Callable[[], str]]:
        """A tag for the page's present state, and what builds it."""
        url = urlsplit(target)
        if url.path == "/":
            kind, runs = "list", list_runs(self._folder)[::-1]
        elif url.path == "/compare":
            kind, runs = "compare", [*map(self._ticked, parse_qs(url.query).get("run", ()))]
            if not 1 <= len(runs) <= _MOST_COMPARED:
                raise InputError(f"Tick 1 to {_MOST_COMPARED} runs to compare.")
        else:
            kind, runs = "run", [self._find(unquote(url.path).removeprefix("/runs/"))]
        # A page of one run also shows those within it, which may be deleted on their own.
        shown = [*runs, *runs[0].within()] if kind == "run" else runs
        stamps = tuple(map(_stamp, shown))
        tag = sha256(repr((runs, stamps)).encode()).hexdigest()
        return f'"{tag}"', partial(self._html, kind, tuple(runs), stamps)

    def _find(self, name: str) -> Run:
        """Looks only among the runs that are there, so that no path leads anywhere else."""
        first, _, rest = name.partition("/")
        run = Run(self._folder / first)
        if run.path in self._folder.iterdir() and run.manifest.exists():
            for found in run.within() if rest else [run]:
                if self._name_of(found) == name and ".." not in name.split("/"):
                    return found
        raise InputError(f"There is no run {name}.")

    def _ticked(self, name: str) -> Run:
        """One that has been deleted since it was ticked still gets its column."""
        try:
            return self._find(name)
        except InputError:
            if not re.fullmatch(r"\w[\w .-]*", name):
                raise
            return Run(self._folder / name)

    def _page(self, kind: str, runs: Sequence[Run], stamps: Sequence[object]) -> Page:
        if kind == "list":
            return kinds.list_page(self._folder, list(map(self._summary, runs, stamps)))
        if kind == "compare":
            return kinds.comparison_page(runs, live=True)
        return kinds.run_page(runs[0], address=f"/runs/{quote(self._name_of(runs[0]))}")

    def _name_of(self, run: Run) -> str:
        return run.path.relative_to(self._folder).as_posix()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, pages: Pages, token: str, *args: Any) -> None:
        self._pages, self._token, self._cookie = pages, token, ""
        super().__init__(*args)

    def do_GET(self) -> None:
        # Any other name means that a web page has pointed its own at this machine.
        if urlsplit(f"//{self.headers.get('Host', '')}").hostname not in _HOSTS:
            return self._send(HTTPStatus.FORBIDDEN, "Use 127.0.0.1.", "text/plain")
        if not self._admits():
            refusal = "Open the address that `rltune ui` printed, with its token."
            return self._send(HTTPStatus.FORBIDDEN, refusal, "text/plain")
        if (name := self.path.removeprefix("/")) in scripts():
            return self._send(HTTPStatus.OK, scripts()[name].decode(), "text/javascript")
        try:
            tag, build = self._pages.respond(self.path)
            if self.headers.get("If-None-Match") == tag:
                return self._send(HTTPStatus.NOT_MODIFIED, "", tag=tag)
            return self._send(HTTPStatus.OK, build(), tag=tag)
        except UNREADABLE as error:
            page = Page("Cannot show this", why_unreadable(error), [])
            return self._send(HTTPStatus.NOT_FOUND, document(page, live=True))
        except Exception as error:
            page = Page("Cannot show this", one_line(error), [])
            return self._send(HTTPStatus.INTERNAL_SERVER_ERROR, document(page, live=True))

    def log_message(self, *_: Any) -> None:
        pass

    def _admits(self) -> bool:
        """Whether the request has the token: in its address, in a cookie, or as a bearer token."""
        port = self.connection.getsockname()[1]  # a host's ports share their cookies
        cookie = f"rltune-{port}={quote(self._token, safe='')}"
        given = [(x, self._token) for x in parse_qs(urlsplit(self.path).query).get("token", ())]
        given += [(x.strip(), cookie) for x in self.headers.get("Cookie", "").split(";")]
        given += [(self.headers.get("Authorization", ""), f"Bearer {self._token}")]
        if admitted := any(hmac.compare_digest(x.encode(), right.encode()) for x, right in given):
            self._cookie = f"{cookie}; Path=/; HttpOnly; SameSite=Strict"
        return admitted

    def _send(self, status: HTTPStatus, text: str, kind: str = "text/html", tag: str = "") -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=3600" if "script" in kind else "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        if self._cookie:
            self.send_header("Set-Cookie", self._cookie)
        if tag:
            self.send_header("ETag", tag)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)


def serve(folder: Path, port: int) -> None:
    token = os.environ.get(TOKEN) or secrets.token_hex(24)
    try:
        server = ThreadingHTTPServer((_HOSTS[0], port), partial(_Handler, Pages(folder), token))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"--port: cannot listen on {port} ({error}). Choose another, or 0 for any."
        ) from None
    with server, suppress(KeyboardInterrupt):
        address = f"http://{_HOSTS[0]}:{server.server_port}/?token={quote(token, safe='')}"
        print(f"Serving on {address}", file=sys.stderr, flush=True)  # a token is not for a log
        server.serve_forever()


def _stamp(run: Run) -> tuple[object, ...]:
    """What changes when a run's page does. It has the state, since dying changes no file."""
    try:
        status = read_status(run)
        holder = status["state"] == "interrupted" and run.holder  # whose turn it may be waiting for
        files = (stamp(file) for file in (run.manifest, run.result, *run.films))
        return status["state"], status.get("updated"), *files, holder and _stamp(holder)
    except UNREADABLE:
        return ()
