"""The sentence that a report opens with: what won, by how much, and how sure that is."""

from rltune.analysis.comparison import mean_interval
from rltune.phrases import between, counted, number, quantity, signed
from rltune.reporting.text.blocks import Data, in_twin
from rltune.reporting.text.judging import breaks
from rltune.reporting.text.tuning import (
    AS_GIVEN,
    agent_name,
    evidence,
    lead_in_the_search,
    was_cut_short,
)
from rltune.store.stored import Stored


def benchmarked(stored: Stored) -> str:
    return of_standings(stored.result["standings"], stored.sign)


def of_standings(standings: Data | None, sign: int) -> str:
    if not standings:
        return "No winner can be named: that takes two seeds of each method on a shared task."
    best = standings["methods"][0]
    score = f"an IQM of {number(best['iqm'])} ({between(best['interval'])})"
    if sign < 0 and len(standings["scales"]) == 1:
        score += " in the negated score"
    if not standings["improvements"]:
        return f"{best['method']} has {score}."
    lead = standings["improvements"][0]
    if number(standings["methods"][1]["iqm"]) == number(best["iqm"]):
        return f"{best['method']} and {lead['over']} tie, with {score}."
    odds = "{:.2f} ({:.2f} to {:.2f})".format(lead["probability"], *lead["interval"])
    verdicts = {x["verdict"] for x in standings["improvements"] if x["method"] == best["method"]}
    verb = "wins" if verdicts == {"better"} else "leads, but not clearly,"
    if "unconfirmed" in verdicts:
        verb = "leads, on too few seeds to be sure,"
    return f"{best['method']} {verb} with {score}. It beats {lead['over']} with probability {odds}."


def trained(stored: Stored) -> str:
    result = stored.result
    own = result["evaluation"]
    solved = {True: ", which solves the task", False: ", short of solving it"}
    who = f"Member {result['population']['elite']}" if result["population"] else "The agent"
    episodes = "one episode" if own.get("identical") else counted(own["episodes"], "fresh episode")
    text = f"{who} scores {number(own['mean'])} over {episodes}"
    text += in_twin(own) + solved.get(result["solved"], "")
    scores = [seed["score"] for seed in result["seeds"] if seed["score"] is not None]
    if failed := len(result["seeds"]) - len(scores):
        text += f". {failed} of {len(result['seeds'])} seeds failed"
    if len(scores) < 2:
        return f"{text}. It is one seed, and another may differ."
    return f"{text}. The mean of {len(scores)} seeds is {between(mean_interval(scores))} (95%)."


def tuned(stored: Stored) -> str:
    result = stored.result
    test, winner = result["test"], f"Trial {result['winner']}"
    if result["goal"] == "time" and not result["progress"]:
        return "There is no winner: no trial reached the threshold on all its seeds."
    if result["winner"] is None:
        return "There is no winner: every trial scored the same."
    if result.get("anchor"):
        return f"{_of_the_agent(result)} {_of_the_settings(result)}"
    where = f"on fresh episodes{in_twin(result['evaluation'])}"
    score = f"Its agent scores {number(result['score'])} {where}."
    if test["verdict"] == "worse" and result["settings"]:
        return f"{winner} won on the validation data, and tested worse than the default. {score}"
    if test["verdict"] == "worse":
        return f"The default stays, since the search's favourite tested worse. {score}"
    if not result["settings"]:
        return f"The default stays: no trial was shown to beat it. {score}"
    if not test["interval"]:
        lead = f": {lead}" if (lead := lead_in_the_search(result)) else ""
        return f"{winner} leads, unconfirmed by test seeds{lead}. {score}"
    claim = "beats" if test["verdict"] == "better" else "is not clearly better than"
    return f"{winner} {claim} the default: {evidence(test)}."


def _of_the_agent(result: Data) -> str:
    agent, anchor = result["agent"], result["anchor"]
    beside = f", beside {number(anchor['score'])} for {AS_GIVEN}{breaks(anchor)}"
    beside = beside if anchor != agent else ""
    if was_cut_short(result):
        beside += f", which was paused after {quantity(anchor['steps'])} steps"
    return (
        f"The agent comes from {agent_name(result)} and scores "
        f"{number(agent['score'])}{in_twin(result['evaluation'])}{beside}."
    )


def _of_the_settings(result: Data) -> str:
    test = result["test"]
    if not test["interval"]:
        return "No settings were tested on new seeds."
    claim = {
        "better": "beat",
        "worse": "did worse than",
        "no clear difference": "did not clearly differ from",
        "unconfirmed": "need more seeds for a verdict against",
    }[test["verdict"]]
    if test["verdict"] == "unconfirmed" and not test.get("seeds_needed") and test.get("feasible"):
        claim = "get no verdict, for broken constraints, against"
    whose = "its" if test["settings"] == result["settings"] else f"trial {test['trial']}'s"
    return f"On {test['seeds']} new seeds{in_twin(test)}, {whose} settings {claim} {AS_GIVEN}."


def arms(stored: Stored) -> str:
    result = stored.result
    effects = {arm["name"]: arm["effects"]["score"] for arm in result["arms"][1:]}
    seeds = counted(result["seeds"], "paired seed")

    def described(name: str, own: Data) -> str:
        interval = f" ({between(own['interval'], signed)}, 95%)" if own["interval"] else ""
        return f"{name} is {own['verdict']} by {number(abs(own['difference']), 3)}{interval}"

    clear = [described(k, x) for k, x in effects.items() if x["verdict"] in ("better", "worse")]
    found = "; ".join(clear) or "no arm's score is shown to differ"
    failing = [arm["name"] for arm in result["arms"] if None in arm["values"]["score"]]
    failures = f" Seeds failed in: {', '.join(failing)}." if failing else ""
    baseline = f"{number(result['score'])}{in_twin(result)}"
    return f"Against the baseline's {baseline} on {seeds}, {found}.{failures}"


def swept(stored: Stored) -> str:
    result, sign = stored.result, stored.sign
    everywhere = result["environments"]
    if not (first := next((x for x in everywhere if x["best"] is not None), None)):
        return "Every run failed."
    among = f", one of {len(everywhere)} environments" if len(everywhere) > 1 else ""
    return (
        f"In {first['name']}{among}, "
        f"configuration {first['best_config']} is the best of {result['configs']:,}: "
        f"{number(sign * first['best'])} against a median of {number(sign * first['median'])}. "
        f"It was picked on the same {counted(result['seeds'], 'seed')}, which flatters it."
    )
