"""A `tune`'s two claims, as rows of text: what its agent scores, and what settings are worth."""

import math
from collections.abc import Iterator

from rltune.analysis.comparison import CONFIDENCE
from rltune.inspection.scoreboard import was_tested
from rltune.phrases import (
    between,
    counted,
    duration,
    number,
    quantity,
    signed,
    spread,
    unseen_collapse,
)
from rltune.reporting.text.blocks import Data, in_twin, labelled, settings_lines
from rltune.reporting.text.judging import at_random, breaks

AS_GIVEN = "the config as given"


def how_good(data: Data) -> Iterator[tuple[str, str]]:
    yield from labelled("Agent", _agent(data))


def how_sure(data: Data) -> Iterator[tuple[str, str]]:
    yield from labelled("Margin", _margin(data))
    yield from labelled("Verdict", _verdict(data))


def what_changed(data: Data) -> Iterator[tuple[str, str]]:
    test = data["test"]
    yield from labelled("Settings", settings_lines(data["settings"], AS_GIVEN))
    if test["trial"] and test["settings"] != data["settings"]:
        yield from labelled("Tested", settings_lines(test["settings"], AS_GIVEN))


def course(data: Data) -> Iterator[tuple[str, str]]:
    failed = f", of which {data['failed_trials']} failed" if data["failed_trials"] else ""
    yield "Trials", f"{data['trials']:,}{failed}"
    if len(data["progress"]) > 1:
        yield "Progress", _milestones(data)


def lead_in_the_search(data: Data) -> str | None:
    """The only margin of a winner that has met the default nowhere else."""
    values = {x["trial"]: x["value"] for x in data["progress"]}
    unit = "s" if data["goal"] == "time" else ""
    if data["winner"] == 1 or not values.keys() >= {1, data["winner"]}:
        return None
    own, default = values[data["winner"]], values[1]
    return (
        f"{number(own)}{unit} against {number(default)}{unit} for {AS_GIVEN}, on the seeds that "
        "chose it, which flatters it"
    )


def agent_name(data: Data) -> str:
    """Whose agent the result is, and why that trial was tried."""
    trial = data["agent"]["trial"]
    if trial == 1:
        on_another_seed = data["anchor"] not in (None, data["agent"])
        return f"{AS_GIVEN} on another seed" if on_another_seed else AS_GIVEN
    reason = next((x["reason"] for x in data["scouts"] if x["trial"] == trial), None)
    return f"trial {trial} ({reason})" if reason else f"trial {trial}"


def was_cut_short(data: Data) -> bool:
    """Whether the anchor was paused so early that its score flatters another agent."""
    anchor, failed = data["anchor"], any(x["error"] for x in data["scouts"][:1])
    return anchor != data["agent"] and anchor["share"] < 0.5 and not failed


def evidence(test: Data) -> str:
    """The figures behind a verdict."""
    if test["speedup"]:
        return _time_comparison(test)
    length = ""
    if steps := test.get("steps"):
        length = f" of {quantity(steps)} steps each"
    elif seconds := test.get("seconds"):
        length = f" of {duration(seconds)} each"
    return (
        f"tuned {number(test['tuned'])}, as given {number(test['default'])} on "
        f"{test['seeds']} test seeds{length}{in_twin(test)}; "
        f"difference {between(test['interval'], signed)} ({_sureness(test)})"
    )


def _agent(data: Data) -> Iterator[str]:
    if not (agent := data["agent"]):
        return
    anchor = data["anchor"]
    beside = anchor not in (None, agent)
    yield f"{agent_name(data)}: {_trained(agent)}"
    if beside:
        yield f"{AS_GIVEN}: {_trained(anchor)}"
    if data["random_score"] is not None:
        yield at_random(data)
    if anchor == agent and data["trials"] > 1:
        yield "No other trial's agent was preferred to it."


def _margin(data: Data) -> Iterator[str]:
    agent, anchor = data["agent"], data["anchor"]
    if anchor in (None, agent):
        if not was_tested(data) and (lead := lead_in_the_search(data)):
            yield lead
        return
    error = spread(math.hypot(agent["error"], anchor["error"]), agent["score"])
    doubt = "" if error == "0" else f", with a standard error of about {error}"
    yield f"{signed(agent['score'] - anchor['score'])} on the score of {AS_GIVEN}{doubt}"
    yield "These are one run each, so they compare two agents and not their settings."
    if was_cut_short(data):
        yield (
            f"The second was paused after {anchor['share']:.0%} of the budget, so `train` with "
            "all of it may do better than that."
        )


def _trained(agent: Data) -> str:
    error = spread(agent["error"], agent["score"])
    error = "in every episode" if error == "0" else f"standard error {error}"
    error = error if agent["episodes"] > 1 else "one episode"
    return (
        f"{number(agent['score'])} ({error}) after "
        f"{quantity(agent['steps'])} steps in {duration(agent['seconds'])}{breaks(agent)}"
    )


def _verdict(data: Data) -> Iterator[str]:
    test = data["test"]
    if not was_tested(data):
        yield f"unconfirmed: {_why_untested(data)}"
        return
    yield f"{test['verdict']}: {evidence(test)}"
    if test["trial"] and test["settings"] != data["settings"]:
        yield f"This is about the settings of trial {test['trial']}, which are not the agent's."
    if met := test["feasible"]:
        yield f"The constraints held on {met[0]} seeds tuned, and on {met[1]} as given."
    if test["missed_collapse"]:
        yield unseen_collapse(test["missed_collapse"])
    if test["seeds_needed"]:
        yield f"A verdict takes {counted(test['seeds_needed'], 'seed')} a side."


def _why_untested(data: Data) -> str:
    scouts = data["scouts"]
    searched = data["trials"] > len(scouts) or any(x["reason"] == "the search" for x in scouts)
    if searched or data["progress"] or data["goal"] == "time":
        return f"no settings were tested against {AS_GIVEN}"
    why = "training ended early" if data["ended_early"] else "the budget went to training"
    return f"no search ran and no settings were tested, since {why}"


def _sureness(test: Data) -> str:
    look = test.get("look", 1)
    repeated = f", as this is the run's test number {look}" if look > 1 else ""
    return f"{number(100 * test.get('confidence', CONFIDENCE))}%{repeated}"


def _time_comparison(test: Data) -> str:
    def side(name: str, seconds: float, solved: int) -> str:
        bound = "over " if 2 * solved <= test["seeds"] else ""
        return f"{name} {bound}{number(seconds, 3)}s ({solved} of {test['seeds']} solved)"

    (ours, theirs), (low, high) = test["solved"], test["interval"]
    bound = "at least " if theirs < test["seeds"] else ""
    sides = side("tuned", test["tuned"], ours), side("as given", test["default"], theirs)
    return (
        f"{bound}{number(test['speedup'], 3)}x as fast, {number(low, 3)} to {number(high, 3)} "
        f"({_sureness(test)}); medians{in_twin(test)}: {', '.join(sides)}"
    )


def _milestones(data: Data) -> str:
    """The leader's figure against the budget spent, in at most five points."""
    points, unit = data["progress"], "s" if data["goal"] == "time" else ""
    shown = points[:-1][:: math.ceil(len(points) / 4)] + points[-1:]
    spent = quantity if points[-1]["spent"] > data["seconds"]["total"] else duration
    return ", ".join(
        f"{number(each['value'])}{unit} after {spent(each['spent'])}" for each in shown
    )
