"""Amounts and names as people read them."""

import math
from collections.abc import Callable, Sequence

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, and with an exponent only where zeros would need counting."""
    short = f"{value:.{digits}g}"
    if not math.isfinite(value) or not 1e-4 <= abs(value) < 1e12:
        return short.replace("e-0", "e-").replace("e+", "e") if value else "0"
    if "e" not in short:
        return short
    return f"{value:,.0f}" if abs(value) >= 9999.5 else f"{value:.0f}"


def signed(value: float, digits: int = 3) -> str:
    return f"{'+' if value > 0 else ''}{number(value, digits)}"


def between(ends: Sequence[float], form: Callable[[float], str] = number) -> str:
    return " to ".join(map(form, ends))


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


def spread(amount: float, mean: float) -> str:
    """A deviation or an error, without an exponent or the rounding noise of its `mean`."""
    amount = amount if amount > 1e-9 * abs(mean) else 0.0
    return number(amount, 3)


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def unseen_collapse(share: float) -> str:
    return f"A collapse on up to {number(100 * share, 2)}% of runs could have gone unseen."


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a terminal obeys none of them."""
    return text.translate(_CONTROLS)


def short_name(reference: str) -> str:
    """`Name` of `./file.py:Name`, and any other id as it is."""
    return reference.rpartition(":")[2]
