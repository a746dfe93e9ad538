"""The sample checks' plots in a training report."""

from pipelines.qc.samples import Inspection
from pipelines.report.page import charts_for
from pipelines.report.sample_plots import plots_of

charts_for.register(Inspection, plots_of)
