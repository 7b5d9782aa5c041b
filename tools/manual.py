"""Hooks for MkDocs: the README as the first page, and reference pages that come from the code."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo
from typer.main import get_command

from rltune.cli.commands import app
from rltune.config.algorithm import ALGORITHMS
from rltune.config.experiment import Config
from rltune.config.network import ENCODERS
from rltune.config.population import SELECTIONS
from rltune.config.search import METHODS
from rltune.config.supervisor import ADVISERS

ROOT = Path(__file__).parents[1]
REGISTRIES = {
    x.field.partition(".")[0]: x for x in (ALGORITHMS, ENCODERS, METHODS, SELECTIONS, ADVISERS)
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "index.md": (ROOT / "README.md").read_text().replace("](docs/", "]("),
        "changelog.md": (ROOT / "CHANGELOG.md").read_text().replace("](docs/", "]("),
        "options.md": "\n".join(commands()),
        "keys.md": "\n".join(keys()),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Files of the repository are not on the site, so a link to one becomes its path."""
    return re.sub(r"\[([^]]+)\]\(\.\./([^)]+)\)", _as_a_path, markdown)


def _as_a_path(link: re.Match[str]) -> str:
    text, path = link.groups()
    return f"`{path}`" if text.strip("`") in path else f"{text} (`{path}`)"


def commands() -> Iterator[str]:
    yield "# Every command and option\n"
    for name, command in get_command(app).commands.items():
        yield f"## {name}\n\n{command.help}\n\n| Argument | Default | Meaning |\n|---|---|---|"
        for each in command.params:
            is_option = each.param_type_name == "option"
            spelled = ", ".join(each.opts) if is_option else ""
            spelled = (
                f"{spelled} {each.metavar or ('' if is_option else each.name.upper())}".strip()
            )
            default = f"`{each.default}`" if each.default else ""
            yield _row(f"`{spelled}`", default, getattr(each, "help", None) or "")
        yield ""


def keys() -> Iterator[str]:
    yield "# Every key of a config\n"
    yield "[Configuration](configuration.md) says how they work together.\n"
    yield from _table("General", Config, "")
    for section, registry in REGISTRIES.items():
        for name in registry.built_in:
            yield from _table(f"{registry.field}: {name}", registry.settings(name), f"{section}.")


def _table(title: str, model: type[BaseModel], prefix: str) -> Iterator[str]:
    yield f"## {title}\n\n| Key | Default | Remark |\n|---|---|---|"
    yield from _fields(model, prefix)
    yield ""


def _fields(model: type[BaseModel], prefix: str) -> Iterator[str]:
    remarks = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        remarks |= dict(
            re.findall(r"^    (\w+): .*  # (?!type:|noqa)(.*)", inspect.getsource(base), re.M)
        )
    for name, field in model.model_fields.items():
        if not prefix and name in REGISTRIES:
            continue
        if inner := _model_in(field.annotation):
            is_list = field.default_factory is list
            yield from _fields(inner, f"{prefix}{name}.{'N.' * is_list}")
        else:
            yield _row(f"`{prefix}{name}`", _default(field), remarks.get(name, ""))


def _model_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, unless it may also be a plain value or a mapping of them."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    parts = [part for part in get_args(annotation) if part is not type(None)]
    return _model_in(parts[0]) if len(parts) == 1 else None


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True, validated_data={})
    return f"`{TypeAdapter(Any).dump_json(value).decode()}`"


def _row(*cells: str) -> str:
    return f"| {' | '.join(x if x.startswith('`') else x.replace('|', '&#124;') for x in cells)} |"
