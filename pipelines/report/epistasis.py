"""Charts of an epistasis search, of MDR's table and of subtypes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from pipelines.data.features import UNKNOWN, Features
from pipelines.learners.mdr import MdrTable
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.stats.epistasis import Epistasis
from pipelines.stats.search_plan import ORDER_NAMES
from pipelines.steps.subtypes import Subtypes

_MOST_HEAT_MAPS = 4
_PRIOR_SAMPLES = 2
_LEGEND = "Case rate and samples of each genotype; red is above the overall rate."


@charts_for.register
def _search_charts(result: Epistasis) -> list[Chart]:
    charts = [_pareto_chart(result, order) for order in result.orders]
    for found in result.distinct(result.significant or result.ranked[:1], _MOST_HEAT_MAPS):
        figure = _heat_map(result.cohort.features.take(np.array(found.columns)), found.table)
        verdict = f"p = {found.p:.2g}" if found.p <= result.alpha else "not significant"
        charts.append(Chart(f"{', '.join(found.ids)}: {verdict}. {_LEGEND}", figure))
    return charts


@charts_for.register
def _mdr_charts(model: MdrTable) -> list[Chart]:
    return [Chart(f"{', '.join(model.features.texts('id'))}. {_LEGEND}", _heat_map(model.features, model.table))]


@charts_for.register
def _subtype_charts(subtypes: Subtypes) -> list[Chart]:
    centres, ids = subtypes.centres[:, :30], subtypes.ids[:30]
    figure = new_figure(2.6 + 0.3 * len(ids), 1.6 + 0.3 * len(centres))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(centres, cmap="Blues", vmin=0, vmax=2, aspect="auto"))
    axes.set_xticks(range(len(ids)), [_short(name) for name in ids], rotation=90)
    axes.set_yticks(range(len(centres)), [f"subtype {number + 1}" for number in range(len(centres))])
    return [Chart("Mean dosage of each subtype's training cases", figure)]


def _fixed_figure(width: float, height: float, **margins: float) -> Figure:
    """Automatic layout draws a figure twice, which a search of a second or two would notice."""
    figure = new_figure(width, height)
    figure.set_layout_engine(None)
    figure.subplots_adjust(**margins)
    return figure


def _pareto_chart(result: Epistasis, order: int) -> Chart:
    listed = [found for found in result.ranked if found.order == order]
    figure = _fixed_figure(4.6, 3.4, left=0.15, right=0.96, bottom=0.14, top=0.96)
    axes = figure.subplots()
    layers: list[tuple[str, list[Any], dict[str, Any]]] = [
        ("top list", listed, {"linestyle": "", "marker": ".", "markersize": 3, "color": "0.65"}),
        ("Pareto front", [found for found in listed if found.on_front], {"marker": "o", "markersize": 4}),
        (
            "significant interaction",
            [found for found in listed if found.p <= result.alpha],
            {"linestyle": "", "marker": "o", "markersize": 9, "color": "C3", "fillstyle": "none"},
        ),
    ]
    for label, members, style in layers:
        if members:
            axes.plot(
                *np.array(sorted((found.information, found.k2_gain) for found in members)).T, label=label, **style
            )
    axes.set(xlabel="mutual information (bits)", ylabel="K2 gain")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4))
    if listed:
        axes.legend(loc="upper left")
    return Chart(f"Pareto front of {ORDER_NAMES[order]}: higher is better on both axes", figure)


def _heat_map(features: Features, table: NDArray[np.int64]) -> Figure:
    """One panel for each genotype of the first of three variants; the last runs across."""
    order, overall = len(features), table[:, 1].sum() / max(1, table.sum())
    names = [_short(name) for name in features.texts("id")]
    alleles = zip(features.texts("counted_allele"), features.texts("other_allele"), strict=True)
    genotypes = [_genotype_names(*pair) for pair in alleles]
    panels = table.reshape(-1, 3 if order > 1 else 1, 3, 2)
    width = 1 + 2.3 * len(panels)
    figure = _fixed_figure(width, 3.1, left=0.7 / width, right=0.98, bottom=0.16, top=0.9, wspace=0.08)
    for index, axes in enumerate(figure.subplots(1, len(panels), squeeze=False)[0]):
        cases, sizes = panels[index, :, :, 1], panels[index].sum(axis=2)
        # The colour of a cell with few samples is drawn towards the overall rate.
        excess = (cases + _PRIOR_SAMPLES * overall) / (sizes + _PRIOR_SAMPLES) - overall
        axes.pcolormesh(excess, cmap="RdBu_r", vmin=-0.8, vmax=0.8, edgecolors="white")
        for (row, column), size in np.ndenumerate(sizes):
            text = f"{cases[row, column] / size:.0%}\nn={size}" if size else "none"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center")
        axes.set(xlabel=names[-1], yticks=[], title=f"{names[0]}: {genotypes[0][index]}" if order == 3 else "")
        axes.set_xticks([0.5, 1.5, 2.5], genotypes[-1])
        if order > 1 and not index:
            axes.set_yticks([0.5, 1.5, 2.5], genotypes[-2])
            axes.set_ylabel(names[-2])
    return figure


def _genotype_names(counted: str, other: str) -> list[str]:
    if UNKNOWN in (counted, other) or len(counted + other) > 2:
        return ["0", "1", "2"]
    return [other + other, other + counted, counted + counted]


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:21]}..."
