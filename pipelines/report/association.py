"""The association step's plots in a training report."""

from pipelines.report.manhattan import plots_of
from pipelines.report.page import charts_for
from pipelines.stats.plot_points import PlotPoints

charts_for.register(PlotPoints, plots_of)
