"""A simulator's failures in a row: how long to wait after each, and who is at fault."""

import logging
import time
import traceback
from collections import Counter
from collections.abc import Callable

from rltune.errors import Cancelled, LearnerFailed, Stalled, hidden, one_line
from rltune.own_code import line_to_blame
from rltune.processes import cancelled

logger = logging.getLogger(__name__)

MAX_FAILURES = 5
FOLLOWS_LEARNER = f"failed {MAX_FAILURES} times in a row for this learner, but takes random actions"

_EXCUSED = 1  # failed controls, since random actions may meet a learner's trouble by chance
_seen: Counter[str] = Counter()  # exceptions in this process, by the line that raised


class ConsecutiveFailures:
    """Counts them. From the second failure on, random actions serve as a control.

    If the simulator takes those, it is up, and waiting would not help the learner that it fails.
    """

    def __init__(self, retry_for: float) -> None:
        self.follows_learner = False  # the verdict on the last streak that ran out
        self._retry_for, self._retry_at = retry_for, 0.0
        self._failures = self._failed_controls = 0

    def end(self) -> None:
        self._failures = self._failed_controls = 0

    def wait_out(self, error: BaseException, control: Callable[[], bool]) -> None:
        """Returns when it is time to try again, or raises the verdict."""
        if (wait := self.add(control)) is None:
            raise verdict(error, self)
        report(error, wait)
        if cancelled.wait(wait):
            raise Cancelled

    def add(self, control: Callable[[], bool]) -> float | None:
        """Counts a failure. Returns the seconds to wait, or None if it was one too many."""
        self._failures += 1
        if self._failures == 1:
            is_up, self._retry_at = True, time.monotonic()
        else:
            is_up = self._failed_controls <= _EXCUSED and control()
            if not is_up:
                self._failed_controls += 1
        if self._failures == MAX_FAILURES:
            self.follows_learner = is_up
            self.end()
            return None
        # Counted from the first failure, so that a batch of simulators waits out an outage once.
        self._retry_at += _back_off(self._failures, self._retry_for)
        return 0.0 if is_up else max(self._retry_at - time.monotonic(), 0.0)


def verdict(error: BaseException, streak: ConsecutiveFailures) -> LearnerFailed | Stalled:
    if streak.follows_learner:
        return LearnerFailed(
            f"the simulator {FOLLOWS_LEARNER}: {one_line(error)} ({line_to_blame(error)})"
        )
    trace = hidden("".join(traceback.format_exception(error, limit=-3)).rstrip())
    place = line_to_blame(error)
    return Stalled(f"The simulator failed {MAX_FAILURES} times in a row, at {place}.\n{trace}")


def report(error: BaseException, wait: float) -> None:
    """Logs a failure. One that keeps coming back is logged each time that its count doubles."""
    _seen[place := line_to_blame(error)] += 1
    if wait or _seen[place].bit_count() == 1:
        so_far = f" ({_seen[place]:,} times so far)" if _seen[place] > 1 else ""
        logger.warning(f"The simulator raised {one_line(error)}{so_far}; restart in {wait:.1f}s.")


def _back_off(failures: int, retry_for: float) -> float:
    """Seconds to wait after this many failures in a row. The waits add up to `retry_for`."""
    waits = [6**index for index in range(MAX_FAILURES - 1)]
    return float(retry_for * waits[failures - 1] / sum(waits))
