"""The chart of the vote thresholds of JMI selection."""

from pipelines.report.chart import Axis, Chart, Dots, Guide, Line, Plot, charts_for
from pipelines.steps.jmi import Thresholds


@charts_for.register
def _threshold_charts(thresholds: Thresholds) -> list[Chart]:
    if thresholds.auc is None:
        return []
    votes = range(1, len(thresholds.auc) + 1)
    ticks = [(needed, f"{needed} ({size:,})") for needed, size in zip(votes, thresholds.n_variants, strict=True)]
    x = Axis("votes needed (variants kept)", ticks=ticks, slanted=True, guides=[Guide(thresholds.chosen)])
    plot = Plot([Line(votes, thresholds.auc), Dots(votes, thresholds.auc)], x, Axis("AUC inside the training rows"))
    return [Chart("The choice of the vote threshold", [plot])]
