"""Charts of the genotypes of selected variants, and of the quality of a VCF's calls."""

import numpy as np

from pipelines.data.call_quality import BINS, MEASURES, CallQuality
from pipelines.data.training import CASE_CONTROL
from pipelines.report.chart import (
    BLUE,
    GREY,
    RED,
    Area,
    Axis,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    Plot,
    boxes,
    charts_for,
    columns_named,
    histogram,
    segments,
)
from pipelines.report.svg import shortened
from pipelines.steps.l1 import GenotypeCounts

_AXIS_LABELS = {
    "GQ": "genotype quality (GQ)",
    "DP": "read depth (DP)",
    "MQ": "mapping quality (MQ)",
    "QD": "quality by depth (QD)",
}
_SIDES = tuple(zip((-0.2, 0.2), (BLUE, RED), CASE_CONTROL, strict=True))


@charts_for.register
def _quality_charts(quality: CallQuality) -> list[Chart]:
    plots = []
    for name, counts in zip(MEASURES, quality.histograms, strict=True):
        if not counts.any():
            continue
        shares, limit = np.trim_zeros(counts, "b") / counts.sum(), int(quality.filters.get(f"min_{name.lower()}", 0))
        across = Axis(_AXIS_LABELS[name], guides=[Guide(limit, colour=RED)] if 0 < limit < BINS else ())
        up = Axis("share of calls" if name in MEASURES[:2] else "share of records", start=0)
        plots.append(Plot([Area(*histogram(np.arange(len(shares) + 1.0), shares), GREY)], across, up, 200, 200))
    caption = (
        f"Before the GQ and DP filters (dotted). Values above {BINS - 1} are drawn at {BINS - 1}. "
        "A large file is sampled."
    )
    return [Chart(caption, plots)] if plots else []


@charts_for.register
def _genotype_charts(genotypes: GenotypeCounts) -> list[Chart]:
    names = [shortened(name, 24) for name in genotypes.names]
    return [_histograms(names, genotypes), _boxes(names, genotypes)]


def _histograms(names: list[str], genotypes: GenotypeCounts) -> Chart:
    x, plots = np.arange(4), []
    for name, counts in zip(names, genotypes.counts, strict=True):
        bars = [
            Area(*boxes(x + offset - 0.2, 0, x + offset + 0.2, group / group.sum()), colour, label)
            for group, (offset, colour, label) in zip(counts, _SIDES, strict=True)
        ]
        plots.append(Plot(bars, columns_named(["0", "1", "2", "missing"]), Axis(start=0, end=1), 180, 100, name))
    return Chart("Share of training rows by copies of the counted allele", plots)


def _boxes(names: list[str], genotypes: GenotypeCounts) -> Chart:
    marks: list[Mark] = []
    for place, counts in enumerate(genotypes.counts):
        for group, (offset, colour, label) in zip(counts, _SIDES, strict=True):
            if len(dosages := np.repeat(np.arange(3), group[:3])):
                x, (least, lower, median, upper, most) = place + offset, np.percentile(dosages, [0, 25, 50, 75, 100])
                marks += [
                    Line(*segments(x, [least, upper], x, [lower, most]), colour, width=1),
                    Line(*boxes(x - 0.15, lower, x + 0.15, upper), colour, width=1),
                    Line([x - 0.15, x + 0.15], median, colour, label, width=4),
                    Dots(x, dosages.mean(), colour),
                ]
    up = Axis("copies of the counted allele", start=-0.1, end=2.1, ticks=list(enumerate("012")))
    plot = Plot(marks, columns_named(names, slanted=True), up, 100 + 60 * len(names), 240)
    return Chart("Controls and cases in the training rows: range, quartiles and, as a dot, mean", [plot])
