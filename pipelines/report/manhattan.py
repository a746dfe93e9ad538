"""The Manhattan and QQ plots. They are made without matplotlib, whose import takes longer than a scan."""

import numpy as np

from pipelines.report.html import Picture
from pipelines.report.scatter import Guide, Scatter, Series, Ticks, as_picture, round_ticks
from pipelines.stats.plot_points import UNPLACED, PlotPoints

_COLOURS = "#27537f", "#7fa8cc"
_HEIGHT_LABEL = "\N{MINUS SIGN}log10 p"


def plots_of(points: PlotPoints) -> list[Picture]:
    return [as_picture(_manhattan(points)), as_picture(_qq(points))]


def _manhattan(points: PlotPoints) -> Scatter:
    present, rank = np.unique(points.chromosomes, return_inverse=True)
    firsts, lasts = np.full(len(present), np.iinfo(np.int64).max), np.zeros(len(present), np.int64)
    np.minimum.at(firsts, rank, points.positions)
    np.maximum.at(lasts, rank, points.positions)
    names = [points.chromosome_names[index] for index in present]
    spans, stretch = lasts - firsts + 1.0, np.ones(len(present))
    if names[-1] == UNPLACED and len(names) > 1:
        stretch[-1] = 0.08 * spans[:-1].sum() / spans[-1]
    spans *= stretch
    spans += spans.sum() * min(0.004, 0.2 / len(present))
    starts, end = np.cumsum(spans) - spans, float(spans.sum())
    x = starts[rank] + (points.positions - firsts[rank]) * stretch[rank]
    return Scatter(
        "Manhattan plot. The dashed line is the Bonferroni threshold; weak results are thinned.",
        [Series(colour, x[rank % 2 == side], points.heights[rank % 2 == side]) for side, colour in enumerate(_COLOURS)],
        [Guide((0, points.bonferroni), (end, points.bonferroni))],
        (end, 1.05 * max(points.heights.max(), points.bonferroni)),
        ("Place in the file" if names == [UNPLACED] else "Chromosome", _HEIGHT_LABEL),
        [] if names == [UNPLACED] else _legible(list(zip((starts + spans / 2).tolist(), names, strict=True)), end),
        800,
    )


def _legible(ticks: Ticks, end: float) -> Ticks:
    """Without the labels that would run into the one before."""
    kept, free_from = [], -end
    for x, text in ticks:
        half_width = end * (len(text) + 0.5) / 200
        if x - half_width >= free_from:
            kept.append((x, text))
            free_from = x + half_width
    return kept


def _qq(points: PlotPoints) -> Scatter:
    end = 1.05 * float(points.expected.max())
    return Scatter(
        "QQ plot. Without association or bias, points follow the dashed line.",
        [Series(_COLOURS[0], points.expected, points.observed)],
        [Guide((0, 0), (end, end))],
        (end, max(1.05 * points.observed.max(), end)),
        (f"Expected {_HEIGHT_LABEL}", f"Observed {_HEIGHT_LABEL}"),
        round_ticks(end),
        380,
    )
