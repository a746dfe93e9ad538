"""The committee's components, gene minimisation and votes in a training report."""

import numpy as np

from pipelines.learners.committee import Minimisation, Scree
from pipelines.report.chart import (
    COLOURS,
    GREY,
    ORANGE,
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
)
from pipelines.report.svg import shortened


@charts_for.register
def _scree_charts(scree: Scree) -> list[Chart]:
    x, so_far = np.arange(len(scree.shares)), scree.shares.cumsum()
    marks = [
        Area(*boxes(x - 0.4, 0, x + 0.4, scree.shares), name="each"),
        Line(x, so_far, ORANGE, "so far"),
        Dots(x, so_far, ORANGE, size=5),
    ]
    across = columns_named([str(number) for number in x + 1], "component")
    plot = Plot(marks, across, Axis("share of the variance", start=0, end=1.02), height=230)
    return [Chart("Variance held by the components, in the training rows", [plot])]


@charts_for.register
def _minimisation_charts(minimisation: Minimisation) -> list[Chart]:
    return [_by_size(minimisation), *(_outputs(minimisation, at) for at in sorted({0, minimisation.best}))]


def _by_size(minimisation: Minimisation) -> Chart:
    rankings, sizes = map(np.array, zip(*minimisation.options, strict=True))
    x, ticks = np.log(sizes), [(np.log(size), str(size)) for size in np.unique(sizes)]
    across = Axis("features", ticks=ticks, guides=[Guide(x[minimisation.best])])
    measures = {"squared error of the vote": minimisation.errors.mean(axis=1), "accuracy": minimisation.accuracies}
    plots = []
    for measure, values in measures.items():
        marks: list[Mark] = []
        for ranking, colour in zip(dict.fromkeys(rankings), COLOURS, strict=False):
            points = x[rankings == ranking], values[rankings == ranking]
            marks += [Line(*points, colour, f"ranked by {ranking}"), Dots(*points, colour)]
        plots.append(Plot(marks, across, Axis(measure), 360, 250))
    return Chart("Error and accuracy in inner folds by number of features; the dotted line marks the choice", plots)


def _outputs(minimisation: Minimisation, at: int) -> Chart:
    """A panel for each output neuron, and in it a dot for each sample."""
    order = np.argsort(minimisation.labels, kind="stable")
    votes, labels = minimisation.votes[at, order], minimisation.labels[order]
    across = Axis("samples, by class", ticks=())
    up = Axis(start=min(0, votes.min()) - 0.05, end=max(1, votes.max()) + 0.05, guides=[Guide(0.5)])
    plots = []
    for label, name in enumerate(minimisation.classes):
        sides = (labels != label, GREY), (labels == label, RED)
        marks = [Dots(np.flatnonzero(rows), votes[rows, label], colour, size=5) for rows, colour in sides]
        plots.append(Plot(marks, across, up, 190, 180, shortened(name, 24)))
    caption = (
        f"Each class's output with {minimisation.options[at].size:,} features, from the inner fold that left the "
        "sample out. The class's own samples are red, and should be near 1"
    )
    return Chart(caption, plots)
