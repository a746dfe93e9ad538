"""Charts of the genotypes of selected variants, and of the quality of a VCF's calls."""

import numpy as np

from pipelines.data.call_quality import BINS, MEASURES, CallQuality
from pipelines.data.training import CASE_CONTROL
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.steps.l1 import GenotypeCounts

_AXIS_LABELS = {
    "GQ": "genotype quality (GQ)",
    "DP": "read depth (DP)",
    "MQ": "mapping quality (MQ)",
    "QD": "quality by depth (QD)",
}
_COLOURS = ("C0", "C3")
_PANELS_PER_ROW = 4
_LONGEST_NAME = 22


@charts_for.register
def _quality_charts(quality: CallQuality) -> list[Chart]:
    present = {name: counts for name, counts in zip(MEASURES, quality.histograms, strict=True) if counts.any()}
    if not present:
        return []
    figure = new_figure(2.4 * len(present), 2.4)
    for axes, (name, counts) in zip(figure.subplots(1, len(present), squeeze=False)[0], present.items(), strict=True):
        shares = np.trim_zeros(counts, "b") / counts.sum()
        axes.stairs(shares, fill=True, color="0.5")
        if 0 < (limit := int(quality.filters.get(f"min_{name.lower()}", 0))) < BINS:
            axes.axvline(limit, color="C3", linestyle=":")
        axes.set(xlabel=_AXIS_LABELS[name], ylabel="share of calls" if name in MEASURES[:2] else "share of records")
    caption = (
        f"Before the GQ and DP filters (dotted). Values above {BINS - 1} are drawn at {BINS - 1}. "
        "A large file is sampled."
    )
    return [Chart(caption, figure)]


@charts_for.register
def _genotype_charts(genotypes: GenotypeCounts) -> list[Chart]:
    names = [name[:_LONGEST_NAME] for name in genotypes.names]
    return [_histograms(names, genotypes), _boxes(names, genotypes)]


def _histograms(names: list[str], genotypes: GenotypeCounts) -> Chart:
    n_rows = -(-len(names) // _PANELS_PER_ROW)
    figure = new_figure(8, 0.4 + 1.4 * n_rows)
    for index, (name, counts) in enumerate(zip(names, genotypes.counts, strict=True)):
        axes = figure.add_subplot(n_rows, _PANELS_PER_ROW, index + 1, ylim=(0, 1), yticks=(0, 1))
        for offset, group, colour, label in zip((-0.2, 0.2), counts, _COLOURS, CASE_CONTROL, strict=True):
            axes.bar(np.arange(4) + offset, group / group.sum(), 0.4, color=colour, label=label)
        axes.set_xticks(range(4), ["0", "1", "2", "missing"])
        axes.set_title(name, fontsize=9)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return Chart("Share of training rows by copies of the counted allele", figure)


def _boxes(names: list[str], genotypes: GenotypeCounts) -> Chart:
    figure = new_figure(8, 3)
    axes = figure.subplots()
    for group, (offset, colour) in enumerate(zip((-0.2, 0.2), _COLOURS, strict=True)):
        axes.boxplot(
            [np.repeat(np.arange(3), counts[group, :3]) for counts in genotypes.counts],
            positions=np.arange(len(names)) + offset,
            widths=0.3,
            whis=(0, 100),
            showmeans=True,
            boxprops={"color": colour},
            medianprops={"color": colour, "linewidth": 2.5},
            meanprops={"marker": "o", "markersize": 4, "markerfacecolor": colour, "markeredgecolor": colour},
        )
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set(yticks=range(3), ylabel="copies of the counted allele")
    return Chart("Controls (blue) and cases (red) in the training rows: range, quartiles and, as a dot, mean", figure)
