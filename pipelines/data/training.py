"""The only thing that a step or learner is given. Test rows are not in it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pipelines.data.ancestry import Ancestry
from pipelines.data.cohort import Cohort
from pipelines.data.matrix import Selector

Labels = NDArray[np.int8]
UNLABELLED = -1
CASE_CONTROL = ("control", "case")


@dataclass(frozen=True, eq=False)
class Training:
    cohort: Cohort
    labels: Labels
    """Indices into `classes`. If `binary`, class 0 is the controls and all others are cases."""
    groups: NDArray[np.int64]
    """Rows with one number are related and belong in one partition."""
    validation: Cohort
    """For choosing the epoch, the candidate, the calibration and the threshold; never for fitting."""
    validation_labels: Labels
    seed: int
    classes: tuple[str, ...] = CASE_CONTROL
    binary: bool = True
    """The outcome is case or control, even where a step has split the cases into subtypes."""
    ancestry: Ancestry | None = None
    """Of these rows, once a step has fitted it."""
    pooled: bool = False
    """The validation rows are also the last of the training rows: inner folds do all the choosing."""

    @property
    def structure(self) -> NDArray[np.float64]:
        """(rows, components) ancestry scores that stand out from noise."""
        return self.ancestry.structure if self.ancestry else np.empty((len(self.labels), 0))

    def take_columns(self, columns: Selector) -> "Training":
        return replace(self, cohort=self.cohort.take_columns(columns), validation=self.validation.take_columns(columns))
