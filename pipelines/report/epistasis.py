"""Charts of an epistasis search."""

import numpy as np
from numpy.typing import NDArray

from pipelines.data.features import UNKNOWN, Features
from pipelines.report.chart import (
    BLUE,
    RED,
    Area,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    Notes,
    Plot,
    boxes,
    charts_for,
    columns_named,
)
from pipelines.report.svg import shortened
from pipelines.stats.epistasis import Epistasis
from pipelines.stats.search_plan import ORDER_NAMES

_MOST_HEAT_MAPS = 4
_PRIOR_SAMPLES = 2
_CELL = 76


@charts_for.register
def search_charts(result: Epistasis) -> list[Chart]:
    charts = [_pareto_chart(result, order) for order in result.orders]
    for found in result.distinct(result.significant or result.ranked[:1], _MOST_HEAT_MAPS):
        verdict = f"p = {found.p:.2g}" if found.p <= result.alpha else "not significant"
        features = result.cohort.features.take(np.array(found.columns))
        charts.append(heat_map(f"{', '.join(found.ids)}: {verdict}", features, found.table))
    return charts


def _pareto_chart(result: Epistasis, order: int) -> Chart:
    listed = sorted((found for found in result.ranked if found.order == order), key=lambda found: found.information)
    x, y = np.array([found.information for found in listed]), np.array([found.k2_gain for found in listed])
    front = np.array([found.on_front for found in listed], bool)
    significant = np.array([found.p <= result.alpha for found in listed], bool)
    marks = [Dots(x, y, "#a6a6a6", "top list", size=4), Line(x[front], y[front], name="Pareto front")]
    marks.append(Dots(x[front], y[front]))
    if significant.any():
        marks.append(Dots(x[significant], y[significant], RED, "significant interaction", size=14, hollow=True))
    plot = Plot(marks, Axis("mutual information (bits)"), Axis("K2 gain"))
    return Chart(f"Pareto front of {ORDER_NAMES[order]}: higher is better on both axes", [plot])


def heat_map(title: str, features: Features, table: NDArray[np.int64]) -> Chart:
    """One panel for each genotype of the first of three variants; the last runs across."""
    order, overall = len(features), table[:, 1].sum() / max(1, table.sum())
    names = [shortened(name, 24) for name in features.texts("id")]
    genotypes = list(map(_genotype_names, features.texts("counted_allele"), features.texts("other_allele")))
    across = columns_named(genotypes[-1], names[-1])
    up = columns_named(genotypes[-2], names[-2]) if order > 1 else columns_named([""])
    plots = []
    for index, panel in enumerate(table.reshape(-1, 3 if order > 1 else 1, 3, 2)):
        marks: list[Mark] = []
        for (y, x), size in np.ndenumerate(panel.sum(axis=2)):
            cases = panel[y, x, 1]
            # The colour of a cell with few samples is drawn towards the overall rate.
            excess = (cases + _PRIOR_SAMPLES * overall) / (size + _PRIOR_SAMPLES) - overall
            cell = boxes(x - 0.49, y - 0.49, x + 0.49, y + 0.49)
            marks.append(Area(*cell, RED if excess > 0 else BLUE, opacity=round(0.03 + abs(excess), 2)))
            texts = [f"{cases / size:.0%}", f"n={size}"] if size else ["none", ""]
            marks.append(Notes(x, [y + 0.1, y - 0.1], "black", texts=texts))
        heading = f"{names[0]}: {genotypes[0][index]}" if order == 3 else ""
        plots.append(Plot(marks, across, up, 3 * _CELL, len(panel) * _CELL, heading))
    return Chart(f"{title}. Case rate and samples of each genotype; red is above the overall rate.", plots)


def _genotype_names(counted: str, other: str) -> list[str]:
    if UNKNOWN in (counted, other) or len(counted + other) > 2:
        return ["0", "1", "2"]
    return [other + other, other + counted, counted + counted]
