"""The chart of the cases' subtypes."""

import numpy as np

from pipelines.report.chart import BLUE, Area, Chart, Mark, Notes, Plot, boxes, charts_for, columns_named, rows_named
from pipelines.steps.subtypes import Subtypes

_MOST_VARIANTS = 30


@charts_for.register
def _subtype_charts(subtypes: Subtypes) -> list[Chart]:
    centres, ids = subtypes.centres[:, :_MOST_VARIANTS], subtypes.ids[:_MOST_VARIANTS]
    marks: list[Mark] = []
    for (y, x), dosage in np.ndenumerate(centres):
        marks.append(Area(*boxes(x - 0.5, y - 0.5, x + 0.5, y + 0.5), BLUE, opacity=round(0.4 * float(dosage), 2)))
        marks.append(Notes(x, y, "black", texts=[f"{dosage:.1f}"]))
    rows = rows_named([f"subtype {number + 1}" for number in range(len(centres))])
    plot = Plot(marks, columns_named(ids, slanted=True), rows, 32 * len(ids), 32 * len(centres))
    return [Chart("Mean dosage of each subtype's training cases", [plot])]
