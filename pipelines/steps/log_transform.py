"""Logging expression levels that are not logs already."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.expression_scale import needs_log
from pipelines.data.matrix import DenseMatrix, Indices
from pipelines.data.training import Training
from pipelines.findings import Finding
from pipelines.fitted.form import Values
from pipelines.fitted.log_levels import LogLevels
from pipelines.runtime import Runtime
from pipelines.steps.step import Branch, Step

_TITLE = "Log transform"
_FEWEST_FOR_SIZES = 50
"""Among fewer expressed genes, a shift of most of them may be the disease and not the library."""
_LEAST_DETECTED = 0.9


@dataclass(frozen=True, eq=False)
class LoggedTraining(Training):
    """Its stored columns are the features of `unlogged`, so any later selection can be traced back."""

    unlogged: Training = field(kw_only=True)
    transform: LogLevels = field(kw_only=True)

    def as_given(self) -> tuple[Training, LogLevels]:
        """The unlogged features that a model of the present ones reads, and that model's first form."""
        inputs, form = self.transform.narrowed(self.cohort.matrix.columns)
        return self.unlogged.take_columns(inputs), form


class LogTransform(Step):
    """Later steps and learners see logs, and the stored model takes levels as the file gave them."""

    kind: Literal["log_transform"] = "log_transform"
    prepares: ClassVar[bool] = True
    log: bool | Literal["auto"] = "auto"
    """`auto` logs counts and intensities, as judged on training rows, and never what may be a log."""
    size_genes: int = Field(200, ge=0, le=20_000)
    """How many stable genes measure each sample's library size; 0 leaves sizes as they are."""
    multiclass: ClassVar[bool] = True

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        if training.cohort.features.kind == "variant" or isinstance(training, LoggedTraining):
            return [Branch(training)]
        if not (needs_log(training.cohort.matrix) if self.log == "auto" else self.log):
            reason = "the training rows look logged already" if self.log else "log is false"
            return [Branch(training, findings=(Finding(_TITLE, f"None was applied: {reason}."),))]
        levels = training.cohort.matrix.dense()
        panel = self._stable_genes(levels)
        typical = np.ma.median(np.ma.masked_invalid(levels[:, panel]), axis=0).filled() if len(panel) else np.empty(0)
        transform = LogLevels(levels.shape[1], np.arange(levels.shape[1]), panel, typical.astype(np.float64))

        def logged(cohort: Cohort) -> Cohort:
            return replace(cohort, matrix=DenseMatrix.of(transform.apply(cohort.matrix.dense())))

        parts = {**vars(training), "cohort": logged(training.cohort), "validation": logged(training.validation)}
        sizes = transform.sizes(levels)
        text = "Levels became log2(level / size + 1), here and at scoring. " + (
            f"Library sizes, from {len(panel):,} stable genes, range from {sizes.min():.3g} to {sizes.max():.3g}."
            if len(panel)
            else "Every size is 1: size_genes is 0, or too few genes are expressed to measure it."
        )
        return [Branch(LoggedTraining(**parts, unlogged=training, transform=transform), "", (Finding(_TITLE, text),))]

    def _stable_genes(self, levels: Values) -> Indices:
        """Of the genes that nearly every row expresses, those whose share of the library varies least."""
        expressed = np.flatnonzero((levels > 0).mean(axis=0) >= _LEAST_DETECTED)
        if len(expressed) < _FEWEST_FOR_SIZES:
            return expressed[:0]
        logs = np.ma.masked_invalid(np.log(np.maximum(levels[:, expressed], 0) + 1))
        logs -= logs.mean(axis=0)
        spread = (logs - np.ma.median(logs, axis=1)[:, None]).std(axis=0).filled(np.inf)
        # Low counts are steady in the log only because of the 1 that is added.
        level = np.nanmean(levels[:, expressed], axis=0)
        steadiest = np.lexsort([spread, level < np.median(level)])
        return np.sort(expressed[steadiest[: min(self.size_genes, len(expressed) // 2)]])
