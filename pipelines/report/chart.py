"""What a chart shows, in the data's own units. `pipelines.report.svg` draws it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import singledispatch
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ticks = Sequence[tuple[float, str]]

BLUE, ORANGE, RED, GREY, PALE = "#1f77b4", "#ff7f0e", "#c8372d", "#737373", "#d1d1d1"
COLOURS = (BLUE, ORANGE, "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf")
CHROMOSOME_COLOURS = "#27537f", "#7fa8cc"
DOTTED, DASHED = "2 3", "5 4"


@dataclass(frozen=True, eq=False)
class Mark:
    x: ArrayLike
    y: ArrayLike
    """A point with a NaN is left out, and ends a line or an outline."""
    colour: str = BLUE
    name: str = ""
    """For the legend."""


@dataclass(frozen=True, eq=False)
class Dots(Mark):
    _: KW_ONLY
    size: int = 7
    hollow: bool = False


@dataclass(frozen=True, eq=False)
class Line(Mark):
    _: KW_ONLY
    width: float = 1.8
    dashes: str = "none"


@dataclass(frozen=True, eq=False)
class Area(Mark):
    _: KW_ONLY
    opacity: float = 1


@dataclass(frozen=True, eq=False)
class Notes(Mark):
    _: KW_ONLY
    texts: Sequence[str]
    anchor: Literal["start", "middle"] = "middle"


@dataclass(frozen=True)
class Guide:
    """A line across the whole plot, at a place on one axis."""

    at: float
    name: str = ""
    colour: str = GREY
    dashes: str = DOTTED


@dataclass(frozen=True)
class Axis:
    label: str = ""
    _: KW_ONLY
    start: float | None = None
    end: float | None = None
    """By default, the axis holds every mark and guide with a little room."""
    ticks: Ticks | None = None
    """By default, round numbers. Across, a label that would run into the one before is left out."""
    slanted: bool = False
    """Turn the labels, so that all are shown."""
    guides: Sequence[Guide] = ()


@dataclass(frozen=True, eq=False)
class Plot:
    marks: Sequence[Mark]
    """Later ones lie on top."""
    x: Axis
    y: Axis
    width: int = 380
    height: int = 320
    """Of the space between the axes, in pixels."""
    title: str = ""


@dataclass(frozen=True, eq=False)
class Chart:
    caption: str
    plots: Sequence[Plot]
    """Side by side, four to a row, with one legend."""


@singledispatch
def charts_for(detail: object) -> Sequence[Chart]:
    """The charts of a finding's `detail`. The modules of this package register one function per type."""
    return []


@charts_for.register(list)
def _ready_made(charts: list[Chart]) -> list[Chart]:
    return charts


def columns_named(names: Sequence[str], label: str = "", *, slanted: bool = False) -> Axis:
    """With the names at 0, 1, 2 and so on."""
    return Axis(label, start=-0.5, end=len(names) - 0.5, ticks=list(enumerate(names)), slanted=slanted)


def rows_named(names: Sequence[str], label: str = "") -> Axis:
    """The same, from the top down."""
    return Axis(label, start=len(names) - 0.5, end=-0.5, ticks=list(enumerate(names)))


def interval_plot(rows: Mapping[str, tuple[float, Sequence[float], str]], x: Axis) -> Plot:
    """By name, an estimate with its interval and colour."""
    marks: list[Mark] = []
    for place, (estimate, interval, colour) in enumerate(rows.values()):
        marks += [Line(interval, place, colour, width=2.4), Dots(estimate, place, colour, size=10)]
    return Plot(marks, x, rows_named(list(rows)), 440, 32 * len(rows))


def segments(x_from: ArrayLike, y_from: ArrayLike, x_to: ArrayLike, y_to: ArrayLike) -> tuple[Floats, Floats]:
    """The points of a `Line` in separate pieces."""
    return _pieces((x_from, x_to), (y_from, y_to))


def boxes(left: ArrayLike, bottom: ArrayLike, right: ArrayLike, top: ArrayLike) -> tuple[Floats, Floats]:
    """The points of an `Area` or `Line` of rectangles."""
    return _pieces((left, right, right, left, left), (bottom, bottom, top, top, bottom))


def histogram(edges: Floats, heights: ArrayLike) -> tuple[Floats, Floats]:
    """The points of an `Area`."""
    return edges.repeat(2), np.pad(np.repeat(heights, 2), 1)


def _pieces(x: Iterable[ArrayLike], y: Iterable[ArrayLike]) -> tuple[Floats, Floats]:
    corners = np.column_stack(np.broadcast_arrays(*x, np.nan, *y, np.nan))
    across, up = np.hsplit(corners, 2)
    return across.ravel(), up.ravel()
