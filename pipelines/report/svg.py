"""A chart as SVG. With matplotlib, drawing took longer than all the rest of a small job."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from pipelines.report.chart import Area, Axis, Chart, Dots, Floats, Line, Mark, Notes, Plot, Ticks

_PLOTS_PER_ROW = 4
_LETTER, _LINE = 7.4, 18
"""In pixels. A letter's width is that of the broadest common sans-serif font."""
_LONGEST_TEXT = 40
_MOST_SINGLE_DOTS = 500
_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def as_svg(chart: Chart) -> str:
    frames = [_Frame.of(plot) for plot in chart.plots]
    parts, width, height = [], 0.0, 0.0
    for first in range(0, len(frames), _PLOTS_PER_ROW):
        row, left = frames[first : first + _PLOTS_PER_ROW], 0.0
        for frame in row:
            parts.append(_moved(left + frame.left, height + frame.top, "".join(frame.drawn())))
            left += frame.width
        width, height = max(width, left), height + max(frame.height for frame in row)
    named = {mark.name: mark for plot in chart.plots for mark in plot.marks if mark.name}
    parts += [_moved(width, _LINE * line, _legend_entry(mark)) for line, mark in enumerate(named.values(), 1)]
    width += max((34 + _room_for(name) for name in named), default=0)
    height = max(height, _LINE * (len(named) + 1))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="sans-serif" font-size="12">{"".join(parts)}</svg>'
    )


def round_ticks(start: float, end: float, most: int = 8) -> Ticks:
    span = end - start
    unit = 10.0 ** math.floor(math.log10(span / most))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if span / (unit * factor) <= most)
    places = range(math.ceil(start / step - 1e-9), math.floor(end / step + 1e-9) + 1)
    return [(place * step, f"{place * step:.10g}") for place in places]


