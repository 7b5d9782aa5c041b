"""Taking results elsewhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rltune.api.arguments import PathLike, listed
from rltune.plugins import require_extra
from rltune.reporting.html import kinds
from rltune.reporting.html.markup import document
from rltune.store.files import require_writable, write_atomically
from rltune.store.runs import find_policy, find_run, runs_folder


def report(
    run: PathLike | Sequence[PathLike] = "@last",
    *,
    out: PathLike | None = None,
    runs_dir: PathLike | None = None,
) -> Path:
    """Writes one HTML file that works offline: a run's report, or a comparison of several.

    Without `out` it goes to report.html in the run's folder, or for several in the current one.
    """
    first, *others = [find_run(name, runs_folder(runs_dir)) for name in listed(run) or ["@last"]]
    file = Path(out or (Path() if others else first.path) / "report.html").expanduser().absolute()
    require_writable(file, ".html", ".htm")
    page = kinds.comparison_page([first, *others]) if others else kinds.run_page(first)
    write_atomically(file, document(page).encode(errors="replace"))
    return file


def export(
    target: PathLike = "@last",
    *,
    out: PathLike,
    allow_plugins: bool = False,
    runs_dir: PathLike | None = None,
) -> dict[str, Any]:
    """Writes a run's policy, or a policy file, as ONNX.

    Returns its inputs and outputs in order, and the wrappers that its environment still needs.
    """
    require_writable(file := Path(out).expanduser().absolute(), ".onnx")
    for package in ("onnx", "onnxruntime"):
        require_extra("export", package, "onnx")
    from rltune.identity.trust import Trust
    from rltune.onnx.model import exported

    runs = runs_folder(runs_dir)
    policy = Trust(find_policy(target, runs), runs, allow_plugins).policy()
    model, inputs, outputs = exported(policy)
    write_atomically(file, model.SerializeToString())
    ports = {"inputs": inputs, "outputs": outputs}
    return {
        "file": str(file),
        **{side: [port._asdict() for port in own] for side, own in ports.items()},
        "wrappers": policy.wrappers,
        "left_out": policy.left_out,
    }
