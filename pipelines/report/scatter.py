"""A scatter plot of very many points, drawn as SVG. Importing matplotlib would take longer than a whole scan."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.report.html import Picture

Floats = NDArray[np.float64]
Point = tuple[float, float]
Ticks = Sequence[tuple[float, str]]

GUIDE_COLOUR = "#b3402f"
HEIGHT = 380

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 14, 12, 44
_LINE = 15


@dataclass(frozen=True, eq=False)
class Series:
    colour: str
    x: Floats
    y: Floats
    """A point with a NaN is left out."""
    name: str = ""
    """For the legend."""
    filled: bool = False
    """The points are the corners of an area."""


@dataclass(frozen=True)
class Guide:
    """A dashed line."""

    start: Point
    end: Point
    name: str = ""


@dataclass(frozen=True, eq=False)
class Scatter:
    caption: str
    series: Sequence[Series]
    guides: Sequence[Guide]
    limits: Point
    labels: tuple[str, str]
    x_ticks: Ticks
    width: int
    origin: Point = (0, 0)
    y_ticks: Ticks = ()
    """By default, round numbers."""


def round_ticks(limit: float, start: float = 0) -> Ticks:
    span = limit - start
    unit = 10.0 ** math.floor(math.log10(span / 8))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 8)
    return [
        (index * step, f"{index * step:g}") for index in range(math.ceil(start / step), math.floor(limit / step) + 1)
    ]


def as_picture(plot: Scatter) -> Picture:
    named = [series for series in plot.series if series.name]
    right, ceiling, floor = plot.width - _RIGHT, _TOP + _LINE * len(named), HEIGHT - _BOTTOM
    (x_start, y_start), (x_end, y_end) = plot.origin, plot.limits

    def across(x: Any) -> Any:
        return _LEFT + (x - x_start) * ((right - _LEFT) / (x_end - x_start))

    def down(y: Any) -> Any:
        return floor - (y - y_start) * ((floor - ceiling) / (y_end - y_start))

    def through(points: Iterable[Point]) -> str:
        return "M" + "L".join(f"{across(x):.1f} {down(y):.1f}" for x, y in points)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{plot.width}" height="{HEIGHT}" '
        f'viewBox="0 0 {plot.width} {HEIGHT}" font-family="sans-serif" font-size="12" text-anchor="middle">'
    ]
    for series in plot.series:
        if series.filled:
            outline = through(zip(series.x, series.y, strict=True))
            parts.append(f'<path d="{outline}" fill="{series.colour}" fill-opacity="0.6"/>')
        else:
            dots = _dots(across(series.x), down(series.y), plot.width)
            parts.append(f'<path d="{dots}" stroke="{series.colour}" stroke-width="4" stroke-linecap="round"/>')
    for guide in plot.guides:
        parts.append(f'<path d="{through([guide.start, guide.end])}" stroke="{GUIDE_COLOUR}" stroke-dasharray="5 4"/>')
        if guide.name:
            parts.append(_note(across(guide.end[0]), down(guide.end[1]) - 4, guide.name, GUIDE_COLOUR))
    parts += [_note(right, _LINE * line, it.name, it.colour) for line, it in enumerate(named, 1)]
    parts.append(f'<path d="M{_LEFT - 3} {ceiling}V{floor + 3}H{right}" stroke="black" fill="none"/>')
    parts += [f'<text x="{across(x):.1f}" y="{floor + 19}">{escape(text)}</text>' for x, text in plot.x_ticks]
    parts += [_note(_LEFT - 8, down(y) + 4, text) for y, text in plot.y_ticks or round_ticks(y_end, y_start)]
    parts.append(f'<text x="{(_LEFT + right) / 2}" y="{HEIGHT - 6}">{escape(plot.labels[0])}</text>')
    parts.append(f'<text transform="translate(13 {(_TOP + floor) / 2}) rotate(-90)">{escape(plot.labels[1])}</text>')
    return Picture(plot.caption, "svg+xml", "".join([*parts, "</svg>"]).encode())


def _dots(x: Floats, y: Floats, width: int) -> str:
    """A path with one dot for each cell of two by two pixels."""
    known = np.isfinite(x + y)
    cells = np.zeros((width // 2 + 1, HEIGHT // 2 + 1), np.bool_)
    cells[np.rint(x[known] / 2).astype(int), np.rint(y[known] / 2).astype(int)] = True
    # Neighbouring dots in a column make one stroke.
    edges = np.diff(cells, axis=1, prepend=False, append=False).nonzero()
    strokes = zip(edges[0][::2].tolist(), edges[1][::2].tolist(), edges[1][1::2].tolist(), strict=True)
    return "".join(f"M{2 * column} {2 * top}v{2 * (stop - top - 1)}" for column, top, stop in strokes)


def _note(right: float, y: float, text: str, colour: str = "black") -> str:
    return f'<text x="{right:.1f}" y="{y:.1f}" text-anchor="end" fill="{colour}">{escape(text)}</text>'
