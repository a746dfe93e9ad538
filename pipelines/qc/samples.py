"""The sample checks that come before the split. They see no labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.pairs import Pairs
from pipelines.data.training import UNLABELLED, Labels
from pipelines.errors import some_of
from pipelines.findings import Finding
from pipelines.qc import outliers
from pipelines.qc.calls import has_map, nearest_calls
from pipelines.qc.exclusions import check_places, named_samples
from pipelines.qc.groups import Grouping, build_groups
from pipelines.qc.ledger import HEAVY_LOSS, Ledger, check_rows
from pipelines.qc.relatives import Relatives, pruned_columns, remove_duplicates, remove_relatives
from pipelines.qc.settings import SampleQc
from pipelines.runtime import Runtime
from pipelines.stats.pca import fit_ancestry


@dataclass(frozen=True, eq=False)
class Inspection:
    """All that the checks found out."""

    settings: SampleQc
    ledger: Ledger
    columns: NDArray[np.int64]
    relatives: Relatives | None
    grouping: Grouping

    @property
    def structure(self) -> NDArray[np.float64] | None:
        """The survivors' scores on the components that stand out from noise."""
        if self.ledger.structure is not None:
            return self.ledger.structure[self.ledger.rows]
        ancestry = fit_ancestry(self.ledger.remaining)
        return None if ancestry is None else ancestry.structure

    def warnings(self) -> list[str]:
        lines = [
            f"The {check.step} check removed {len(check.removed):,} of {len(check.removed) + check.left:,} samples "
            f"({check.loss:.0%})." + " The safe profile adapts its checks to the cohort." * self.settings.to_the_letter
            for check in self.ledger.checks
            if check.kind == "sample" and check.step != "excluded" and check.loss > HEAVY_LOSS
        ]
        flagged = {name: int(np.isin(rows, self.ledger.rows).sum()) for name, rows in self.ledger.flags.items()}
        if kept := ", ".join(f"{name} {count:,}" for name, count in flagged.items() if count):
            lines.append(f"Samples flagged and kept: {kept}.")
        return lines

    def label_conflicts(self, labels: Labels) -> list[str]:
        """A sentence on duplicates whose outcomes differ, if there are any. `labels` are those of every sample."""
        if self.relatives is None:
            return []
        pairs, ids = self.relatives.pairs.take(self.relatives.duplicates), self.ledger.cohort.samples.id
        first, second = labels[pairs.first], labels[pairs.second]
        pairs = pairs.take((first != second) & (first != UNLABELLED) & (second != UNLABELLED))
        names = [f"{ids[one]} = {ids[other]}" for one, other in zip(pairs.first, pairs.second, strict=True)]
        return [
            f"{len(names):,} duplicate pairs differ in their outcome ({some_of(names)}). Unless they are identical "
            "twins, samples were mixed up: correct the outcome, or leave both out with the setting exclude."
        ] * bool(names)

    def findings(self) -> tuple[Finding, Finding]:
        ledger = self.ledger
        outcome = (
            f"{len(ledger.rows):,} of {len(ledger.cohort.samples):,} samples pass the {self.settings.profile} profile."
        )
        return (
            Finding("Sample checks", "\n".join([outcome, *self.warnings()]), check_rows(ledger.checks), self),
            Finding("Groups", self.grouping.describe()),
        )


def check_samples(
    cohort: Cohort,
    settings: SampleQc,
    runtime: Runtime,
    *,
    declared_groups: NDArray[np.int64] | None = None,
    known_relatives: Pairs | None = None,
    has_outcome: NDArray[np.bool_] | None = None,
) -> Inspection:
    """The checks ahead of a recipe. Of a table without a map, `safe` removes nobody unless a threshold is set."""
    if settings.profile == "safe" and not has_map(cohort.features):
        unset = [
            name for name in ("max_sample_missing", "het_sd", "duplicate_pi_hat") if getattr(settings, name) is None
        ]
        settings = settings.model_copy(update=dict.fromkeys(unset, 0.0))
    return inspect_samples(
        cohort,
        settings,
        runtime,
        declared_groups=declared_groups,
        known_relatives=known_relatives,
        has_outcome=has_outcome,
    )


