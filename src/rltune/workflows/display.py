"""Progress for people, on standard error."""

import shutil
import sys
import time

_LOG_EVERY = 5.0  # seconds between status lines where they cannot overwrite each other


class Display:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._shown = 0  # characters of the status line now on the terminal
        self._logged = time.monotonic()

    def say(self, *lines: str) -> None:
        self.clear()
        for line in lines:
            self._write(f"{line}\n")

    def status(self, line: str) -> None:
        if sys.stderr.isatty():
            line = line[: shutil.get_terminal_size().columns - 1]
            self._write(f"\r{line.ljust(self._shown)}")
            self._shown = len(line)
        elif time.monotonic() - self._logged >= _LOG_EVERY:
            self._logged = time.monotonic()
            self.say(line)

    def clear(self) -> None:
        if self._shown:
            self._write(f"\r{' ' * self._shown}\r")
            self._shown = 0

    def _write(self, text: str) -> None:
        if not self._quiet:
            print(text, end="", file=sys.stderr, flush=True)


class Relay(Display):
    """For a run within another, which shows its `line`."""

    def __init__(self, outer: Display, name: str) -> None:
        super().__init__(quiet=True)
        self._outer, self._name, self.line = outer, name, f"{name}: Starting"

    def say(self, *lines: str) -> None:
        self._outer.say(*(f"{self._name}: {line}" for line in lines))

    def status(self, line: str) -> None:
        self.line = f"{self._name}: {line}"


class Pace:
    """Timed from the first steps seen, which leaves the start-up out."""

    def __init__(self, total: int) -> None:
        self._total, self._since, self._first = total, 0.0, 0

    def __call__(self, done: int, now: float) -> str:
        """The end of a status line."""
        if not self._first:
            self._since, self._first = now, done
        if done <= self._first:
            return ""
        rate = (done - self._first) / (now - self._since)
        return f", {quantity(rate)} steps/s, at most {duration((self._total - done) / rate)} left"


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def quantity(amount: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if amount >= 0.9995 * size:
            return f"{amount / size:.3g}{suffix}"
    return f"{amount:.0f}"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
