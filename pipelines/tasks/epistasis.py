"""`genorisk epistasis`."""

from dataclasses import replace
from math import comb
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from pipelines.data.arrow import from_numpy, from_texts
from pipelines.data.roles import Roles, assign_roles
from pipelines.findings import Row
from pipelines.runtime import Runtime
from pipelines.stats.search_plan import EpistasisSettings
from pipelines.tasks.task import Inputs, Result, Task, write_json

_COLUMNS = "variants order n mutual_information k2 k2_gain pareto chi2 chi2_p associated interaction p_uncorrected p"
_PRINTED = ("variants", "mutual_information", "k2", "interaction", "p")
_MOST_DISTINCT = 20


class EpistasisTask(Task, EpistasisSettings, Roles):
    """Search all pairs or triples of variants for interactions. Does no QC of its own."""

    kind: Literal["epistasis"] = "epistasis"

    def check(self, inputs: Inputs) -> None:
        self.check_search(assign_roles(inputs.dataset, self).labelled().cohort)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.formats.tsv import write_tsv
        from pipelines.report.epistasis import search_charts
        from pipelines.report.page import write_page
        from pipelines.stats.epistasis import search_epistasis

        subjects = assign_roles(inputs.dataset, self).labelled()
        result = search_epistasis(subjects.cohort, subjects.labels, self, runtime.part(0, 0.95))
        runtime.report(0.95, "Writing the report")
        with runtime.timed("outputs"):
            rows = [result.row(found) for found in result.ranked]
            write_tsv(out / "interactions.tsv", {name: _column(rows, name) for name in _COLUMNS.split()})
            finding = replace(result.finding(), detail=search_charts(result))
            write_page(out / "report.html", "genorisk: epistasis", [finding])
        summary = {
            "samples": len(subjects.labels),
            "cases": int(subjects.labels.sum()),
            "variants": result.n_variants,
            "orders": list(result.orders),
            "combinations": sum(comb(result.n_variants, order) for order in result.orders),
            "alpha": self.alpha,
            "significant": len(result.significant),
            "interactions": [list(found.ids) for found in result.distinct(result.significant, _MOST_DISTINCT)],
            "seconds": runtime.seconds,
        }
        notes = [*subjects.notes, result.plan, result.verdict]
        write_json(out / "epistasis.json", {**summary, "notes": notes})
        return Result(summary, [{name: row[name] for name in _PRINTED} for row in rows[:10]], notes)


def _column(rows: list[Row], name: str) -> pa.Array:
    cells = [str(row[name]).lower() if isinstance(row[name], bool) else row[name] for row in rows]
    return from_texts(list(map(str, cells))) if cells and isinstance(cells[0], str) else from_numpy(np.array(cells))
