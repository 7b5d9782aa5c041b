"""Supervises one learner: keeps its best, asks advisers, and carries out what passes the gates."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from rltune.analysis.diagnostics import diagnose
from rltune.config.experiment import Config
from rltune.engine.messages import Configure, Evaluate, ExportPolicy, Snapshot, as_agent
from rltune.engine.pools.pool import Handle
from rltune.envs.task import Episodes
from rltune.phrases import number
from rltune.policy.file import save_policy
from rltune.results.diagnostics import random_play, setup_of
from rltune.results.records import Evaluation, objective_value
from rltune.runner.job import Hook, HookFactory, Intervention
from rltune.runner.session import Session
from rltune.seeds import derive
from rltune.store.events import Decision
from rltune.supervisor import attribution
from rltune.supervisor.advisers.base import Adviser, Consultation
from rltune.supervisor.briefing import Observed, briefing
from rltune.supervisor.gates import Gates, Ruling, Standing
from rltune.supervisor.replies import Proposal
from rltune.supervisor.roles import roles_due
from rltune.workflows.supervised.adviser_calls import AdviserCalls
from rltune.workflows.supervised.forks import try_change
from rltune.workflows.supervised.token_allowance import TokenAllowance

_CHECKPOINT_KEY = "supervisor"
_ROWS, _DECISIONS = 8, 4  # that a briefing looks back over
_TRIAL_INTERVALS = 2


class Supervisor(NamedTuple):
    """What the hooks of all a run's learners share."""

    adviser: Adviser
    previous_runs: Mapping[str, Any]
    allowance: TokenAllowance

    def hooks(self, session: Session) -> dict[str, HookFactory]:
        """What puts a job under supervision."""
        return {_CHECKPOINT_KEY: partial(SupervisorHook, session, self)}


@dataclass(frozen=True)
class _State:
    standing: Standing = field(default_factory=Standing)
    observed: Observed = field(default_factory=Observed)
    reviewed: int = 0  # validations


