"""The committee's components, gene minimisation and votes in a training report."""

import numpy as np

from pipelines.learners.committee import Minimisation, Scree
from pipelines.report.page import Chart, charts_for, new_figure

_PANELS_PER_ROW = 4
_LONGEST_NAME = 22


@charts_for.register
def _scree_charts(scree: Scree) -> list[Chart]:
    figure = new_figure(4.6, 2.6)
    axes = figure.subplots()
    numbers = np.arange(1, len(scree.shares) + 1)
    axes.bar(numbers, scree.shares, label="each")
    axes.plot(numbers, scree.shares.cumsum(), marker=".", color="C1", label="so far")
    axes.set(
        xlabel="component", ylabel="share of the variance", ylim=(0, 1.02), xticks=numbers[:: len(numbers) // 15 + 1]
    )
    axes.legend()
    return [Chart("Variance held by the components, in the training rows", figure)]


@charts_for.register
def _minimisation_charts(minimisation: Minimisation) -> list[Chart]:
    return [_by_size(minimisation), *(_outputs(minimisation, at) for at in sorted({0, minimisation.best}))]


def _by_size(minimisation: Minimisation) -> Chart:
    figure = new_figure(8, 2.8)
    rankings, sizes = map(np.array, zip(*minimisation.options, strict=True))
    measures = {"squared error of the vote": minimisation.errors.mean(axis=1), "accuracy": minimisation.accuracies}
    for axes, (measure, values) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        for ranking in dict.fromkeys(rankings):
            axes.plot(sizes[rankings == ranking], values[rankings == ranking], marker="o", label=f"ranked by {ranking}")
        axes.axvline(sizes[minimisation.best], color="0.6", linestyle=":")
        axes.set(xscale="log", xlabel="features", ylabel=measure)
        axes.set_xticks(np.unique(sizes), map(str, np.unique(sizes)))
        axes.minorticks_off()
    axes.legend()
    return Chart("Error and accuracy in inner folds by number of features; the dotted line marks the choice", figure)


def _outputs(minimisation: Minimisation, at: int) -> Chart:
    """A panel for each output neuron, and in it a dot for each sample."""
    order = np.argsort(minimisation.labels, kind="stable")
    votes, labels, count = minimisation.votes[at, order], minimisation.labels[order], len(minimisation.classes)
    n_columns, n_rows = min(count, _PANELS_PER_ROW), -(-count // _PANELS_PER_ROW)
    figure = new_figure(8, 2.2 * n_rows)
    for label, name in enumerate(minimisation.classes):
        axes = figure.add_subplot(n_rows, n_columns, label + 1, xticks=(), yticks=(0, 0.5, 1))
        axes.axhline(0.5, color="0.7", linestyle=":")
        for rows, colour in ((labels != label, "0.6"), (labels == label, "C3")):
            axes.plot(np.flatnonzero(rows), votes[rows, label], ".", color=colour)
        axes.set_title(name[:_LONGEST_NAME], fontsize=9)
        axes.set(ylim=(min(0, votes.min()) - 0.05, max(1, votes.max()) + 0.05), xlabel="samples, by class")
    caption = (
        f"Each class's output with {minimisation.options[at].size:,} features, from the inner fold that left the "
        "sample out. The class's own samples are red, and should be near 1"
    )
    return Chart(caption, figure)
