"""Names what is wrong with a run's reward or behaviour, from the figures in a briefing."""

from collections.abc import Iterator, Mapping
from typing import Any

from rltune.phrases import number

IMBALANCE = 0.03  # between a term's share and the one that the score implies

_LEAST_HOLDING, _LEAST_ACCURACY, _ONE_SIDED = 0.2, 0.4, 0.95
_FLAT_RETURN, _DEEP_DRAWDOWN = 1e-3, 0.2
_KL_TARGETS = ((0.3, 0.025), (0.7, 0.020), (float("inf"), 0.015))  # up to each progress
_KL_FACTOR, _KL_VALIDATIONS = 3, 3


def kl_target(progress: float) -> float:
    return next(target for until, target in _KL_TARGETS if progress < until)


def diagnoses(briefing: Mapping[str, Any]) -> dict[str, str]:
    found = dict([*_of_trading(briefing), *_of_terms(briefing["terms"]), *_of_kl(briefing)])
    behaviour = briefing["behaviour"]
    if (
        not found
        and "pnl" in briefing["terms"]
        and abs(behaviour.get("net_return", 1)) < _FLAT_RETURN
    ):
        found["flat_pnl"] = f"The net return is {behaviour['net_return']:.2%} an episode."
    return found


def _of_trading(briefing: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Diagnoses of trading, for any environment whose `info` has these keys."""
    info = briefing["behaviour"]
    if info.get("hold_share", 1) < _LEAST_HOLDING:
        yield "overtrading", f"It holds on only {info['hold_share']:.0%} of its steps."
    sides = info.get("buy_share", 0), info.get("sell_share", 0)
    if max(sides) > _ONE_SIDED * sum(sides):
        yield (
            "direction_collapse",
            f"Nearly all orders are {'buys' if sides[0] > sides[1] else 'sells'}.",
        )
    elif (accuracy := info.get("direction_accuracy", 1)) < _LEAST_ACCURACY:
        yield "direction_collapse", f"It is on the right side of only {accuracy:.0%} of moves."
    if info.get("max_drawdown", 0) > _DEEP_DRAWDOWN:
        yield "deep_drawdown", f"The account falls {info['max_drawdown']:.0%} from its peak."


def _of_terms(terms: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if gaps := share_gaps(terms):
        name = max(gaps, key=lambda name: abs(gaps[name]))
        share, implied = terms[name]["share"], terms[name]["implied_share"]
        yield (
            "reward_imbalance",
            f"{name} has {share:.0%} of the weight; the score implies {implied:.0%}.",
        )
    if {"dsr", "pnl"} <= terms.keys():
        dsr, pnl = (abs(terms[name]["weighted_mean"] or 0) for name in ("dsr", "pnl"))
        if dsr > pnl:
            yield "dsr_dominates", f"dsr adds {number(dsr, 3)} a step, and pnl {number(pnl, 3)}."


def share_gaps(terms: Mapping[str, Any]) -> dict[str, float]:
    implied = {name: term for name, term in terms.items() if term["implied_share"] is not None}
    gaps = {name: term["implied_share"] - term["share"] for name, term in implied.items()}
    return {name: gap for name, gap in gaps.items() if abs(gap) > IMBALANCE}


def _of_kl(briefing: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    limit = _KL_FACTOR * briefing["kl_target"]
    recent = [each.get("approx_kl", 0) for each in briefing["validations"][-_KL_VALIDATIONS:]]
    if len(recent) == _KL_VALIDATIONS and min(recent) > limit:
        yield (
            "kl_runaway",
            f"KL has been over {number(limit, 3)} for {_KL_VALIDATIONS} validations.",
        )
