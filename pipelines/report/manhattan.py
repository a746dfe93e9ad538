"""The Manhattan and QQ plots."""

import numpy as np

from pipelines.report.chart import CHROMOSOME_COLOURS, DASHED, RED, Axis, Chart, Dots, Guide, Line, Plot, charts_for
from pipelines.stats.plot_points import UNPLACED, PlotPoints

_HEIGHT_LABEL = "\N{MINUS SIGN}log10 p"


@charts_for.register
def plots_of(points: PlotPoints) -> list[Chart]:
    return [_manhattan(points), _qq(points)]


def _manhattan(points: PlotPoints) -> Chart:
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
    dots = [
        Dots(x[rank % 2 == side], points.heights[rank % 2 == side], colour, size=4)
        for side, colour in enumerate(CHROMOSOME_COLOURS)
    ]
    ticks = [] if names == [UNPLACED] else list(zip((starts + spans / 2).tolist(), names, strict=True))
    across = Axis("Chromosome" if ticks else "Place in the file", start=-end / 200, end=end, ticks=ticks)
    up = Axis(_HEIGHT_LABEL, start=0, guides=[Guide(points.bonferroni, colour=RED, dashes=DASHED)])
    caption = "Manhattan plot. The dashed line is the Bonferroni threshold; weak results are thinned."
    return Chart(caption, [Plot(dots, across, up, 720)])


def _qq(points: PlotPoints) -> Chart:
    diagonal = [0, points.expected.max()]
    marks = [
        Dots(points.expected, points.observed, CHROMOSOME_COLOURS[0], size=4),
        Line(diagonal, diagonal, RED, width=1, dashes=DASHED),
    ]
    plot = Plot(marks, Axis(f"Expected {_HEIGHT_LABEL}", start=0), Axis(f"Observed {_HEIGHT_LABEL}", start=0), 300)
    return Chart("QQ plot. Without association or bias, points follow the dashed line.", [plot])
