"""Selecting variants by their association p-value on training rows."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipelines.data.training import Training
from pipelines.findings import Finding
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore
from pipelines.steps.step import Branch, Step


class AssociationSelection(Step):
    """Additive logistic regression on each variant; those below a threshold go on."""

    kind: Literal["association"] = "association"
    thresholds: OneOrMore[Annotated[float, Field(gt=0, le=1)]] = (5e-3,)
    """Each p-value threshold gives its own candidates."""
    max_variants: int = Field(5000, ge=1)
    """Of more variants than this, those with the smallest p-values are kept."""

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        from pipelines.stats.association import scan

        result = scan(training.cohort, training.labels)
        passing = np.flatnonzero(result.p <= max(self.thresholds))
        ranked = passing[np.argsort(result.p[passing], kind="stable")]
        names = [f"p<{threshold:g}" for threshold in self.thresholds]
        below = [ranked[result.p[ranked] <= threshold] for threshold in self.thresholds]
        table = [
            {"threshold": name, "passing": len(columns), "selected": min(len(columns), self.max_variants)}
            for name, columns in zip(names, below, strict=True)
        ]
        findings = (Finding("Association", table=table),)
        return [
            Branch(training.take_columns(np.sort(columns[: self.max_variants])), name, findings)
            for name, columns in zip(names, below, strict=True)
        ]
