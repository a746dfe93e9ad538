"""Variant quality control, fitted on training rows."""

from typing import Literal

import numpy as np

from pipelines.data.training import Training
from pipelines.runtime import Runtime
from pipelines.schema import Fraction
from pipelines.steps.step import Branch, Step


class VariantQc(Step):
    kind: Literal["variant_qc"] = "variant_qc"
    min_maf: Fraction = 0.01
    max_missing: Fraction = 0.02

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        counts = training.cohort.genotypes().counts()[:, 0]
        frequency = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(1, 2 * counts[:, :3].sum(axis=1))
        common = np.minimum(frequency, 1 - frequency) >= self.min_maf
        return [Branch(training.take_columns(common & (counts[:, 3] <= self.max_missing * len(training.labels))))]
