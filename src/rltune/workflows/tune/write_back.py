"""`tune --write`: puts the winner's values into the config file that the search started from."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from rltune.config.experiment import Config, varied
from rltune.config.kinds import KINDS
from rltune.config.presets import presets
from rltune.config.training_env import stored_key, trained_with
from rltune.config.yaml import read_text
from rltune.dialects.dialect import Document
from rltune.dialects.editing import with_value
from rltune.dialects.loading import parse_document
from rltune.dialects.rewriting import STEP_COUNTS, Draft
from rltune.errors import InputError
from rltune.phrases import number
from rltune.reporting.text.blocks import cell
from rltune.results.types import TuneResult
from rltune.runner.experiment import Experiment
from rltune.search.methods.remedies import RATE
from rltune.store.digests import digest
from rltune.store.files import write_atomically
from rltune.store.runs import Run
from rltune.workflows.tune.candidates import require_valid_space, with_resolved_space
from rltune.workflows.tune.conditions import meeting_conditions
from rltune.workflows.tune.writable import Writable

_A_DECAY = {"start": 1, "end": 0.1, "until": 0.5}


def target(document: Document, algo: str | None) -> dict[str, Any]:
    """What a run stores so that it can write when it ends, also after being resumed."""
    path, entry = document.path, document.entry
    if not path or (not document.by_path and path in presets().values()):
        raise InputError(
            "--write: there is no file of yours to write to. Save one with "
            "`rltune check CONFIG > my.yaml`, and tune that."
        )
    if path.suffix == ".json":
        raise InputError(f"--write: {path} cannot hold comments. Save it as YAML.")
    return {"path": str(path.resolve()), "entry": entry, "algo": algo, "digest": digest(path)}


def with_writable_space(experiment: Experiment, own: dict[str, Any]) -> Experiment:
    """Leaves out what the file of this `target` could not hold."""
    # The file is to get tested settings, so a search it is, and along the space alone.
    experiment = experiment.updated({"search.choose": ["decay"], "search.eager": True})
    path, experiment = Path(own["path"]), with_resolved_space(experiment)
    config, draft = experiment.config, _draft(read_text(path)[0], own, experiment.config)
    require_valid_space(experiment)
    if draft.dialect.holds_any_setting:
        _require_writable_kinds(Writable(draft, config), path)
        return experiment.updated({"search.mode": None})
    try:
        draft.edits(config, ())
    except InputError as error:
        raise InputError(f"--write: {path} does not go with --set, as {error}. Drop one.") from None
    writable, space = Writable(draft, config), config.to_dict()["search"]["space"]
    if not (kept := writable.space(space)):
        raise InputError(f"--write: {path} can hold none of the settings searched. Leave it out.")
    initial = [values for values in config.search.initial if writable.holds(values)]
    changes: dict[str, Any] = {"search.space": kept, "search.mode": None, "search.initial": initial}
    if config.search.method == "guided" and not writable.holds({RATE: _A_DECAY}):
        changes["search.schedules"] = False
    left_out = [key for key in space if key not in kept] + draft.unwritable(config, space)
    if initial != config.search.initial:
        left_out.append("some of search.initial")
    notes = []
    if left_out:
        notes.append(f"--write leaves out what the file cannot hold: {', '.join(left_out)}.")
    notes += [
        f"--write limits {key} to {dimension['choices']}, which the file's own tool can run."
        for key, dimension in kept.items()
        if dimension != space[key]
    ]
    return experiment.with_notes(*notes).updated(changes)


def finished(run: Run, given: Config, result: TuneResult) -> TuneResult:
    """The result, with a note on what became of the file. Notes are shared, so it has no path."""
    manifest = run.read_manifest()
    if not (own := manifest.get("write")):
        return result
    path = Path(own["path"])
    if result.test.verdict != "better":
        note = f"{path.name} is unchanged, since the verdict is not `better`."
    elif digest(path) != own["digest"]:
        note = f"{path.name} has changed since the search began, and is left alone. See best.yaml."
    else:
        try:
            was = _write(path, own, given.with_values(result.test.settings), result)
            run.write_manifest(manifest | {"write": own | {"digest": digest(path), "was": was}})
            note = f"The winner's settings are now in {path.name}."
        except (InputError, OSError) as error:
            why = str(error).replace(f"{path.parent}{os.sep}", "")
            note = f"{path.name} is unchanged ({why}). best.yaml has the winner."
    return replace(result, notes=(*result.notes, note))


def _require_writable_kinds(writable: Writable, path: Path) -> None:
    """Writing adds and changes lines, so it cannot drop those that another algorithm lacks."""
    space = writable.config.search.space or {}
    for key in filter(space.__contains__, KINDS):
        for choice in space[key].extremes:
            if not writable.holds(meeting_conditions(key, writable.config) | {key: choice}):
                raise InputError(
                    f"--write: {path} or an option has settings that do not go with {key}: "
                    f"{choice}. Move them into search.space, or leave --write out."
                )


def _draft(text: str, own: dict[str, Any], config: Config) -> Draft:
    options = {"env.id": config.env.id} | ({"algorithm.name": own["algo"]} if own["algo"] else {})
    return Draft(parse_document(text, Path(own["path"]))._replace(entry=own["entry"]), options)


def _write(path: Path, own: dict[str, Any], winner: Config, result: TuneResult) -> dict[str, Any]:
    """Returns what the file first held for each setting that a winner of this run has changed."""
    original, encoding = read_text(path)
    draft = _draft(text := original.replace("\r\n", "\n"), own, winner)
    before = draft.read().to_dict()
    was: dict[str, Any] = {key: trained_with(before, key) for key in result.test.settings}
    was |= own.get("was", {})
    searched = {stored_key(key): key for key in was}
    edits = draft.edits(winner, searched)
    for key, edit in edits.items():
        reason = "as many steps as before" if key in STEP_COUNTS else "as tested"
        if searched.get(key) in result.test.settings:
            reason = _reason(searched[key], was[searched[key]], result)
        text = with_value(text, edit.path, edit.value, reason)
    if _draft(text, own, winner) != draft.with_edits(edits.values()):
        raise InputError("the edit would change more than the winner's settings")
    mode, lines = path.stat().st_mode, text.replace("\n", "\r\n") if "\r\n" in original else text
    mark = "\ufeff".encode(encoding, "ignore")  # of the byte order, kept where the file has one
    prefix = mark if path.read_bytes().startswith(mark) else b""
    write_atomically(path, prefix + lines.encode(encoding))
    path.chmod(mode)
    return was


def _reason(key: str, old: Any, result: TuneResult) -> str:
    test, was = result.test, varied(key, old)
    whys = [
        it.hypothesis.partition(" (")[0]
        for it in result.iterations
        if it.adopted and key in it.changes
    ]
    effect = (
        f"{number(test.speedup, 2)}x as fast"
        if test.speedup
        else f"score {cell(test.default)} to {cell(test.tuned)}"
    )
    return (
        f"was {was}{f' ({whys[-1]})' if whys else ''}; together {effect} on {test.seeds} test seeds"
    )
