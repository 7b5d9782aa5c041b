"""Scores commands' policies in Gymnasium's own classes, and sets `tune` against its rivals."""

import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import gymnasium
import numpy as np
from commands import CORES, Entry, Record, Results, run, workspace
from threadpoolctl import threadpool_limits

from rltune import load_policy
from rltune.analysis.aggregates import iqm
from rltune.config.yaml import read_yaml

FIRST_EPISODE = 7_000_000  # its seed
FEWEST_EPISODES, MOST_EPISODES, SCORING_SECONDS = 10, 1000, 5
EPISODE_CAP = 10_000  # for tasks that have no limit of their own
STAND_INS = {"better": 2.0, "level": 1.0, "worse": 0.0}  # for a ratio that has no denominator


def play(task: str, file: str | None, first: int) -> list[float]:
    """The returns of one core's share of the episodes. Without a file, actions are random."""
    policy, returns = file and load_policy(file), []
    with closing(gymnasium.make(task)) as env, threadpool_limits(1):
        deadline = time.perf_counter() + SCORING_SECONDS
        for episode in range(first, MOST_EPISODES, len(CORES)):
            if episode >= FEWEST_EPISODES and time.perf_counter() > deadline:
                break
            returns.append(episode_return(env, policy, FIRST_EPISODE + episode))
    return returns


def episode_return(env: gymnasium.Env, policy: object, seed: int) -> float:
    (observation, info), total = env.reset(seed=seed), 0.0
    if policy:
        policy.reset()
    else:
        env.action_space.seed(seed + MOST_EPISODES)  # the same seed would give the same stream
    for _ in range(env.spec.max_episode_steps or EPISODE_CAP):
        if policy:
            action = policy(observation, mask=policy.action_mask(env, observation, info))
        else:
            action = env.action_space.sample()
        observation, reward, terminated, truncated, info = env.step(action)
        total += float(reward)
        if terminated or truncated:
            break
    return total


def score(task: str, file: str | None) -> list[float]:
    """Returns in the order of the episodes' seeds, which all policies share."""
    with ProcessPoolExecutor(len(CORES)) as pool:
        shares = pool.map(partial(play, task, file), range(len(CORES)))
        return [each for turn in zip(*shares, strict=False) for each in turn]


def choices(config: Path) -> str:
    """A config's algorithm, encoder and discount, such as `ppo lstm 0.99`."""
    data = read_yaml(config)
    algorithm, encoder = data["algorithm"], data["network"]["encoder"]
    gamma = algorithm.get("gamma")
    return f"{algorithm['name']} {encoder} {f'{gamma:.4g}' if isinstance(gamma, float) else gamma}"


def side_by_side(
    commands: dict[Entry, tuple[list[object], list[int]]], results: Results, keep: Path | None
) -> None:
    """Runs the commands at once, each with its options and cores, and scores them afterwards."""
    if all(map(results.get, commands)):
        return
    with ExitStack() as stack:
        folders = {entry: stack.enter_context(workspace(entry, keep)) for entry in commands}
        with ThreadPoolExecutor(len(commands)) as pool:
            started = {
                entry: pool.submit(run, entry, options, folders[entry], cores)
                for entry, (options, cores) in commands.items()
            }
        for entry, future in started.items():
            record = future.result()
            if result := record["result"]:
                record["chose"] = choices(Path(result["config"]))
                record["returns"] = score(entry.task, result["policy"])
            results.add(entry, record)
            outcome = record["error"] or f"{np.mean(record['returns']):.4g} ({record['chose']})"
            print(f"{entry}: {outcome} in {record['seconds']:.0f} s", file=sys.stderr)


def score_random(task: str, results: Results) -> None:
    if not results.get(entry := Entry(task, "random")):
        results.add(entry, {"returns": score(task, None)})


def clearly_above(first: np.ndarray, second: np.ndarray) -> bool:
    """By two standard errors of the episodes' differences."""
    gaps = first - second
    return bool(gaps.mean() > 2 * gaps.std(ddof=1) / np.sqrt(len(gaps)))


def has_learned(returns: np.ndarray, random: np.ndarray) -> bool:
    """Over a thousand episodes even a trivial gain is clear, so it must have some size too."""
    return clearly_above(returns, random) and returns.mean() > random.mean() + random.std() / 2


