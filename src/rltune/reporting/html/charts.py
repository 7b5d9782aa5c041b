"""Charts as Plotly's figures. None needs WebGL, so they draw in any browser and print."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from typing import Any, Self

import numpy as np

from rltune.store.stored import Points

# Okabe and Ito's, which stay distinct with colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#9c8a00", "#8064d8")
MUTED, LEADING = "#9aa3ad", "#d55e00"
BESIDE_LEADING = [x for x in COLOURS if x not in (LEADING, COLOURS[1])]  # both oranges
_GRID, _SHADE = "rgba(128,140,152,0.2)", "rgba(128,140,152,0.1)"  # for light and dark pages
_FEW_TICKS = 10
_MOST_POINTS, _MOST_DOTS = 300, 5000


def plain(text: object) -> str:
    """Escapes a label, since Plotly reads the tags in it."""
    return escape(str(text), quote=False)


@dataclass
class Chart:
    title: str
    x: str
    y: str = ""
    small: bool = False
    traces: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    _named: int = 0

    def figure(self) -> dict[str, Any]:
        def axis(name: str, title: str) -> dict[str, Any]:
            usual = {"title": {"text": plain(title)}, "gridcolor": _GRID, "zeroline": False}
            values = [x for trace in self.traces for x in trace[name[0]] if x is not None]
            return {name: usual | {"automargin": True} | _ticks(values) | self.layout.get(name, {})}

        layout = {
            "height": 220 if self.small else 380,
            "margin": {"l": 10, "r": 20, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12},
            "showlegend": self._named > 1,
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
            "hoverlabel": {"namelength": -1},
            **self.layout,
            **axis("xaxis", self.x),
            **axis("yaxis", self.y),
        }
        return {"data": self.traces, "layout": layout}

    def line(
        self, name: str, points: Points, colour: str | None = None, *, steps: bool = False
    ) -> Self:
        kept = _thinned(points, _MOST_POINTS)
        style = {"color": colour or self._next_colour(), "shape": "hv" if steps else "linear"}
        return self._add(name, kept, mode="lines" if len(kept) > 1 else "markers", line=style)

    def band(self, name: str, curves: Iterable[Points], *, steps: bool = False) -> Self:
        """The curves' median and range. Each counts from its first point on."""
        arrays = [np.array(sorted(curve), float) for curve in curves if curve]
        if not arrays:
            return self
        grid = np.array(
            _thinned(np.unique(np.concatenate([x[:, 0] for x in arrays])), _MOST_POINTS)
        )
        values = np.array([_resampled(curve, grid, steps=steps) for curve in arrays])
        low, middle, high = (f(values, 0).tolist() for f in (np.nanmin, np.nanmedian, np.nanmax))
        colour, at = self._next_colour(), grid.tolist()
        if len(arrays) > 1:
            top, bottom = (list(zip(at, side, strict=True)) for side in (high, low))
            outline = [*_stepped(top), *_stepped(bottom)[::-1]] if steps else [*top, *bottom[::-1]]
            shading = {"fill": "toself", "fillcolor": f"{colour}30", "legendgroup": plain(name)}
            self._add("", outline, mode="none", hoverinfo="skip", **shading)
        return self.line(name, list(zip(at, middle, strict=True)), colour, steps=steps)

    def dots(
        self, name: str, points: Points, labels: Sequence[str], colour: str | None = None
    ) -> Self:
        marker = {"color": colour or self._next_colour(), "size": 6, "opacity": 0.75}
        text = [plain(label) for label in _thinned(labels, _MOST_DOTS)]
        return self._add(
            name, _thinned(points, _MOST_DOTS), mode="markers", marker=marker, text=text
        )

    def strokes(
        self, name: str, paths: Iterable[Points], colour: str, width: float = 1, opacity: float = 1
    ) -> Self:
        """Many separate lines as one trace, which is far quicker to draw."""
        joined: list[Any] = [point for path in paths for point in (*path, (None, None))]
        style = {"line": {"color": colour, "width": width}, "opacity": opacity}
        return self._add(name, joined, mode="lines", hoverinfo="skip", **style)

    def bars(
        self, values: Mapping[str, float], intervals: Sequence[Sequence[float]] | None = None
    ) -> Self:
        sizes, places = list(values.values()), list(range(len(values)))
        trace: dict[str, Any] = {"type": "bar", "orientation": "h", "x": sizes, "y": places}
        if intervals:
            pairs = list(zip(sizes, intervals, strict=True))
            above, below = [high - x for x, (_, high) in pairs], [x - low for x, (low, _) in pairs]
            trace["error_x"] = {"array": above, "arrayminus": below}
        self.traces.append(trace | {"marker": {"color": COLOURS[4]}, "hoverinfo": "x"})
        ticks = {"tickvals": places, "ticktext": list(map(plain, values)), "autorange": "reversed"}
        self.layout |= {"yaxis": ticks, "height": 80 + 28 * len(values)}
        return self

    def stages(self, spans: Sequence[tuple[float, float, str]]) -> Self:
        """Names stretches of the x axis, and shades every other one."""
        self.layout["shapes"] = [
            {"type": "rect", "layer": "below", "yref": "paper", "y0": 0, "y1": 1}
            | {"x0": start, "x1": end, "line": {"width": 0}, "fillcolor": _SHADE}
            for start, end, _ in spans[1::2]
        ]
        self.layout["annotations"] = [
            {"x": (start + end) / 2, "y": 0, "yref": "paper", "yanchor": "bottom"}
            | {"text": plain(name), "showarrow": False}
            for start, end, name in spans
        ]
        return self

    def _add(self, name: str, points: Points, **style: Any) -> Self:
        x, y = ([point[index] for point in points] for index in (0, 1))
        named = {"name": plain(name), "showlegend": bool(name), "legendgroup": plain(name)}
        self.traces.append({"x": x, "y": y, **named, **style})
        if name:
            self._named += 1
        return self

    def _next_colour(self) -> str:
        return COLOURS[self._named % len(COLOURS)]


def _ticks(values: Sequence[float]) -> dict[str, Any]:
    """Counts get whole ticks and k or M. Other numbers are written out, never with a µ."""
    if not values or any(x % 1 for x in values):
        return {"exponentformat": "none", "separatethousands": True}
    return {"dtick": 1, "tickformat": ",d"} if max(values) - min(values) < _FEW_TICKS else {}


def _thinned(items: Any, most: int) -> list[Any]:
    """At most `most` of the items, evenly spaced and with both ends."""
    if len(items) <= most:
        return list(items)
    return [items[index] for index in np.linspace(0, len(items) - 1, most).round().astype(int)]


def _stepped(points: Points) -> list[tuple[float, float]]:
    return [each for (x, y), after in pairwise(points) for each in ((x, y), (after[0], y), after)]


def _resampled(curve: np.ndarray, grid: np.ndarray, *, steps: bool) -> Any:
    """The curve on `grid`. Its last value holds, or medians would drift to the slowest seeds."""
    x, y = curve.T
    if steps:
        return np.where(grid >= x[0], y[np.searchsorted(x, grid, "right") - 1], np.nan)
    return np.interp(grid, x, y, np.nan)
