"""The association step's plots in a training report."""

from pipelines.report.manhattan import plots_of
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.report.scatter import GUIDE_COLOUR, Scatter
from pipelines.stats.plot_points import PlotPoints


@charts_for.register
def _association_charts(points: PlotPoints) -> list[Chart]:
    return [_chart(plot) for plot in plots_of(points)]


def _chart(plot: Scatter) -> Chart:
    figure = new_figure(plot.width / 125, 3.2)
    axes = figure.subplots()
    for colour, x, y in plot.series:
        axes.plot(x, y, ".", color=colour, markersize=3)
    axes.plot(*zip(*plot.guide, strict=True), "--", color=GUIDE_COLOUR, linewidth=0.8)
    axes.set_xticks([x for x, _ in plot.x_ticks], [text for _, text in plot.x_ticks], fontsize=7)
    axes.set(xlim=(0, plot.limits[0]), ylim=(0, plot.limits[1]), xlabel=plot.labels[0], ylabel=plot.labels[1])
    return Chart(plot.caption, figure)
