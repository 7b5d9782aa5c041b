"""An iteration of the guided search, in words."""

from typing import Any

from rltune.phrases import counted, number, quantity
from rltune.search.method import Iteration
from rltune.search.study import Evidence


def describe_iteration(iteration: Iteration) -> list[str]:
    lines = {"Hypothesis": iteration.hypothesis}
    if result := iteration.result:
        changes = [
            f"{key} {_brief(old)} -> {_brief(new)}" for key, (old, new) in iteration.changes.items()
        ]
        steps = quantity(result.steps)
        against = (
            f"{_against(result, iteration.incumbent)} the incumbent, "
            f"{_against(result, iteration.baseline)} the baseline"
        )
        lines |= {
            "Changes": f"{', '.join(changes)} (best of {counted(iteration.candidates, 'dose')})",
            "Time": f"{'' if result.all_solved else 'over '}{number(result.seconds, 3)}s a seed",
            "Converged": f"{result.solved} of {result.seeds} seeds, {steps} steps each",
            "Stability": ", ".join(result.findings) or "no findings",
            "Comparison": f"{against}; {'adopted' if iteration.adopted else 'not adopted'}",
        }
    else:
        lines["Changes"] = f"all {counted(iteration.candidates, 'dose')} failed"
    return [f"Iteration {iteration.number}", *(f"  {k + ':':<12}{v}" for k, v in lines.items())]


def _against(result: Evidence, other: Evidence) -> str:
    if not result.all_solved:
        return "unfinished, unlike" if other.all_solved else "unfinished, like"
    return f"{'' if other.all_solved else 'over '}{other.seconds / result.seconds:.2f}x as fast as"


def _brief(value: Any) -> str:
    return f"({value['start']:g} to {value['end']:g})" if isinstance(value, dict) else str(value)
