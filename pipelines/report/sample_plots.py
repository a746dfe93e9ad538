"""The charts of quality control. They show samples and pairs, so the number of variants costs nothing."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE, MALE
from pipelines.qc.ledger import Ledger
from pipelines.qc.samples import Inspection
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.stats.sample_stats import evenly_spaced

_MOST_POINTS = 20_000
_DEGREES = {"duplicate": 0.354, "first degree": 0.177, "second degree": 0.0884}


@charts_for.register
def _sample_charts(inspection: Inspection) -> list[Chart]:
    return list(_charts(inspection))


def _charts(inspection: Inspection) -> Iterator[Chart]:
    ledger = inspection.ledger
    if "missing" in ledger.statistics:
        axes = _scatter(
            ledger, {"missing": "share of calls missing", "heterozygosity": "heterozygosity"}, "mind", "het"
        )
        yield _chart("Missing calls against heterozygosity", axes)
    if "sex_f" in ledger.statistics:
        yield _chart("X-chromosome F by recorded sex", _sex_histogram(ledger))
    if inspection.relatives is not None and len(pairs := inspection.relatives.pairs):
        axes = _new_axes("share of opposite homozygotes (IBS0)", "KING-robust kinship")
        shown = evenly_spaced(np.argsort(-pairs.kinship), _MOST_POINTS)
        shown = np.union1d(shown, np.flatnonzero(inspection.relatives.duplicates)[:_MOST_POINTS])
        _points(axes, pairs.ibs0[shown], pairs.kinship[shown], "C0")
        for degree, lowest in _DEGREES.items():
            axes.axhline(lowest, color="0.6", linestyle=":", linewidth=1)
            axes.text(1, lowest, degree, transform=axes.get_yaxis_transform(), ha="right", va="bottom", color="0.4")
        yield _chart(f"The {len(pairs):,} related pairs. Parents and children lie at the left edge", axes)
    if "pc2" in ledger.statistics:
        yield _chart("Ancestry components", _scatter(ledger, {"pc1": "PC1", "pc2": "PC2"}, "pca"))


def _new_axes(x_label: str, y_label: str) -> Axes:
    figure = new_figure()
    # Fixed margins: working them out would draw each figure twice.
    figure.set_layout_engine("none")
    axes = figure.add_axes((0.16, 0.13, 0.8, 0.83), xlabel=x_label, ylabel=y_label)
    axes.locator_params(nbins=5)
    return axes


def _chart(caption: str, axes: Axes) -> Chart:
    return Chart(caption, cast(Figure, axes.figure))


def _points(axes: Axes, x: NDArray[np.float64], y: NDArray[np.float64], colour: str, label: str = "") -> None:
    axes.plot(x, y, linestyle="", marker="o", markersize=3, markeredgewidth=0, alpha=0.6, color=colour, label=label)


def _scatter(ledger: Ledger, labels: dict[str, str], *steps: str) -> Axes:
    """Two statistics with their cut-offs, and in colour the samples that `steps` removed."""
    axes = _new_axes(*labels.values())
    x, y = (ledger.statistics[name] for name in labels)
    _points(axes, x, y, "0.45")
    removals = [check for check in ledger.checks if check.step in steps and len(check.removed)]
    for check, colour in zip(removals, ("C3", "C1"), strict=False):
        _points(axes, x[check.removed], y[check.removed], colour, f"removed: {check.step} ({len(check.removed):,})")
    for name, draw_line in zip(labels, (axes.axvline, axes.axhline), strict=True):
        for limit in ledger.limits[name]:
            draw_line(limit, color="C3", linestyle=":", linewidth=1)
    if removals:
        axes.legend(loc="upper right")
    return axes


def _sex_histogram(ledger: Ledger) -> Axes:
    axes = _new_axes("F", "samples")
    f = ledger.statistics["sex_f"]
    edges = np.linspace(np.nanmin(f, initial=0) - 0.02, 1.02, 61)
    for sex, name in ((FEMALE, "female"), (MALE, "male"), (0, "not recorded")):
        if len(values := f[(ledger.cohort.samples.sex == sex) & ~np.isnan(f)]):
            axes.stairs(np.histogram(values, edges)[0], edges, fill=True, alpha=0.6, label=name)
    # The square root keeps one mislabelled sample visible beside thousands.
    axes.set_yscale("function", functions=(lambda count: np.sqrt(np.maximum(count, 0)), np.square))
    for limit in ledger.limits["sex_f"]:
        axes.axvline(limit, color="C3", linestyle=":", linewidth=1)
    axes.legend(loc="upper center")
    return axes