@dataclass(frozen=True)
class _Scale:
    """From an axis's values to pixels."""

    start: float
    end: float
    pixels: tuple[int, int]
    ticks: Ticks

    @classmethod
    def of(cls, axis: Axis, values: Sequence[Any], pixels: tuple[int, int], per_tick: int) -> "_Scale":
        given = [limit for limit in (axis.start, axis.end) if limit is not None]
        held = np.concatenate([*map(np.ravel, values), [guide.at for guide in axis.guides], given], dtype=float)
        held = held[np.isfinite(held)]
        low, high = (float(held.min()), float(held.max())) if len(held) else (0.0, 1.0)
        room = 0.05 * (high - low) if high - low > 1e-9 * abs(high) else 0.05 * abs(high) or 1
        start, end = low - room if axis.start is None else axis.start, high + room if axis.end is None else axis.end
        ticks = round_ticks(start, end, max(4, max(pixels) // per_tick)) if axis.ticks is None else axis.ticks
        return cls(start, end, pixels, [(at, text) for at, text in ticks if min(start, end) <= at <= max(start, end)])

    def __call__(self, values: Any) -> Any:
        first, last = self.pixels
        return first + (np.asarray(values, float) - self.start) * ((last - first) / (self.end - self.start))

    @property
    def widest_label(self) -> float:
        return max((_room_for(text) for _, text in self.ticks), default=0)


@dataclass(frozen=True)
class _Frame:
    """A plot with room for its labels. Its own pixels count from the top of the upright axis."""

    plot: Plot
    across: _Scale
    down: _Scale

    @classmethod
    def of(cls, plot: Plot) -> "_Frame":
        across = _Scale.of(plot.x, [mark.x for mark in plot.marks], (0, plot.width), 48)
        return cls(plot, across, _Scale.of(plot.y, [mark.y for mark in plot.marks], (plot.height, 0), 36))

    @property
    def left(self) -> float:
        overhang = 0.71 * self.across.widest_label * self.plot.x.slanted
        return max(12 + self.down.widest_label + _LINE * bool(self.plot.y.label), overhang)

    @property
    def top(self) -> float:
        return 10 + _LINE * bool(self.plot.title)

    @property
    def width(self) -> float:
        return self.left + self.plot.width + 24

    @property
    def height(self) -> float:
        labels = 0.71 * self.across.widest_label * self.plot.x.slanted
        return self.top + self.plot.height + 28 + labels + _LINE * bool(self.plot.x.label)

    def drawn(self) -> Iterator[str]:
        plot, width, height = self.plot, self.plot.width, self.plot.height
        for mark in plot.marks:
            x, y = np.broadcast_arrays(self.across(mark.x).ravel(), self.down(mark.y).ravel())
            yield _marked(mark, x, y)
        for guide in plot.x.guides:
            yield _stroke(f"M{self.across(guide.at):.1f} 0V{height}", guide.colour, dashes=guide.dashes)
        for guide in plot.y.guides:
            yield _stroke(f"M0 {self.down(guide.at):.1f}H{width}", guide.colour, dashes=guide.dashes)
            yield _text(width, self.down(guide.at) - 8, guide.name, "end", guide.colour)
        yield _stroke(f"M0 0V{height}H{width}")
        yield from self._ticks()
        yield _text(width / 2, -14, plot.title)
        yield _text(width / 2, self.height - self.top - 12, plot.x.label)
        yield _text(-self.down.widest_label - 20, height / 2, plot.y.label, turn=90)

    def _ticks(self) -> Iterator[str]:
        height, free_from = self.plot.height, -math.inf
        for at, text in self.down.ticks:
            yield _stroke(f"M0 {self.down(at):.1f}h-4") + _text(-7, self.down(at), text, "end")
        for at, text in self.across.ticks:
            x, reach = self.across(at), _room_for(text) / 2 + 2
            if self.plot.x.slanted:
                yield _stroke(f"M{x:.1f} {height}v4") + _text(x, height + 10, text, "end", turn=45)
            elif x - reach >= free_from:
                yield _stroke(f"M{x:.1f} {height}v4") + _text(x, height + 14, text)
                free_from = x + reach


def _marked(mark: Mark, x: Floats, y: Floats) -> str:
    """At these pixels."""
    known = np.isfinite(x) & np.isfinite(y)
    if isinstance(mark, Notes):
        return "".join(_text(x[at], y[at], mark.texts[at], mark.anchor, mark.colour) for at in np.flatnonzero(known))
    if isinstance(mark, Dots):
        return _dots(mark, x[known], y[known])
    moves = np.where(np.append(False, known[:-1]), "L", "M")[: len(known)]
    path = "".join(map("{}{:.1f} {:.1f}".format, moves[known], x[known].tolist(), y[known].tolist()))
    if isinstance(mark, Area):
        return f'<path d="{path}" fill="{mark.colour}" fill-opacity="{mark.opacity}"/>'
    assert isinstance(mark, Line)
    return _stroke(path, mark.colour, mark.width, mark.dashes)


def _dots(dots: Dots, x: Floats, y: Floats) -> str:
    if dots.hollow and len(x) > _MOST_SINGLE_DOTS:
        # Rings cannot be joined into strokes, so a crowd keeps one for each cell of four by four pixels.
        kept = np.sort(np.unique(np.rint(np.column_stack([x, y]) / 4), axis=0, return_index=True)[1])
        x, y = x[kept], y[kept]
    if dots.hollow or len(x) <= _MOST_SINGLE_DOTS:
        paint = f'fill="none" stroke="{dots.colour}" stroke-width="1.5"' if dots.hollow else f'fill="{dots.colour}"'
        circles = (f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{dots.size / 2}"/>' for x, y in zip(x, y, strict=True))
        return f"<g {paint}>{''.join(circles)}</g>"
    # A crowd gets one dot for each cell of two by two pixels, and neighbours in a column make one stroke.
    columns, rows = np.rint(x / 2).astype(int), np.rint(y / 2).astype(int)
    cells = np.zeros((columns.max() + 1, rows.max() + 1), np.bool_)
    cells[columns, rows] = True
    edges = np.diff(cells, axis=1, prepend=False, append=False).nonzero()
    strokes = zip(edges[0][::2].tolist(), edges[1][::2].tolist(), edges[1][1::2].tolist(), strict=True)
    path = "".join(f"M{2 * column} {2 * top}v{2 * (stop - top - 1)}" for column, top, stop in strokes)
    return f'<path d="{path}" stroke="{dots.colour}" stroke-width="{dots.size}" stroke-linecap="round"/>'


def _legend_entry(mark: Mark) -> str:
    x, y = {Dots: ([11], [0]), Area: ([3, 19, 19, 3], [-5, -5, 5, 5])}.get(type(mark), ([0, 22], [0, 0]))
    return _marked(mark, np.array(x, float), np.array(y, float)) + _text(28, 0, mark.name, "start")


def _stroke(path: str, colour: str = "black", width: float = 1, dashes: str = "none") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "black", turn: int = 0) -> str:
    placed = f'transform="translate({x:.1f} {y:.1f}) rotate({-turn})" y="4" text-anchor="{anchor}"'
    return text and f'<text {placed} fill="{colour}">{escape(_NOT_XML.sub(" ", shortened(text)))}</text>'


def shortened(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def _room_for(text: str) -> float:
    return _LETTER * len(shortened(text))


def _moved(x: float, y: float, content: str) -> str:
    # Half a pixel keeps the axes sharp.
    return f'<g transform="translate({round(x) + 0.5} {round(y) + 0.5})">{content}</g>'
