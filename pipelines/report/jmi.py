"""The chart of the vote thresholds of JMI selection."""

from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.steps.jmi import Thresholds


@charts_for.register
def _threshold_charts(thresholds: Thresholds) -> list[Chart]:
    if thresholds.auc is None:
        return []
    votes = range(1, len(thresholds.auc) + 1)
    figure = new_figure()
    axes = figure.subplots()
    axes.plot(votes, thresholds.auc, marker="o")
    axes.axvline(thresholds.chosen, color="grey", linestyle=":")
    axes.set_xticks(votes, [f"{needed}\n{size:,}" for needed, size in zip(votes, thresholds.n_variants, strict=True)])
    axes.set(xlabel="Votes needed, and variants kept", ylabel="AUC inside the training rows")
    return [Chart("The choice of the vote threshold", figure)]
