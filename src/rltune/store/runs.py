"""A run's folder: what lies where, and finding it by name."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from rltune.config.experiment import Config
from rltune.config.yaml import to_yaml
from rltune.errors import InputError, one_line, suggest
from rltune.phrases import short_name
from rltune.registry import workflow_entry
from rltune.store.checkpoints import PREVIOUS
from rltune.store.files import read_json, read_lines, write_atomically, write_json

UNFINISHED = ".new"  # ends the name of a run's folder while it is made
_MANIFEST = "run.json"
# What reading a run may raise if a file of it is damaged, gone, or has other fields than it should.
UNREADABLE = ValueError, OSError, LookupError, TypeError, AttributeError


class _Entry:
    """A property of `Run`: the path of the file or folder with this name in it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, run: "Run", owner: type) -> Path:
        return run.path / self._name


@dataclass(frozen=True)
class Run:
    path: Path

    manifest = _Entry(_MANIFEST)
    config = _Entry("config.yaml")
    best_config = _Entry("best.yaml")
    schedule = _Entry("schedule.yaml")
    policy = _Entry("policy.safetensors")
    journal = _Entry("journal.jsonl")
    metrics = _Entry("metrics.jsonl")
    previous_runs = _Entry("previous_runs.json")
    log = _Entry("run.log")
    result = _Entry("result.json")
    extension = _Entry("extension.json")  # exists while a search goes on under a larger budget
    trials = _Entry("trials.csv")
    table = _Entry("table.parquet")
    curves = _Entry("curves.parquet")
    checkpoints = _Entry("checkpoints")
    signatures = _Entry("signatures.json")

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def films(self) -> tuple[Path, Path]:
        """Where a video of its agent may lie."""
        return self.path / "episode.mp4", self.path / "episode.gif"

    @property
    def holder(self) -> "Run | None":
        """The run that keeps this one in its folder."""
        return next((Run(x) for x in self.path.parents[:4] if (x / _MANIFEST).is_file()), None)

    @property
    def full_name(self) -> str:
        """Its id, after the way to it from the run that holds it, if one does."""
        return self.path.relative_to((self.holder or self).path.parent).as_posix()

    @property
    def leading_config(self) -> Path:
        """The best config so far or, until there is one, the config as given."""
        return self.best_config if self.best_config.exists() else self.config

    @property
    def is_finished(self) -> bool:
        return self.result.exists() and not self.extension.exists()

    @property
    def job_folder(self) -> Path:
        """The folder for the files of its Slurm job."""
        return self.path.parent / ".slurm" / self.id

    def checkpoint(self, learner: str) -> Path:
        return self.checkpoints / f"{learner}.safetensors"

    def learner_policy(self, learner: str) -> Path:
        return self.checkpoints / f"{learner}.policy.safetensors"

    def kept_policy(self, learner: str, name: str) -> Path:
        return self.checkpoints / learner / f"{name}.safetensors"

    def learners(self) -> list[str]:
        """The names of the learners that have a checkpoint."""
        return sorted({f.name.partition(".")[0] for f in self.checkpoints.glob("*.safetensors")})

    def forget(self, learners: Iterable[str]) -> None:
        """Deletes these learners' state. Their metrics stay."""
        for learner in learners:
            self.checkpoint(learner).unlink(missing_ok=True)
            self.checkpoint(learner).with_suffix(PREVIOUS).unlink(missing_ok=True)
            self.learner_policy(learner).unlink(missing_ok=True)

    def forget_previous_saves(self) -> None:
        for file in self.checkpoints.glob(f"*{PREVIOUS}"):
            if self.checkpoint(file.name.removesuffix(PREVIOUS)).exists():
                file.unlink()

    def read_manifest(self) -> dict[str, Any]:
        return read_json(self.manifest)

    @property
    def workflow(self) -> str:
        return str(self.read_manifest()["workflow"])

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.manifest, manifest)

    def within(self) -> list["Run"]:
        """The runs that it keeps in its folder."""
        return [Run(self.path / each["folder"]) for each in self.read_manifest().get("within", ())]

    def environment_configs(self) -> dict[str, Path]:
        """A sweep's files, by the name of the environment."""
        names = file_names(self.read_manifest()["environments"])
        return {name: self.path / "environments" / f"{safe}.yaml" for name, safe in names.items()}

    def read_result(self) -> dict[str, Any] | None:
        return read_json(self.result) if self.result.exists() else None

    def read_metrics(self) -> list[dict[str, Any]]:
        """One row per learner and step. A stretch repeated after a crash replaces the lost one."""
        rows = {(row["learner"], row["steps"]): row for row in read_lines(self.metrics)}
        return list(rows.values())


