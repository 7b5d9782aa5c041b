"""The diagnostics of a stored run."""

from collections.abc import Mapping
from typing import Any

from rltune.analysis.causes import Setup
from rltune.analysis.diagnostics import NOT_LEARNED, SAMPLING_GAP, after_tuning, diagnose
from rltune.analysis.findings import GAMMA, NORMALIZE, Finding, gravest_first
from rltune.analysis.progress import RandomPlay, Rows
from rltune.config.algorithm import ALGORITHMS
from rltune.config.experiment import Config, score_sign, varied
from rltune.config.overrides import lookup, with_overrides
from rltune.store.events import Ask, Cooling, Entered, RandomScored
from rltune.store.journal import EventLog, read_journal
from rltune.store.runs import Run
from rltune.store.stored import Stored


def setup_of(config: Mapping[str, Any]) -> Setup:
    """From a config's data, so that no plug-in is loaded."""
    name = lookup(config, "algorithm.name")
    settings = ALGORITHMS.settings(name) if name in ALGORITHMS.built_in else None
    rate = settings.model_fields.get("learning_rate") if settings else None
    # A trial with another algorithm does not have all of the config's settings.
    own = {
        k: lookup(config, k)
        for k in (GAMMA, NORMALIZE)
        if not settings or k.partition(".")[2] in settings.model_fields
    }
    weights = (lookup(config, "reward.weights") or {}).values()
    return Setup(
        score_sign(config),
        lookup(config, "eval.episodes") or 1,
        gamma=varied(GAMMA, own.get(GAMMA)),
        usual_rate=rate.default if rate and isinstance(rate.default, float) else None,
        normalizes_rewards=own.get(NORMALIZE),
        is_shaped=bool(
            lookup(config, "score.info")
            or lookup(config, "score.function")
            or any(weight != 1 for weight in weights)
            or any(wrapper.get("train_only") for wrapper in lookup(config, "env.wrappers") or ())
        ),
        could_remember=bool(settings and settings.recurrent)
        and lookup(config, "network.encoder") == "mlp",
    )


def random_play(journal: EventLog) -> RandomPlay | None:
    return next((RandomPlay(*event.play) for event in journal.events(RandomScored)), None)


def tested_at_random(run: Run) -> float | None:
    """What random actions score on a run's test, if that is known."""
    if (score := (run.read_result() or {}).get("random_score")) is not None:
        return float(score)
    played = random_play(read_journal(run))
    return played.mean if played and not lookup(Stored(run).config, "eval.test_kwargs") else None


def findings_of(run: Run, learner: str, config: Config, *, solved: bool) -> tuple[Finding, ...]:
    rows: Rows = [row for row in run.read_metrics() if row["learner"] == learner]
    random = random_play(read_journal(run))
    return tuple(diagnose(rows, setup_of(config.to_dict()), random, solved=solved))


def stored_findings(stored: Stored, rows: Rows, *, solved: bool) -> list[Finding]:
    """The findings on the learner with these `rows`, in a run that may be live."""
    if stored.result.get("scouts"):  # they went by its test episodes too
        return [Finding(**finding) for finding in stored.result["diagnostics"]]
    if rows and stored.journal.has(Entered):
        return findings_of_scout(stored, rows[-1]["learner"], solved=solved)
    found = diagnose(
        rows, setup_of(stored.leading_config), random_play(stored.journal), solved=solved
    )
    tested = (x for x in stored.result.get("diagnostics", ()) if x["name"] == SAMPLING_GAP)
    return gravest_first([*found, *(Finding(**finding) for finding in tested)])


def findings_of_scout(
    stored: Stored, learner: str, *, solved: bool, learned: bool | None = None
) -> list[Finding]:
    """The findings on a `tune`'s agent. Unless `learned` is given, its validations tell that."""
    journal = stored.journal
    own = next((x.settings for x in journal.events(Entered) if x.learner == learner), {})
    setup = setup_of(with_overrides(stored.config, own))
    # A cool-down makes updates small on purpose.
    ends = [x.since[learner] for x in journal.events(Cooling) if learner in x.since]
    rows = stored.history(learner)
    rows = [row for row in rows if not ends or row["steps"] <= ends[-1]] or rows
    found = diagnose(rows, setup, random_play(journal), solved=solved)
    trials: list[Entered | Ask] = journal.events(Entered, Ask)
    tried = {key for trial in trials for key in trial.settings or ()}
    if learned is None:
        learned = all(finding.name != NOT_LEARNED for finding in found)
    return after_tuning(found, tried, learned=learned or solved)
