"""Variant quality control, fitted on training rows."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.data.training import UNLABELLED, Training
from pipelines.findings import Finding
from pipelines.qc.ledger import check_rows
from pipelines.qc.settings import Profile, SampleQc, VariantFilters
from pipelines.runtime import Runtime
from pipelines.steps.step import Branch, Step


class VariantQc(Step, VariantFilters):
    """Differential missingness, MAF, call rate, and Hardy-Weinberg proportions in controls."""

    kind: Literal["variant_qc"] = "variant_qc"
    prepares: ClassVar[bool] = True
    variant_profile: Profile | None = None
    """Unset, it is `anderson` if the recipe's sample checks are, and otherwise `safe`."""
    multiclass: ClassVar[bool] = True

    def following(self, qc: SampleQc) -> Self:
        if self.variant_profile is None and qc.to_the_letter:
            return self.model_copy(update={"variant_profile": qc.profile})
        return self

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        if training.cohort.features.kind != "variant":
            return [Branch(training, findings=(Finding("Variant QC", "Skipped: the data hold expression levels."),))]
        from pipelines.qc.variants import filter_variants

        def structure(trusted: NDArray[np.bool_]) -> NDArray[np.float64]:
            from pipelines.stats.pca import with_ancestry

            nonlocal training
            training = replace(training, ancestry=with_ancestry(training.take_columns(trusted)).ancestry)
            return training.structure

        status = np.minimum(training.labels, 1) if training.binary else np.full_like(training.labels, UNLABELLED)
        filtered = filter_variants(training.cohort, status, self, self.variant_profile or "safe", structure)
        text = f"Fitted on the {len(status):,} training rows."
        finding = Finding("Variant QC", text, check_rows(filtered.checks))
        return [Branch(training.take_columns(filtered.kept), findings=(finding,))]
