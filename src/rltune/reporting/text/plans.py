"""A `tune`'s plan, as `check` and `tune` announce it."""

from collections.abc import Iterator

from rltune.phrases import counted, duration, quantity, size
from rltune.reporting.text.blocks import Data

_CHOICES = {
    "memory": "memory",
    "horizon": "the horizon",
    "noise": "exploration",
    "updates": "the size of updates",
    "decay": "rate decay",
}


def describe_plan(forecast: Data) -> Iterator[str]:
    cuts = [f"{key} is {value:,}" for key, value in forecast["limits"].items()]
    if forecast["episode_steps"]:
        cuts.append(f"evaluation episodes end after at most {forecast['episode_steps']:,} steps")
    if cuts:
        yield f"Limits:  to fit the budget, {' and '.join(cuts)}"
    if forecast["goal"] == "time":
        yield f"Plan:    a search for time to the threshold by {forecast['method']}, then a test"
    else:
        anchor, *others = forecast["algorithms"]
        beside = f", {others[0]} beside it" if others else ""
        when = "after a first look" if forecast["eager"] else "once training levels off"
        if forecast["goes_on_with"]:
            beside += f", then {forecast['goes_on_with']}"
        yield f"Plan:    train {anchor} as given{beside}; search by {forecast['method']} {when}"
    if chosen := [_CHOICES[name] for name in forecast["choose"] if name in _CHOICES]:
        yield f"Chooses: {', '.join(chosen)}"
    yield (
        f"Needs:   about {duration(forecast['seconds'])} on "
        f"{counted(forecast['workers'], 'worker')}, {size(forecast['memory_bytes'])} of memory, "
        f"{size(forecast['disk_bytes'])} of disk"
    )


def describe_search(plan: Data, method: str, goal: str) -> str:
    pace = plan["seconds_per_step"]
    ends = plan["rungs"][0], plan["rungs"][-1]
    lengths = " to ".join(dict.fromkeys(duration(x * pace) if pace else quantity(x) for x in ends))
    earlier = f", learning from {', '.join(plan['earlier'])}" if plan["earlier"] else ""
    if goal == "time":
        return f"Search:  by {method}, on {lengths} seeds a trial{earlier}"
    return (
        f"Search:  around trial {plan['base']} by {method}, about "
        f"{counted(plan['trials'], 'trial')} of {lengths}{'' if pace else ' steps'} "
        f"on {counted(plan['seeds'], 'seed')} each{earlier}"
    )
