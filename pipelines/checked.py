"""The labelled samples that pass the label-free checks, ready to be split."""

from dataclasses import dataclass, replace

from pipelines.data.roles import Subjects
from pipelines.findings import Finding
from pipelines.qc.samples import Inspection, check_samples
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.split import Rows, Shares, Split, split_around

SHARE_OF_A_JOB = 0.05


@dataclass(frozen=True, eq=False)
class Checked:
    subjects: Subjects
    """Grouped as test sets need."""
    rows: Rows
    """Which of the original samples they are."""
    fine_groups: Rows
    findings: tuple[Finding, ...]
    inspection: Inspection

    def of_kept(self, by_sample: Rows | None) -> Rows | None:
        return None if by_sample is None else by_sample[self.rows]

    def split_around(self, test: Rows, shares: Shares, seed: int) -> Split:
        return split_around(replace(self.subjects, groups=self.fine_groups), test, shares, seed)


def check_subjects(subjects: Subjects, recipe: Recipe, runtime: Runtime) -> Checked:
    with runtime.timed("sample_qc"):
        inspection = check_samples(
            subjects.cohort,
            recipe.qc,
            runtime,
            declared_groups=subjects.groups,
            known_relatives=subjects.relatives,
            has_outcome=subjects.labels >= 0,
        )
    runtime.report(1, "Checked samples")
    conflicts = [Finding("Duplicates", text) for text in inspection.label_conflicts(subjects.labels)]
    labelled = subjects.labels[inspection.ledger.rows] >= 0
    rows, grouping = inspection.ledger.rows[labelled], inspection.grouping
    kept = subjects.take_rows(rows)
    kept = replace(kept, cohort=kept.cohort.take_columns(inspection.columns), groups=grouping.groups[labelled])
    return Checked(kept, rows, grouping.fine_groups[labelled], (*inspection.findings(), *conflicts), inspection)