class SupervisorHook(Hook):
    """Reviews each validation. A review changes both its state and the learner's, or neither."""

    def __init__(
        self,
        session: Session,
        supervisor: Supervisor,
        name: str,
        learner: Handle,
        saved: Mapping[str, Any] | None,
    ) -> None:
        self._session, self._name, self._learner = session, name, learner
        self._previous_runs = supervisor.previous_runs
        self._config, self._seed = learner.spec.config, learner.spec.seed
        assert self._config.supervisor
        self._settings, self._terms = self._config.supervisor, session.task.terms
        self._state = TypeAdapter(_State).validate_python(saved) if saved else _State()
        self._calls = AdviserCalls(
            session, name, supervisor.adviser, self._settings, supervisor.allowance
        )

    def state(self) -> dict[str, Any]:
        return asdict(self._state)

    def configure(self, config: Config) -> Config:
        return _with_offsets(config, self._state.standing)

    def after_evaluation(self, row: dict[str, Any], played: Episodes, *, is_best: bool) -> None:
        before, fitness = self._state.observed, objective_value(Evaluation.of(played), self._config)
        products, raw = before.products, {}
        if len(played.terms) == len(self._terms):
            sums, sign = [played.terms[name] for name in self._terms], self._config.score.sign
            products = attribution.with_episodes(products or [], sums, sign * played.scores)
            raw = {k: float(x.sum() / played.lengths.sum()) for k, x in played.terms.items()}
        if is_best:
            self._keep_best(f"auto_best_{row['steps']}")
            earlier = self._session.run.kept_policy(self._name, f"auto_best_{before.best_at}")
            earlier.unlink(missing_ok=True)
        observed = replace(
            before,
            rows=(*before.rows, row | {"fitness": fitness, "raw_terms": raw})[-_ROWS:],
            products=products,
            best_at=row["steps"] if is_best else before.best_at,
            lowest=fitness if before.lowest is None else min(fitness, before.lowest),
        )
        standing = self._state.standing.validated(fitness, is_best=is_best)
        self._state = replace(self._state, standing=standing, observed=observed)

    def intervene(self, steps: int, horizon: int) -> Intervention | None:
        standing, outcome = self._state.standing, Intervention()
        if self._state.reviewed >= standing.validations:
            return None
        proposals, progress = self._ask_advisers(steps, horizon), steps / horizon
        rulings = Gates(self._settings, self._terms, standing, progress).rule(proposals)
        for index, ruling in enumerate(rulings):
            if ruling.acts and ruling.action == "checkpoint":
                self._keep_best(f"agent_triggered_{steps}")
            elif ruling.intervenes:
                rulings[index], outcome = self._carry_out(ruling, steps, horizon)
        for proposal, ruling in zip(proposals, rulings, strict=True):
            self._record(proposal, ruling, steps)
            if ruling.intervenes:
                standing = standing.after(ruling)
        self._state = replace(self._state, standing=standing, reviewed=standing.validations)
        return outcome

    def _ask_advisers(self, steps: int, horizon: int) -> list[Proposal]:
        standing, observed, config = self._state.standing, self._state.observed, self._config
        if not (roles := roles_due(self._settings, standing.validations, len(self._terms))):
            return []
        random = random_play(self._session.journal)
        found = diagnose(observed.rows, setup_of(config.to_dict()), random, solved=False)
        findings = {each.name: each.message for each in found}
        in_force = self.configure(config.at(steps)).without_budget(horizon)
        told = briefing(in_force, self._terms, standing, observed, findings, self._previous_runs)
        asked = [Consultation(x, told, derive(self._seed, x, standing.validations)) for x in roles]
        return self._calls.ask(standing.validations, asked)

    def _carry_out(self, ruling: Ruling, steps: int, horizon: int) -> tuple[Ruling, Intervention]:
        if ruling.action == "halt":
            return ruling, Intervention(halts=True)
        pool, agent = self._session.pool, None
        if ruling.action == "rollback":
            agent = as_agent(pool.call(self._learner, Snapshot(("best",))), "best")
        config = _with_offsets(self._config.at(steps), self._state.standing.after(ruling))
        change = Configure(config, agent)
        if self._settings.try_before_applying:
            return self._try(ruling, change, steps, horizon)
        pool.call(self._learner, change)
        return ruling, Intervention()

    def _try(
        self, ruling: Ruling, change: Configure, steps: int, horizon: int
    ) -> tuple[Ruling, Intervention]:
        config, settings = self._config, self._settings
        interval = config.eval.every or steps // self._state.standing.validations
        usual = _TRIAL_INTERVALS * max(1, interval)
        length = change.config.whole_rollouts(settings.trial_steps or usual)
        if steps + 2 * length > horizon:
            return Ruling(
                ruling.action, "blocked", "too few steps are left to try it"
            ), Intervention()
        test = Evaluate(settings.trial_episodes, derive(self._seed, "trial", steps))
        tried = try_change(
            self._session, self._learner, change, range(steps, steps + length), horizon, test
        )
        changed, control = _in_words(tried.changed), _in_words(tried.control)
        reason = f"tried for {length:,} steps: fitness {changed} with it, {control} without"
        status = ruling.status if tried.adopted else "rejected"
        return replace(ruling, status=status, reason=reason), Intervention(seconds=tried.seconds)

    def _keep_best(self, name: str) -> None:
        path = self._session.run.kept_policy(self._name, name)
        path.parent.mkdir(exist_ok=True)
        save_policy(path, self._session.pool.call(self._learner, ExportPolicy()), self._config)

    def _record(self, proposal: Proposal, ruling: Ruling, steps: int) -> None:
        observed = self._state.observed
        decision = Decision(
            self._name,
            self._state.standing.validations,
            steps,
            proposal.role,
            ruling.action,
            ruling.status,
            ruling.reason,
            observed.rows[-1]["fitness"],
            proposal.params,
            ruling.changes,
            proposal.reasoning,
        )
        self._session.journal.record(decision)
        if ruling.action != "continue":
            outline = {"steps": steps, "action": ruling.action, "status": ruling.status}
            recent = (*observed.decisions, outline | {"changes": ruling.changes})[-_DECISIONS:]
            self._state = replace(self._state, observed=replace(observed, decisions=recent))
        if ruling.intervenes or ruling.status == "failed":
            self._session.console.say(decision.line())


def _in_words(fitness: float | None) -> str:
    return "a failure" if fitness is None else number(fitness)


def _with_offsets(config: Config, standing: Standing) -> Config:
    return config.updated({"reward.offsets": standing.offsets}) if standing.offsets else config
