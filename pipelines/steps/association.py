"""Selecting variants by their association p-value on training rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.features import Features
from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.findings import Finding, Row
from pipelines.runtime import Runtime
from pipelines.schema import Fraction, OneOrMore
from pipelines.stats.null_model import check_terms
from pipelines.steps.step import Branch, Step

if TYPE_CHECKING:
    from pipelines.stats.association import Association

PcCount = Annotated[int, Field(ge=0, le=100)] | Literal["auto"]


class AssociationSelection(Step):
    """Additive logistic regression on each variant, beside the covariates; those below a threshold go on."""

    kind: Literal["association"] = "association"
    selects: ClassVar[bool] = True
    thresholds: OneOrMore[Annotated[float, Field(gt=0, le=1)]] = (5e-3,)
    """Each p-value threshold gives its own candidates."""
    max_variants: int = Field(5000, ge=1)
    """Of more variants than this, the strongest are kept."""
    pcs: PcCount = "auto"
    """How many ancestry PCs of the training rows to adjust for; `auto` takes those that stand out from noise."""
    clump_r2: Fraction = 1.0
    """A variant is dropped if its r2 with a stronger one nearby is above this; 1 turns clumping off."""
    clump_kb: float = Field(250, gt=0)
    """How far clumping looks, in kilobases."""

    @property
    def most_features(self) -> int:
        return self.max_variants

    def check(self, cohort: Cohort) -> None:
        check_terms(cohort, 0 if self.pcs == "auto" else self.pcs)

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        from pipelines.stats.association import scan

        with runtime.timed("ancestry"):
            training, pcs = self._with_pcs(training)
        features = training.cohort.features
        result = scan(training.cohort, training.labels, pcs=pcs, runtime=runtime.part(0.3, 1))
        strongest = self.strongest(result, training.cohort)
        selections = {f"p<{limit:g}": (limit, strongest[result.passes(limit, strongest)]) for limit in self.thresholds}
        table = [
            {"threshold": name, "passing": int(np.count_nonzero(result.passes(limit))), "selected": len(columns)}
            for name, (limit, columns) in selections.items()
        ]
        notes = []
        if self.pcs and pcs is None:
            notes.append(f"The data cannot support ancestry PCs, so `pcs = {self.pcs}` had no effect.")
        findings = describe_scan(result, features, strongest, table, notes)
        return [
            Branch(training.take_columns(np.sort(columns)), name, findings) for name, (_, columns) in selections.items()
        ]

    def _with_pcs(self, training: Training) -> tuple[Training, NDArray[np.float64] | None]:
        if not self.pcs:
            return training, None
        from pipelines.stats.pca import fit_ancestry, with_ancestry

        if self.pcs == "auto":
            # PCs of the variants before an earlier selection are the better ones.
            training = training if training.ancestry else with_ancestry(training)
            return training, training.structure
        ancestry = fit_ancestry(training.cohort, components=self.pcs, seed=training.seed)
        return training, ancestry.scores if ancestry else None

    def strongest(self, result: "Association", cohort: Cohort) -> Indices:
        """The selection of the widest threshold, strongest first. Each narrower one is a beginning of it."""
        widest, most = max(self.thresholds), self.max_variants
        if self.clump_r2 == 1 or cohort.features.kind != "variant":
            return result.ranked(cohort.features, widest, most)
        from pipelines.stats.ld import clump

        # Weaker variants never unseat a leader, so they are looked at only while leaders are lacking.
        considered = most
        while True:
            considered *= 8
            ranked = result.ranked(cohort.features, widest, considered)
            leaders = ranked[clump(cohort, ranked, max_r2=self.clump_r2, kb=self.clump_kb, most=most) == ranked]
            if len(leaders) == most or len(ranked) < considered:
                return leaders


def describe_scan(
    result: "Association",
    features: Features,
    strongest: Indices | None = None,
    table: Sequence[Row] = (),
    notes: Sequence[str] = (),
) -> tuple[Finding, Finding]:
    from pipelines.stats.association_summary import TOP_HITS, describe, hit_rows, plot_points

    if strongest is None or len(strongest) < TOP_HITS:
        strongest = result.ranked(features, most=TOP_HITS)
    text = "\n".join([describe(result), *result.notes, *notes])
    return (
        Finding("Association", text, table, plot_points(result, features)),
        Finding("Strongest associations", "On training rows.", hit_rows(result, features, strongest[:TOP_HITS])),
    )
