"""Records a policy's episodes as a video."""

from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path

from rltune.envs.python.video import Video, VideoRecorder
from rltune.envs.task import episode_seeds
from rltune.errors import InputError
from rltune.phrases import counted
from rltune.plugins import require_extra
from rltune.policy.policy import Policy
from rltune.processes import Child
from rltune.results.records import Evaluation
from rltune.runner.console import Console
from rltune.runner.experiment import Experiment
from rltune.seeds import derive
from rltune.store.files import write_atomically
from rltune.store.runs import Run

BEST_OF = 10  # episodes
_PACKAGES = {".gif": ("PIL",), ".mp4": ("PIL", "av")}


def film_file(out: str | PathLike[str] | None, run: Callable[[], Run], *, best: bool) -> Path:
    if out is None and not best:
        raise InputError("--out: missing. Name an .mp4 or a .gif, or pass --best.")
    file = run().films[0] if out is None else Path(out)
    if file.suffix.lower() not in _PACKAGES or file.is_dir():
        raise InputError(f"--out: {file} is not valid: name a file that ends in .mp4 or .gif.")
    for package in _PACKAGES[file.suffix.lower()]:
        require_extra("play", package, "play")
    return file


def play(
    policy: Policy, experiment: Experiment, out: Path, console: Console, *, best: bool
) -> Evaluation:
    config = experiment.config
    seeds = episode_seeds(derive(config.seed, "play"), config.eval.test_episodes)
    with closing(
        Child(VideoRecorder, experiment.task, hang_after=config.env.step_timeout)
    ) as recorder:
        video: Video = recorder.call(
            "record_best" if best else "record", policy, seeds, out.suffix.lower()
        )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, video.content)
    except OSError as error:
        raise InputError(f"--out: cannot write {out} ({error.strerror}). Choose another.") from None
    cut = ", up to the size limit" if video.is_cut else ""
    console.say(f"Wrote {counted(video.frames, 'frame')} to {out}{cut}.")
    return Evaluation.of(video.episodes)
