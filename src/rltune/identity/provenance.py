"""What a run was made from: its command and versions, its user's files, and its fingerprints."""

import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rltune.config.experiment import Config
from rltune.config.overrides import lookup
from rltune.config.references import EVALUATION_ARGUMENTS, data_files, references
from rltune.config.training_env import is_argument
from rltune.config.yaml import read_yaml
from rltune.envs.task import Sources, Task
from rltune.identity.fingerprint import Data, as_path, file_of, fingerprints, scored_wrappers, texts
from rltune.own_code import is_own, module_file, stamp, with_imports
from rltune.plugins import source_file
from rltune.store.digests import digest
from rltune.store.runs import UNREADABLE, Run

_BASELINE_FILES = "baseline_files"  # those of `code` that nothing else uses
_PACKAGES = ("rltune", "jax", "jaxlib", "numpy", "gymnasium")


def manifest(workflow: str, config: Config, task: Task | None = None) -> dict[str, Any]:
    return {
        "workflow": workflow,
        **identity(config, workflow, task),
        "command": sys.argv,
        "platform": platform.platform(terse=True),
        "versions": {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
    }


def identity(config: Config, workflow: str = "train", task: Task | None = None) -> dict[str, Any]:
    """A run's fingerprints and files. Without a `task`, only files that the config leads to."""
    data, (reads, writes, factory) = config.to_dict(), task.sources if task else Sources()
    scored = _with_imports(code_file(each) for each in _task_references(data))
    arguments = [_task_arguments(data), *(lookup(data, key) for key in EVALUATION_ARGUMENTS)]
    scored += [file for file in _given_files(arguments) if file not in writes]
    others = _with_imports(named_files(config))
    others += [x for x in _given_files(_training_arguments(config)) if x not in writes]
    scored += [file for file in reads if file not in others]
    code = {str(file): digest(file) for file in dict.fromkeys([*scored, *others])}
    files = {str(file): code[str(file)] for file in scored}
    compared = _only_of_the_baseline(config, [*scored, *reads])
    return {
        "env": config.env.id,
        "algorithm": config.algorithm.name,
        "goal": config.search.goal,
        **fingerprints(data, workflow, files, factory),
        "code": code,
        "task_files": list(files),
        "outputs": list(map(str, writes)),
        "factory": factory,
        **({_BASELINE_FILES: compared} if compared else {}),
    }


def without_the_baseline(recorded: Data) -> dict[str, str | None]:
    """The recorded files that an agent or its scores depend on."""
    own = recorded.get(_BASELINE_FILES, ())
    return {name: x for name, x in recorded["code"].items() if name not in own}


def stored_identity(run: Run) -> dict[str, Any]:
    """The manifest, with the fingerprints that the run would get today."""
    recorded = run.read_manifest()
    if "task_files" in recorded or "code" not in recorded:
        return recorded
    data, created = read_yaml(run.config), datetime.fromisoformat(recorded["created"]).timestamp()
    files = recorded_task_files(recorded, data)
    # Release 0.1.0 kept only the files that the config names. Older ones are as they were then.
    further = [*_with_imports(map(Path, files)), *_given_files(_task_arguments(data))]
    older = (file for file in further if file.is_file() and file.stat().st_mtime < created)
    files = {str(file): digest(file) for file in older} | files
    now = fingerprints(data, recorded["workflow"], files, None)
    known = {"code": recorded["code"] | files, "task_files": list(files)}
    return recorded | known | (now if now["task"] != recorded["task"] else {})


def tasks_of(run: Run) -> set[str]:
    """The fingerprints of a run's tasks. A sweep or a benchmark may have several."""

    def own_tasks(run: Run) -> set[str]:
        own = stored_identity(run)
        return {each["task"] for each in (own, *own.get("other_tasks", ()))}

    tasks: set[str] = set()
    for inner in run.within():
        with suppress(*UNREADABLE):
            tasks |= own_tasks(inner)
    return tasks or own_tasks(run)


def recorded_task_files(recorded: Data, data: Data) -> dict[str, str | None]:
    code = recorded["code"]
    if (names := recorded.get("task_files")) is None:
        names = [file_of(each, code) for each in _task_references(data)]
        names += texts(_task_arguments(data))
    return {name: code[name] for name in names if name in code}


def in_its_folder(config: Config, task: Task) -> Config:
    """Ties an environment to the working directory if it read data that no argument names.

    Its paths may be relative, and the run is to go on from any other directory.
    """
    settings = config.env.model_dump(), config.eval.model_dump()
    given = (text for text in texts(settings) if Path(text).is_absolute())
    named = [path for path in map(as_path, given) if path]
    data = (file for file in task.sources.reads if file.suffix != ".py")
    if config.env.folder or all(any(map(file.is_relative_to, named)) for file in data):
        return config
    return config.also({"env.folder": str(Path.cwd())})


def named_files(config: Config) -> list[Path]:
    """The files of code or data that the config is known to name."""
    data = config.to_dict()
    files = [code_file(reference) for _, reference in references(data)]
    files += [Path(name) for _, name in data_files(data)]
    files += [config.dataset.file] if config.dataset else []
    return [file for file in files if file]


def code_file(reference: str) -> Path | None:
    """Finds a module's file without importing it. rltune's own may change with its version."""
    if ":" not in reference or reference.startswith("rltune."):
        return None
    return source_file(reference) or module_file(reference.rpartition(":")[0])


def _task_references(data: Data) -> Iterator[str]:
    """A library's wrappers count by their names, so that upgrading it makes no other task."""
    yield from filter(None, (lookup(data, "env.id"), lookup(data, "score.function")))
    for wrapper in scored_wrappers(data):
        if not (file := code_file(wrapper["id"])) or is_own(file):
            yield wrapper["id"]


def _task_arguments(data: Data) -> list[Any]:
    own = lookup(data, "env.kwargs"), lookup(data, "env.reset_options")
    return [*own, *(each.get("kwargs") for each in scored_wrappers(data))]


def _training_arguments(config: Config) -> list[Any]:
    """All wrappers', and those that hold for training only."""
    changes = (change.set for change in config.train.changes)
    space = {key: each.choices for key, each in (config.search.space or {}).items()}
    varied = (space, *config.search.initial, *changes)
    given = [value for values in varied for key, value in values.items() if is_argument(key)]
    return [config.env.model_dump()["wrappers"], config.train.env, *given]


def _only_of_the_baseline(config: Config, scored: Sequence[Path]) -> list[str]:
    if not config.baseline or config.imitates_its_baseline:
        return []
    needed = {*scored, *_with_imports(named_files(config.updated({"baseline": None})))}
    return [str(file) for file in _with_imports(named_files(config)) if file not in needed]


def _given_files(arguments: Any) -> Iterator[Path]:
    return (
        path for path in map(as_path, texts(arguments)) if path and stamp(path) and path.is_file()
    )


def _with_imports(files: Iterable[Path | None]) -> list[Path]:
    return [each for file in files if file for each in (file, *with_imports(file)[1:])]
