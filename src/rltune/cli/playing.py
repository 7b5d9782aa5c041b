"""The commands that run a trained policy."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option, Typer

import rltune
from rltune.cli import options as o
from rltune.cli.output import Data, command

app = Typer()

_POLICY = "allow_plugins", "overrides", "seed", "runs_dir"


@command(app, "runs:evaluation", *_POLICY, "workers", "quiet", "verbose")
def evaluate(
    target: o.Target = "@last",
    episodes: Annotated[int | None, Option(metavar="N", help="100 by default.")] = None,
    reference: Annotated[
        bool, Option("--reference", help="Use Gymnasium's own implementation.")
    ] = False,
    env: o.Env = None,
    **shared: Any,
) -> Data:
    """Score a policy on fresh episodes."""
    return asdict(
        rltune.evaluate(target, episodes=episodes, reference=reference, env=env, **shared)
    )


@command(app, "runs:evaluation", *_POLICY, "quiet", "verbose")
def play(
    target: o.Target = "@last",
    out: Annotated[str | None, Option(metavar="FILE", help="An .mp4 or a .gif.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="1, or 10 with --best.")] = None,
    best: Annotated[
        bool, Option("--best", help="Show only the best episode, beside untrained play.")
    ] = False,
    env: o.Env = None,
    **shared: Any,
) -> Data:
    """Record a policy as a video. With --best and no --out, the run's report shows it."""
    return asdict(rltune.play(target, out=out, episodes=episodes, best=best, env=env, **shared))


@command(app, "runs:recording", *_POLICY, "quiet", "verbose")
def record(
    target: o.Target = "@last",
    out: Annotated[str | None, Option(metavar="FILE.hdf5", help="Where to write it.")] = None,
    minari: Annotated[str | None, Option(metavar="ID", help="Or an id in Minari's store.")] = None,
    episodes: Annotated[int, Option(metavar="N")] = 100,
    epsilon: Annotated[
        list[float] | None, Option(metavar="SHARE", help="Of random actions. Repeat it for a mix.")
    ] = None,
    env: o.Env = None,
    **shared: Any,
) -> Data:
    """Record a policy's episodes as a dataset for offline learning."""
    return rltune.record(
        target, out=out, minari=minari, episodes=episodes, epsilon=epsilon or 0.0, env=env, **shared
    ).to_dict()
