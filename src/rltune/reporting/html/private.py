"""Keeps what is private out of a page: credentials, and in a report the folders of its author."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from rltune.config.overrides import lookup
from rltune.errors import hidden
from rltune.reporting.html.charts import plain
from rltune.store.runs import UNREADABLE
from rltune.store.stored import Stored

# Whoever made the run may have had another home than whoever reports it.
_HOMES = re.compile(r"(?<!\w)(?:/home/|/Users/|[A-Za-z]:\\+Users\\+)[^\s/\\'\",)]+")
_INSTALLED = Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[3]


def censor(runs: Iterable[Stored], *, shared: bool) -> Callable[[str], str]:
    credentials, folders = set[str](), {Path.home(): "~"} | dict.fromkeys(_INSTALLED, "...")
    for stored in runs:
        folders[(stored.run.holder or stored.run).path.parent] = "..."
        with suppress(*UNREADABLE):  # what cannot be read is not shown either
            folders |= dict.fromkeys(_projects(stored), ".")
            credentials |= {form for each in stored.credentials for form in (each, plain(each))}
    # An error may quote a path with its backslashes doubled.
    short = {
        form: to for x, to in folders.items() if x.name for form in (str(x), repr(str(x))[1:-1])
    }
    known = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
    own = re.compile(rf"(?<![\w.~])(?:{known})(?![\w.-])")

    @cache
    def clean(text: str) -> str:
        text = hidden(text, credentials)
        return _HOMES.sub("~", own.sub(lambda found: short[found[0]], text)) if shared else text

    return clean


def _projects(stored: Stored) -> Iterator[Path]:
    """The folders that hold the run's files. Files under one root keep what tells them apart."""
    files = [*stored.manifest.get("code", ()), *stored.manifest.get("outputs", ())]
    folders = [Path(file).parent for file in files]
    folders += map(Path, filter(None, [lookup(stored.config, "env.folder")]))
    for _, own in groupby(sorted(filter(Path.is_absolute, folders)), lambda x: x.parts[:2]):
        yield Path(os.path.commonpath(list(own)))