@dataclass(frozen=True)
class Match:
    """One task and seed. A command that failed has the returns of random actions."""

    tune: Record
    rivals: list[Record]
    random: Record

    @property
    def episodes(self) -> int:
        """Scores are means over the episodes that every policy had the time to play."""
        records = self.tune, *self.rivals, self.random
        return min(len(record["returns"]) for record in records if "returns" in record)

    def returns(self, record: Record) -> np.ndarray:
        return np.array(record.get("returns", self.random["returns"])[: self.episodes])

    def score(self, record: Record) -> float:
        return float(self.returns(record).mean())

    @property
    def rival(self) -> Record:
        return max(self.rivals, key=self.score)

    @property
    def has_denominator(self) -> bool:
        return has_learned(self.returns(self.rival), self.returns(self.random))

    @property
    def outcome(self) -> str:
        tune, rival, random = map(self.returns, (self.tune, self.rival, self.random))
        if self.tune["error"] or clearly_above(rival, tune):
            return "worse"
        return "better" if clearly_above(tune, rival) and has_learned(tune, random) else "level"

    @property
    def ratio(self) -> float:
        """(tune - random) / (better rival - random), or a stand-in if no rival has learned."""
        if not self.has_denominator:
            return STAND_INS[self.outcome]
        tune, rival, random = map(self.score, (self.tune, self.rival, self.random))
        return (tune - random) / (rival - random)


def stored_match(results: Results, tune: Entry, rivals: list[Entry]) -> Match | None:
    """None until `tune` has run. It has no rivals until they all have."""
    ours, random = results.get(tune), results.get(Entry(tune.task, "random"))
    theirs = list(map(results.get, rivals))
    return Match(ours, theirs if all(theirs) else [], random) if ours and random else None


def median_cell(values: list[float]) -> str:
    return f"{median(values):.4g}" if values else "-"


def ratio_cell(matches: list[Match]) -> str:
    """The median, and then each seed's."""
    each = ", ".join(f"{x.ratio:.2f}{'' if x.has_denominator else '*'}" for x in matches)
    return f"{median(x.ratio for x in matches):.2f} ({each})" if matches else "-"


def choices_cell(matches: list[Match]) -> str:
    counts = Counter(match.tune.get("chose", "failed") for match in matches)
    return "; ".join(x if count == 1 else f"{x} (x{count})" for x, count in counts.most_common())


def print_summary(matches: dict[str, list[Match]], planned: int) -> None:
    """The IQM and the lowest task, and every run whose ratio is not a plain quotient."""
    every = [match for own in matches.values() for match in own]
    rated = [match for match in every if match.rivals]
    print(f"\n{len(every)} of {planned} runs of tune are in, {len(rated)} of them with rivals.")
    if rated:
        print(f"IQM of the ratio: {interquartile_mean(rated):.3f}.")
        if failed := sum(any(x["error"] for x in match.rivals) for match in rated):
            print(f"That flatters tune: in {failed} of these runs a rival failed.")
        ratios = {task: [x.ratio for x in own if x.rivals] for task, own in matches.items()}
        lowest, task = min((median(own), task) for task, own in ratios.items() if own)
        print(f"Lowest task median: {lowest:.3f}, on {task}.")
    if unrated := [match for match in rated if not match.has_denominator]:
        print_stand_ins(unrated, [match for match in rated if match.has_denominator])
    for record in (x for match in every for x in (match.tune, *match.rivals) if x["error"]):
        who = Entry(record["task"], record["contestant"], record["seed"])
        print(f"\nFAILED, and scored as random actions: {who}: {record['error']}")


def print_stand_ins(matches: list[Match], others: list[Match]) -> None:
    print(
        "\n\\* No rival has learned (passed random by two standard errors and by half of random's "
        "standard deviation), so a quotient would be noise. The ratio counts as 2 if tune has "
        "learned and is two standard errors above the rival, 0 if it failed or is that far below, "
        "and otherwise 1.\n"
    )
    for match in matches:
        tune, rival, random = map(match.score, (match.tune, match.rival, match.random))
        scores = f"tune {tune:.4g}, rival {rival:.4g}, random {random:.4g}"
        print(f"- {match.tune['task']}, seed {match.tune['seed']}: {scores}; {match.outcome}")
    if others:
        print(f"\nIQM of the other {len(others)} runs: {interquartile_mean(others):.3f}.")


def interquartile_mean(matches: list[Match]) -> float:
    return float(iqm(np.array([[match.ratio for match in matches]])))