def why_unreadable(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return f"{error.filename}: missing."
    return str(error) if isinstance(error, InputError) else f"A file is damaged: {one_line(error)}"


def runs_folder(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get("RLTUNE_RUNS") or "runs").expanduser().absolute()


def file_names(names: Iterable[str]) -> dict[str, str]:
    """A safe file name for each name, distinct on any file system."""
    taken: dict[str, str] = {}
    for name in names:
        safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-") or "unnamed"
        while safe.lower() in map(str.lower, taken.values()):
            safe += "_"
        taken[name] = safe
    return taken


def write_config(path: Path, config: Config) -> None:
    write_atomically(path, to_yaml(config.to_dict()).encode())


def create_run(
    folder: Path,
    config: Config,
    manifest: dict[str, Any],
    name: str = "",
    populate: Callable[[Run], None] = lambda _: None,
) -> Run:
    """Makes a run's folder, which appears with all that `populate` writes, or not at all."""
    now = datetime.now().astimezone()
    label = re.sub(r"[^A-Za-z0-9]+", "-", short_name(config.env.id)).strip("-")[:40]
    try:
        name = name or _claim_name(folder, f"{now:%Y%m%d-%H%M%S}-{label}")
        run = Run(folder / f".{name}{UNFINISHED}")
        run.checkpoints.mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"--runs-dir: cannot write to {folder} ({error.strerror}). Choose another folder."
        ) from None
    try:
        write_config(run.config, config)
        run.write_manifest({"created": now.isoformat(), **manifest})
        populate(run)
        return Run(run.path.rename(folder / name))
    finally:
        shutil.rmtree(run.path, ignore_errors=True)


def _claim_name(folder: Path, stem: str) -> str:
    """A name that no other run has or can take, since its unfinished folder now exists."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        name = f"{stem}-{secrets.token_hex(2)}"
        claim = folder / f".{name}{UNFINISHED}"
        with suppress(FileExistsError):
            claim.mkdir()
            if not (folder / name).exists():
                return name
            claim.rmdir()


def list_runs(folder: Path) -> list[Run]:
    """The runs in a folder, oldest first."""

    def created(run: Run) -> float:
        try:
            return datetime.fromisoformat(run.read_manifest()["created"]).timestamp()
        except UNREADABLE:
            return 0.0

    folders = (file.parent for file in folder.glob(f"*/{_MANIFEST}"))
    return sorted((Run(each) for each in folders if each.suffix != UNFINISHED), key=created)


def run_containing(file: Path) -> Run | None:
    folders = (folder for folder in file.resolve().parents[:3] if (folder / _MANIFEST).is_file())
    return next(map(Run, folders), None)


def find_run(name: str | os.PathLike[str], folder: Path) -> Run:
    """A run by id, by `@last`, or by its folder."""
    for path in (folder / name, Path(name).expanduser()):
        if (path / _MANIFEST).is_file():
            return Run(path.resolve())
    runs = list_runs(folder)
    if not runs:
        raise InputError(
            f"RUN: {name} is not a run, and {folder} holds none. Pass a run folder or --runs-dir."
        )
    if name == "@last":
        return runs[-1]
    fix = suggest(name, ["@last", *(run.id for run in runs[-5:])])
    raise InputError(f"RUN: there is no run {name} in {folder}. {fix}")


def find_policy(target: str | os.PathLike[str], runs: Path) -> Path:
    path = Path(target).expanduser()
    if path.is_file() or path.suffix == ".safetensors":
        return path
    run = find_run(target, runs)
    if not workflow_entry(run.workflow).has_policy:
        fix = f"Name a run in it, such as {run.within()[0].path}" if run.within() else "Use `train`"
        raise InputError(f"RUN: {run.id} is an experiment, with no policy of its own. {fix}.")
    if not run.policy.exists():
        raise InputError(f"RUN: {run.id} has no policy yet. Wait for it, or resume it.")
    return run.policy


def bytes_in(folder: str | Path) -> int:
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # it has just been replaced
                inside = entry.is_dir(follow_symlinks=False)
                total += (
                    bytes_in(entry.path) if inside else entry.stat(follow_symlinks=False).st_size
                )
    return total
