"""Changes one value in YAML text, and leaves every other character where it was."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

_MARK = "# rltune: "
_ALIAS, _ANCHOR = re.compile(r"\*[^\s,\]}]+"), re.compile(r"&\S+")


def with_value(text: str, path: Sequence[str], value: Any, reason: str) -> str:
    """`reason` becomes a comment on the value's line. Lines end in a plain newline."""
    node = YAML(typ="safe", pure=True).compose(text)
    for depth, name in enumerate(path):
        nested = value
        for inner in reversed(path[depth + 1 :]):
            nested = {inner: nested}
        pair = next((pair for pair in node.value if pair[0].value == name), None)
        if pair is None:
            return _inserted(text, node, f"{name}: {_flow(nested)}", reason)
        if depth == len(path) - 1 or not isinstance(pair[1], MappingNode) or _is_alias(*pair):
            if depth < len(path) - 1 and isinstance(pair[1], MappingNode):
                alias = _ALIAS.search(text, pair[0].end_mark.index)
                assert alias
                return _replaced(text, node, pair, f"{{<<: {alias[0]}, {_flow(nested)[1:]}", reason)
            return _replaced(text, node, pair, _flow(nested), reason)
        node = pair[1]
    raise ValueError("the path is empty")


def _replaced(
    text: str, parent: MappingNode, pair: tuple[Node, Node], new: str, reason: str
) -> str:
    start, end = text.index(":", pair[0].end_mark.index) + 1, _end(text, *pair)
    old = text[start:end]
    anchor = _ANCHOR.match(old.lstrip())
    comments = [x.strip() for x in re.findall(r"(?:^|\s)(#.*)", old)]  # from inside a nested block
    edited = f"{text[:start]} {f'{anchor[0]} ' if anchor else ''}{new}"
    return _commented(
        edited, text[end:], [*comments, _MARK + reason], own_line=not parent.flow_style
    )


def _inserted(text: str, mapping: MappingNode, entry: str, reason: str) -> str:
    if not mapping.value:
        end = mapping.end_mark.index - 1
        return _commented(text[:end] + entry, text[end:], [_MARK + reason], own_line=False)
    end = _end(text, *mapping.value[-1])
    if mapping.flow_style:
        return _commented(f"{text[:end]}, {entry}", text[end:], [_MARK + reason], own_line=False)
    end = len(text) if (newline := text.find("\n", end)) < 0 else newline
    indent = " " * mapping.value[0][0].start_mark.column
    return f"{text[:end]}\n{indent}{entry}  {_MARK}{reason}{text[end:]}"


def _commented(before: str, after: str, comments: list[str], *, own_line: bool) -> str:
    """At the end of the line where the two meet. A value's earlier reason gives way."""
    line, newline, rest = after.partition("\n")
    line = line.partition(_MARK)[0] if own_line else line
    return f"{before}{line.rstrip()}  {'  '.join(comments)}{newline}{rest}"


def _end(text: str, key: Node, value: Any) -> int:
    """Of a value's own text. A block's end mark lies beyond the comments that follow it."""
    after_key = text.index(":", key.end_mark.index) + 1 if isinstance(key, ScalarNode) else 0
    if _is_alias(key, value):
        alias = _ALIAS.search(text, after_key)
        return alias.end() if alias else after_key
    if isinstance(value, ScalarNode) or value.flow_style:
        empty = value.value == "" and not getattr(value, "style", None)
        return after_key if empty else len(text[: value.end_mark.index].rstrip())
    if isinstance(value, MappingNode):
        return _end(text, *value.value[-1])
    lines = text[value.start_mark.index : value.end_mark.index].rstrip().split("\n")
    while lines[-1].lstrip()[:1] in ("", "#"):
        lines.pop()
    return int(value.start_mark.index + len("\n".join(lines)))


def _is_alias(key: Node, value: Node) -> bool:
    return bool(value.start_mark.index < key.end_mark.index)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_flow(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"[a-z]+[_0-9][\w.+-]*|cosine|tanh|relu", value)
    return value if plain else json.dumps(value)
