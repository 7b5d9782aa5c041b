"""Asks an adviser, within its caps and its time, and never the same question twice."""

import json
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict

from rltune.advisers.base import Adviser, Consultation, Metered
from rltune.config.supervisor import SupervisorSettings
from rltune.errors import Cancelled, one_line
from rltune.supervisor.replies import MAX_CHARACTERS, Proposal, read_reply
from rltune.workflows.session import Session

_POLL = 0.1  # seconds
_LONGEST_ERROR = 300


class Consultant:
    """Serves one learner. Its usage is read from the journal, so a crash resets no cap."""

    def __init__(
        self, session: Session, learner: str, adviser: Adviser, settings: SupervisorSettings
    ) -> None:
        self._session, self._learner = session, learner
        self._adviser, self._settings = adviser, settings
        replies = (x for x in session.journal.events("reply") if x["learner"] == learner)
        self._replies = {(x["validation"], x["proposal"]["role"]): x for x in replies}

    def ask(self, validation: int, consultations: Sequence[Consultation]) -> list[Proposal]:
        """All at once. Those that a cap leaves no room for have no answer."""
        calls = len(self._replies)
        tokens = sum(reply["tokens"] for reply in self._replies.values())
        pending, refused = {}, {}
        for each in consultations:
            if (validation, each.role) in self._replies:
                continue
            most = self._adviser.most_tokens(each)
            if calls >= self._settings.max_consultations_per_run:
                refused[each.role] = "the cap on consultations is reached"
            elif tokens + most > self._adviser.token_allowance:
                refused[each.role] = "the cap on tokens or cost is reached"
            else:
                calls, tokens = calls + 1, tokens + most
                pending[self._start(each)] = each, most
        self._collect(validation, pending)
        return [
            Proposal(each.role, problem=refused[each.role], fault="skipped")
            if each.role in refused
            else Proposal(**self._replies[validation, each.role]["proposal"])
            for each in consultations
        ]

    def _start(self, consultation: Consultation) -> Future[Metered]:
        """On a thread that nothing waits for, since an adviser may never answer."""
        future: Future[Metered] = Future()

        def advise() -> None:
            try:
                advice = self._adviser.advise(consultation)
                if not isinstance(advice, Metered):
                    text = advice if isinstance(advice, str) else json.dumps(advice, default=float)
                    advice = Metered(text, 0)
                future.set_result(advice._replace(text=self._adviser.redacted(str(advice.text))))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=advise, name="rltune-adviser", daemon=True).start()
        return future

    def _collect(
        self, validation: int, pending: dict[Future[Metered], tuple[Consultation, int]]
    ) -> None:
        deadline = time.monotonic() + self._settings.timeout
        while pending:
            done, _ = wait(pending, _POLL)
            for future in [x for x in pending if x in done or time.monotonic() >= deadline]:
                self._store(validation, future, *pending.pop(future))
            if pending and self._session.stopping.is_set():
                raise Cancelled

    def _store(
        self, validation: int, future: Future[Metered], asked: Consultation, most: int
    ) -> None:
        """A call whose tokens are unknown is charged the most that it could have used."""
        text, tokens = None, None
        if not future.done():
            problem = f"no reply within {self._settings.timeout:g} seconds"
            proposal = Proposal(asked.role, problem=problem, fault="failed")
        elif error := future.exception():
            problem = self._adviser.redacted(one_line(error))[:_LONGEST_ERROR]
            proposal = Proposal(asked.role, problem=problem, fault="failed")
        else:
            text, tokens = future.result()
            proposal = read_reply(asked.role, text)
        fields = asdict(proposal)
        if not self._settings.log_agent_responses:
            text, fields = None, fields | {"reasoning": "", "report": {}}
        self._replies[validation, asked.role] = self._session.journal.record(
            "reply",
            learner=self._learner,
            validation=validation,
            proposal=fields,
            tokens=tokens if isinstance(tokens, int) and tokens >= 0 else most,
            text=text and text[:MAX_CHARACTERS],
        )
