"""Selecting the genes that differ between two or more classes on training rows."""

from typing import ClassVar, Literal

import numpy as np

from pipelines.data.training import Training
from pipelines.runtime import Runtime
from pipelines.stats.differential_expression import Screen
from pipelines.steps.step import Branch, Step


class DifferentialExpression(Step, Screen):
    """For any learner but the committee, which runs the same screen inside its own folds."""

    kind: Literal["differential_expression"] = "differential_expression"
    selects: ClassVar[bool] = True
    multiclass: ClassVar[bool] = True

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        found = self.select(training.cohort.matrix, training.labels)
        return [Branch(training.take_columns(np.sort(found.selected)), findings=(found.finding(training.cohort),))]
