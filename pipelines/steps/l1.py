"""Selecting the features to which a linear model with an L1 penalty gives a weight."""

import threading
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates, model_inputs
from pipelines.data.training import Training
from pipelines.findings import Finding
from pipelines.fitted.form import Values
from pipelines.fitted.scaling import Scaling
from pipelines.runtime import Runtime
from pipelines.stats.null_model import check_terms
from pipelines.steps.step import Branch, Step

_MAX_VALUES = 25_000_000
"""liblinear copies its input, at 16 bytes a value."""
_GROWTH = 1.4
_PATIENCE = 2
_UNPENALISED = 10.0
"""liblinear penalises every weight. The intercept and covariates are enlarged, so that theirs cost little."""
_SHOWN = 12
_ONE_AT_A_TIME = threading.Lock()
"""liblinear has one random state per process, so folds take turns."""


@dataclass(frozen=True, eq=False)
class GenotypeCounts:
    """The variants with the largest weights, for charts."""

    names: list[str]
    counts: NDArray[np.int32]
    """(variants, controls and cases, dosages 0, 1, 2 and missing) in the training rows."""


@dataclass(frozen=True, eq=False)
class _Solution:
    c: float
    weights: Values
    loss: float
    """On validation rows."""


class L1Selection(Step):
    """A linear support vector classifier with an L1 penalty, beside the covariates, on standardised features."""

    kind: Literal["l1"] = "l1"
    selects: ClassVar[bool] = True
    c: float = Field(0.85, gt=0, le=1e6)
    """The inverse of the penalty: a higher one selects more."""
    tune: bool = True
    """Treat `c` as the highest to try, and take the one with the lowest loss on validation rows."""
    screened: int = Field(5000, ge=1)
    """The model is given this many features, the most associated on training rows."""
    max_variants: int = Field(1000, ge=1)
    """Of more than this, those with the largest weights are kept."""

    @property
    def most_features(self) -> int:
        return min(self.screened, self.max_variants)

    def check(self, cohort: Cohort) -> None:
        check_terms(cohort, 0)

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        from pipelines.stats.association import scan

        most = min(self.screened, _MAX_VALUES // len(training.labels))
        association = scan(training.cohort, training.labels, runtime=runtime.part(0, 0.3))
        # Their order, which settles which of two copies gets the weight, does not depend on the file's.
        screened = association.ranked(training.cohort.features, most=most)
        if not len(screened):
            return [Branch(training.take_columns(screened))]
        path = self._path(training.take_columns(screened), runtime.part(0.3, 1))
        # A selection of nothing would leave the learners out of this fold, so it does not compete.
        best = min(path, key=lambda solution: (not solution.weights.any(), solution.loss))
        count = np.clip(np.count_nonzero(best.weights), 1, self.max_variants)
        ranks = np.argsort(-np.abs(best.weights), kind="stable")[:count]
        text = (
            f"Of {len(training.cohort.features):,} features, the {len(screened):,} most associated in the training "
            f"rows were given to the L1 model, and {count:,} were kept at C = {best.c:.3g}."
        )
        table = [
            {"C": solution.c, "selected": int(np.count_nonzero(solution.weights)), "validation loss": solution.loss}
            for solution in path
        ]
        findings = (
            Finding("L1 selection", text, table),
            _heaviest(training.take_columns(screened[ranks[:_SHOWN]]), best.weights[ranks[:_SHOWN]]),
        )
        return [Branch(training.take_columns(np.sort(screened[ranks])), findings=findings)]

    def _path(self, training: Training, runtime: Runtime) -> list[_Solution]:
        """Solutions for a rising C, from about the first with a weight, until they get worse or too large."""
        from sklearn.svm import LinearSVC

        inputs, validation = _standardised(training)
        signs, truth = (np.where(labels > 0, 1.0, -1.0) for labels in (training.labels, training.validation_labels))
        n_features = len(training.cohort.features)
        steepest = 2 * np.abs((signs - signs.mean()) @ inputs[:, :n_features]).max()
        steps = int(np.log(max(1.0, self.c * steepest)) / np.log(_GROWTH)) if self.tune else 0
        path: list[_Solution] = []
        for step in range(steps + 1):
            runtime.report(step / (steps + 1), "Selecting by an L1 penalty")
            c = self.c / _GROWTH ** (steps - step)
            model = LinearSVC(
                penalty="l1", dual=False, C=c, tol=1e-3, intercept_scaling=_UNPENALISED, random_state=training.seed
            )
            with _ONE_AT_A_TIME:
                model.fit(inputs, signs)
            loss = np.mean(np.maximum(0, 1 - truth * model.decision_function(validation)) ** 2)
            path.append(_Solution(c, model.coef_[0, :n_features], float(loss)))
            losses = [solution.loss for solution in path if solution.weights.any()]
            stale = losses and np.argmin(losses) < len(losses) - _PATIENCE
            if stale or np.count_nonzero(path[-1].weights) >= self.max_variants:
                break
        return path


def _standardised(training: Training) -> tuple[Values, Values]:
    columns = fit_covariates(training.cohort)
    inputs, validation = model_inputs(columns, training.cohort), model_inputs(columns, training.validation)
    scaling = Scaling.standard(inputs)
    scaling.factor[len(training.cohort.features) :] *= _UNPENALISED
    return np.ascontiguousarray(scaling.apply(inputs)), scaling.apply(validation)


def _heaviest(training: Training, weights: Values) -> Finding:
    """`training` holds just these features."""
    features = training.cohort.features
    shown = features.table if features.kind == "variant" else features.table.select(["id"])
    table = [{**row, "weight": abs(float(weight))} for row, weight in zip(shown.to_pylist(), weights, strict=True)]
    counts = None
    if features.kind == "variant":
        names = [f"{row['chrom']}:{row['pos']}" if row["id"] == "." else row["id"] for row in table]
        counts = GenotypeCounts(names, training.cohort.genotypes().counts(training.labels > 0, 2))
    text = "Weights are sizes, per standard deviation. These rows chose the features, so differences look too large."
    return Finding("Largest L1 weights", text, table, counts)
