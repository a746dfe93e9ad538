"""`genorisk qc`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, Subjects, assign_roles
from pipelines.data.training import UNLABELLED, Labels
from pipelines.errors import InputError
from pipelines.findings import Finding
from pipelines.qc.exclusions import named_samples
from pipelines.qc.ledger import HEAVY_LOSS, Check, check_rows
from pipelines.qc.settings import SampleQc, VariantFilters
from pipelines.runtime import Runtime
from pipelines.tasks.task import Inputs, Result, Task, write_json

if TYPE_CHECKING:
    from pipelines.qc.samples import Inspection


class QcTask(Task, VariantFilters, SampleQc, Roles):
    """Check samples, then variants, and write the cleaned PLINK fileset. A threshold of 0 turns its check off."""

    kind: Literal["qc"] = "qc"

    def check(self, inputs: Inputs) -> None:
        if inputs.dataset.cohort.features.kind != "variant":
            raise InputError("Quality control needs genotypes, and the data hold expression levels.")
        named_samples(self._subjects(inputs).cohort.samples, self)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.formats.plink import write_plink
        from pipelines.qc import tables
        from pipelines.qc.plink_ids import with_plink_ids
        from pipelines.qc.samples import inspect_samples
        from pipelines.report.page import write_page
        from pipelines.report.sample_plots import plots_of

        subjects = self._subjects(inputs)
        cohort = subjects.cohort
        found = inspect_samples(
            cohort,
            self,
            runtime.part(0, 0.6),
            declared_groups=subjects.groups,
            known_relatives=subjects.relatives,
            has_outcome=subjects.labels != UNLABELLED,
        )
        rows = found.ledger.rows
        status = subjects.labels[rows] if subjects.binary else np.full(len(rows), UNLABELLED, np.int8)
        runtime.report(0.6, "Filtering variants")
        with runtime.timed("variant_qc"):
            columns, variant_checks = self._filter_variants(subjects, found, status)
        checks = [*found.ledger.checks, *variant_checks]
        sizes = {
            "samples": {"loaded": len(cohort.samples), "kept": len(rows)},
            "variants": {"loaded": len(cohort.features), "kept": len(columns)},
        }
        outcome = "Kept " + " and ".join(f"{n['kept']:,} of {n['loaded']:,} {kind}" for kind, n in sizes.items()) + "."
        notes = [
            *subjects.notes,
            *found.warnings(),
            *found.label_conflicts(subjects.labels),
            *found.grouping.warnings(),
            *_variant_warnings(subjects, checks),
        ]

        cleaned = cohort.take_rows(rows).take_columns(columns)
        if inputs.dataset.format != "plink1":
            cleaned, renamed = with_plink_ids(cleaned)
            notes += renamed

        def write_fileset() -> None:
            with runtime.timed("write"):
                write_plink(out / "cleaned", cleaned, status)

        runtime.report(0.75, "Writing the cleaned fileset and the report")
        with runtime.pool() as pool:
            # Drawing holds the interpreter and writing hardly does, so they overlap well.
            writing = pool.submit(write_fileset)
            with runtime.timed("report"):
                tables.write_removed(out / "removed.tsv", cohort, checks)
                tables.write_samples(out / "samples.tsv", found)
                tables.write_related(out / "related.tsv", found)
                sections = [
                    Finding("Result", "\n".join([outcome, *notes]), check_rows(checks), plots_of(found)),
                    Finding("Groups", found.grouping.describe()),
                ]
                write_page(out / "report.html", f"genorisk qc: {self.profile}", sections)
            writing.result()
        group_sizes = np.bincount(found.grouping.groups)
        summary = {"profile": self.profile, **sizes}
        write_json(
            out / "qc.json",
            {
                **summary,
                "steps": check_rows(checks),
                "flags": {name: len(flagged) for name, flagged in found.ledger.flags.items()},
                "related_pairs": None if found.relatives is None else len(found.relatives.pairs),
                "groups": {
                    "count": len(group_sizes),
                    "largest": int(group_sizes.max()),
                    "cut_links": len(found.grouping.cut),
                },
                "notes": notes,
                "settings": self.model_dump(mode="json"),
                "seconds": runtime.seconds,
            },
        )
        return Result({**summary, "seconds": runtime.seconds}, check_rows(checks), [*notes, outcome])

    def _subjects(self, inputs: Inputs) -> Subjects:
        return assign_roles(inputs.dataset, self, need_labels=False, multiclass=True)

    def _filter_variants(
        self, subjects: Subjects, found: "Inspection", status: Labels
    ) -> tuple[NDArray[np.int64], list[Check]]:
        """The columns that stay and the checks, both numbered as in the whole cohort."""
        from pipelines.qc.variants import filter_variants

        survivors = subjects.cohort.take_rows(found.ledger.rows).take_columns(found.columns)
        filtered = filter_variants(survivors, status, self, self.profile, lambda _: found.structure)
        checks = [replace(check, removed=found.columns[check.removed]) for check in filtered.checks]
        return found.columns[filtered.kept], checks


def _variant_warnings(subjects: Subjects, checks: list[Check]) -> list[str]:
    lines = [
        f"The {check.step} filter removed {check.loss:.0%} of the variants."
        for check in checks
        if check.kind == "variant" and check.loss > HEAVY_LOSS
    ]
    if not isinstance(subjects.cohort.matrix, PackedMatrix):
        lines.append("The cleaned fileset holds hard calls: a dosage further than 0.1 from 0, 1 or 2 is missing in it.")
    return lines
