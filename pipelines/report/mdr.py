"""The chart of MDR's table."""

from pipelines.learners.mdr import MdrTable
from pipelines.report.chart import Chart, charts_for
from pipelines.report.epistasis import heat_map


@charts_for.register
def _mdr_charts(model: MdrTable) -> list[Chart]:
    return [heat_map(", ".join(model.features.texts("id")), model.features, model.table)]
