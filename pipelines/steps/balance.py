"""Equal numbers of cases and controls among the training rows."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from pipelines.data.training import Training
from pipelines.findings import Finding
from pipelines.runtime import Runtime
from pipelines.steps.step import Branch, Step


class Balance(Step):
    """Leaves out training rows of the larger classes at random. Validation and test rows stay as they are."""

    kind: Literal["balance"] = "balance"
    balanced: bool = True
    """Off, the step passes on every row."""
    multiclass: ClassVar[bool] = True

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        if not self.balanced:
            return [Branch(training)]
        random = np.random.default_rng(training.seed)
        members = [np.flatnonzero(training.labels == label) for label in range(len(training.classes))]
        size = min(map(len, members))
        rows = np.sort(np.concatenate([random.choice(own, size, replace=False) for own in members]))
        balanced = replace(
            training,
            cohort=training.cohort.take_rows(rows),
            labels=training.labels[rows],
            groups=training.groups[rows],
            ancestry=training.ancestry and training.ancestry.take_rows(rows),
        )
        text = "Risks are moved back to the cohort's share of cases."
        table = [
            {"class": name, "training rows": len(own), "kept": size}
            for name, own in zip(training.classes, members, strict=True)
        ]
        return [Branch(balanced, findings=(Finding("Class balance", text, table),))]
