"""Keeps what is private out of a page: credentials, and in a report the folders of its author."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from typing import Any

from rltune.errors import hidden
from rltune.store.runs import UNREADABLE
from rltune.store.stored import Stored

# The folders of any other absolute path, such as one in an error's message.
_FOLDERS = re.compile(r"""(?<![^\s('"=\[])(?:[A-Za-z]:)?(?:[/\\][^\s/\\'"():,]+)+(?=[/\\]\w)""")


def censor(runs: Iterable[Stored], *, shared: bool) -> Callable[[str], str]:
    credentials, folders = set[str](), set[str]()
    for stored in runs:
        with suppress(*UNREADABLE):  # what cannot be read is not shown either
            paths = [str(stored.run.path), *_texts(stored.manifest.get("code", {}))]
            folders.update(_folders(paths))
            credentials |= stored.credentials
            folders.update(_folders(_texts([stored.config, stored.leading_config])))
    known = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    own = re.compile(rf"(?<![\w./])(?:{known or '(?!)'})(?=[/\\])")

    @cache
    def clean(text: str) -> str:
        text = hidden(text, credentials)
        return _FOLDERS.sub("...", own.sub(".", text)) if shared else text

    return clean


def _folders(texts: Iterable[str]) -> Iterator[str]:
    paths = (path for path in map(PurePath, texts) if path.is_absolute())
    return (str(path.parent) for path in paths if len(path.parts) > 2)


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for each in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from _texts(each)