def inspect_samples(
    cohort: Cohort,
    settings: SampleQc,
    runtime: Runtime,
    *,
    declared_groups: NDArray[np.int64] | None = None,
    known_relatives: Pairs | None = None,
    has_outcome: NDArray[np.bool_] | None = None,
) -> Inspection:
    """Run each check on the survivors of the one before, then group those who are left."""
    default_loss = 0 if settings.to_the_letter else HEAVY_LOSS
    max_loss = default_loss if settings.max_loss is None else settings.max_loss
    ledger = Ledger(cohort, np.arange(len(cohort.samples)), max_loss, has_outcome)
    if settings.exclude or settings.exclude_pattern:
        named = named_samples(cohort.samples, settings)
        ledger.remove("excluded", named, "named by the user", "exclude or exclude_pattern", guarded=False)
    columns, relatives = np.arange(len(cohort.features)), None
    if cohort.features.kind == "variant" and len(columns):
        ledger.checks.append(check_places(cohort.features, settings))
        if len(ledger.checks[-1].removed):
            columns = np.delete(columns, ledger.checks[-1].removed)
            cohort = cohort.take_columns(columns)
        ledger.cohort = replace(cohort, matrix=nearest_calls(cohort.matrix))
        relatives = _run_checks(ledger, settings, runtime)

    duplicates = measured = doubtful = None
    # The protocol leaves no related pair, and the samples that it removed could connect everyone else.
    if relatives is not None and not settings.to_the_letter:
        duplicates, measured, doubtful = (
            relatives.pairs.take(which).as_links()
            for which in (relatives.duplicates, ~relatives.doubtful, relatives.doubtful)
        )
    with runtime.timed("qc_groups"):
        grouping = build_groups(
            cohort.samples,
            ledger.rows,
            declared=declared_groups,
            family_ids=settings.family_ids,
            duplicates=duplicates,
            measured=measured,
            doubtful=doubtful,
            known=known_relatives,
        )
    return Inspection(settings, ledger, columns, relatives, grouping)


def _run_checks(ledger: Ledger, settings: SampleQc, runtime: Runtime) -> Relatives | None:
    with runtime.timed("qc_counts"):
        outliers.check_sex(ledger, settings, runtime.part(0, 0.02))
        outliers.check_missing(ledger, settings, runtime.part(0.02, 0.2))
    if settings.to_the_letter:
        outliers.check_heterozygosity(ledger, settings)
        relatives = remove_relatives(ledger, settings, runtime.part(0.2, 0.6))
        _fit_components(ledger, settings, runtime.part(0.6, 1))
    else:
        # Contaminated samples look related to everyone, so they go first; and telling them needs ancestry.
        _fit_components(ledger, settings, runtime.part(0.2, 0.5))
        outliers.check_heterozygosity(ledger, settings)
        relatives = remove_duplicates(ledger, settings, runtime.part(0.5, 1))
    outliers.check_ancestry(ledger, settings)
    return relatives


def _fit_components(ledger: Ledger, settings: SampleQc, runtime: Runtime) -> None:
    if not settings.needs_components:
        return
    runtime.report(0, "Fitting ancestry components")
    columns = None
    if settings.to_the_letter:
        with runtime.timed("qc_prune"):
            columns = pruned_columns(ledger, settings)
    with runtime.timed("qc_pca"):
        ancestry = fit_ancestry(ledger.remaining, components=2 if settings.to_the_letter else 10, columns=columns)
    ledger.structure = np.zeros((len(ledger.cohort.samples), ancestry.n_structured if ancestry else 0))
    if ancestry:
        ledger.structure[ledger.rows] = ancestry.structure
        for number, (scores, cuts) in enumerate(zip(ancestry.scores.T, settings.pc_cut_offs, strict=False), 1):
            ledger.record(f"pc{number}", scores, *(cut for cut in cuts if cut is not None))
