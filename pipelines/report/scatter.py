"""A scatter plot of very many points, drawn as SVG. Importing matplotlib would take longer than a whole scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ticks = Sequence[tuple[float, str]]

GUIDE_COLOUR = "#b3402f"
HEIGHT = 380

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 14, 12, 44


@dataclass(frozen=True, eq=False)
class Scatter:
    """Both axes start at 0."""

    caption: str
    series: Sequence[tuple[str, Floats, Floats]]
    """Colour, x and y."""
    guide: tuple[tuple[float, float], tuple[float, float]]
    """The ends of a dashed line."""
    limits: tuple[float, float]
    labels: tuple[str, str]
    x_ticks: Ticks
    width: int


def round_ticks(limit: float) -> Ticks:
    unit = 10.0 ** math.floor(math.log10(limit / 8))
    step = next(unit * factor for factor in (1, 2, 5, 10) if limit / (unit * factor) <= 8)
    return [(index * step, f"{index * step:g}") for index in range(int(limit / step) + 1)]


def as_svg(plot: Scatter) -> str:
    right, floor = plot.width - _RIGHT, HEIGHT - _BOTTOM
    x_scale, y_scale = (right - _LEFT) / plot.limits[0], (floor - _TOP) / plot.limits[1]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{plot.width}" height="{HEIGHT}" '
        f'viewBox="0 0 {plot.width} {HEIGHT}" font-family="sans-serif" font-size="12" text-anchor="middle">'
    ]
    for colour, x, y in plot.series:
        # One dot for each cell of two by two pixels.
        cells = np.zeros((plot.width // 2 + 1, HEIGHT // 2 + 1), np.bool_)
        cells[np.rint((_LEFT + x * x_scale) / 2).astype(int), np.rint((floor - y * y_scale) / 2).astype(int)] = True
        # Neighbouring dots in a column make one stroke.
        edges = np.diff(cells, axis=1, prepend=False, append=False).nonzero()
        strokes = zip(edges[0][::2].tolist(), edges[1][::2].tolist(), edges[1][1::2].tolist(), strict=True)
        path = "".join(f"M{2 * column} {2 * top}v{2 * (stop - top - 1)}" for column, top, stop in strokes)
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="4" stroke-linecap="round"/>')
    guide = "L".join(f"{_LEFT + x * x_scale:.1f} {floor - y * y_scale:.1f}" for x, y in plot.guide)
    parts.append(f'<path d="M{guide}" stroke="{GUIDE_COLOUR}" stroke-dasharray="5 4"/>')
    parts.append(f'<path d="M{_LEFT - 3} {_TOP}V{floor + 3}H{right}" stroke="black" fill="none"/>')
    parts += [f'<text x="{_LEFT + x * x_scale:.1f}" y="{floor + 19}">{escape(text)}</text>' for x, text in plot.x_ticks]
    parts += [
        f'<text x="{_LEFT - 8}" y="{floor - y * y_scale + 4:.1f}" text-anchor="end">{text}</text>'
        for y, text in round_ticks(plot.limits[1])
    ]
    parts.append(f'<text x="{(_LEFT + right) / 2}" y="{HEIGHT - 6}">{escape(plot.labels[0])}</text>')
    parts.append(f'<text transform="translate(13 {(_TOP + floor) / 2}) rotate(-90)">{escape(plot.labels[1])}</text>')
    return "".join(parts) + "</svg>"
