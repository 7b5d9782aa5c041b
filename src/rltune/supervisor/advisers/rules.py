"""The default adviser: a remedy for each diagnosis. It needs no network and no key."""

from collections.abc import Mapping
from typing import Any

from rltune.phrases import number
from rltune.supervisor.advisers.base import Advice, Adviser, Consultation
from rltune.supervisor.diagnoses import share_gaps
from rltune.supervisor.gates import PER_CALL
from rltune.supervisor.roles import WEIGHTS

_REMEDIES = {
    "overtrading": ("slippage", 0.04),
    "direction_collapse": ("direction", 0.03),
    "dsr_dominates": ("dsr", -0.03),
    "flat_pnl": ("pnl", 0.03),
}
_ENOUGH_ADJUSTMENTS, _POOR_RECORD = 5, 0.5
_CLEAR, _COLLAPSE = 3, 0.3  # standard errors; and the share of what had been gained
_HOPELESS_AFTER = 0.4  # of the run without a new best


class Rules(Adviser):
    def advise(self, consultation: Consultation) -> Advice:
        rules = {
            "reward_engineer": _on_reward,
            "risk_analyst": _on_risk,
            "hyperparameter_tuner": _on_updates,
        }
        return {"recommendation": "continue"} | rules[consultation.role](consultation.briefing)


def _on_reward(briefing: Mapping[str, Any]) -> dict[str, Any]:
    terms, found = briefing["terms"], briefing["diagnoses"]
    changes = {k: max(-PER_CALL, min(gap, PER_CALL)) for k, gap in share_gaps(terms).items()}
    reasons = [found["reward_imbalance"]] if changes else []
    for name, (term, change) in _REMEDIES.items():
        if name in found and term in terms:
            changes[term] = change
            reasons.append(found[name])
    report = {
        "dominant_component": max(terms, key=lambda name: abs(terms[name]["weighted_mean"] or 0)),
        "component_balance": found.get("reward_imbalance", "balanced"),
    }
    if not changes:
        return report | {"reasoning": "Nothing speaks against the weights."}
    past = briefing["previous_runs"]
    rate, tried = past["weight_adjustment_success_rate"], past["weight_adjustments_total"]
    if tried >= _ENOUGH_ADJUSTMENTS and rate is not None and rate < _POOR_RECORD:
        changes = {term: change / 2 for term, change in changes.items()}
        reasons.append(f"Halved, since only {rate:.0%} of earlier runs' adjustments helped.")
    return report | {"recommendation": WEIGHTS, "params": changes, "reasoning": " ".join(reasons)}


def _on_risk(briefing: Mapping[str, Any]) -> dict[str, Any]:
    best, now, found = briefing["best_fitness"], briefing["fitness"], briefing["diagnoses"]
    alarms = [found[name] for name in ("deep_drawdown", "kl_runaway") if name in found]
    worrying = 0.0 if alarms else _COLLAPSE * (best - briefing["lowest_fitness"])
    if best - now <= max(_CLEAR * briefing["fitness_error"], worrying):
        return {"reasoning": "Fitness is within its usual swing."}
    reasoning = " ".join([f"Fitness fell from {number(best)} to {number(now)}.", *alarms])
    if briefing["rollbacks_left"]:
        return {"recommendation": "rollback", "reasoning": reasoning}
    hopeless = briefing["progress"] - briefing["progress_at_best"] > _HOPELESS_AFTER
    return {"recommendation": "halt" if hopeless else "continue", "reasoning": reasoning}


def _on_updates(briefing: Mapping[str, Any]) -> dict[str, Any]:
    found = briefing["diagnoses"]
    return {"primary_signal": next(iter(found), "healthy"), "reasoning": " ".join(found.values())}
