"""A trained model. It scores people with NumPy alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import CovariateColumn, model_inputs
from pipelines.data.features import Features
from pipelines.data.training import Labels
from pipelines.fitted.form import Form, Values, apply_all
from pipelines.fitted.linear import Linear, collapse, probabilities_of
from pipelines.threads import blocks

_CELLS_PER_BATCH = 1 << 23


@dataclass(frozen=True, eq=False)
class Prediction:
    probabilities: Values
    """(samples, the model's classes)."""
    risk: Values
    """1 - P(control); for an outcome with several classes, the probability of the likeliest."""
    predicted: Labels
    """1 for a risk at or above the threshold; for several classes, the likeliest."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    features: Features
    means: NDArray[np.float64]
    """Each feature's mean in the training rows."""
    covariates: tuple[CovariateColumn, ...]
    forms: tuple[Form, ...]
    classes: tuple[str, ...]
    binary: bool = True
    """The outcome is case or control; classes after the second are further subtypes of case."""
    threshold: float = 0.5
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON: versions, seed, recipe and metrics."""
    calibrated: bool = True
    """False for a PGS Catalog score, which ranks people but has no intercept and so gives no risk."""

    @property
    def training_request(self) -> Mapping[str, Any]:
        """The settings of the job that trained it, if it is known."""
        request = self.provenance.get("request")
        return request if isinstance(request, Mapping) else {}

    @cached_property
    def linear(self) -> Linear | None:
        """The model as one weight per input, if it is a two-class logistic regression."""
        return collapse(self.forms) if self.binary else None

    def apply(self, inputs: Values) -> tuple[Values, Values | None]:
        """From `model_inputs` to the probability of each class and, for a linear model, the log-odds."""
        if self.linear is None:
            return apply_all(self.forms, inputs), None
        log_odds = self.linear.log_odds(inputs)
        return probabilities_of(log_odds), log_odds

    def predict_aligned(self, cohort: Cohort) -> Prediction:
        """Score a cohort whose columns are exactly `features`, counting the same alleles."""
        batches = blocks(len(cohort.samples), max(1, _CELLS_PER_BATCH // max(1, len(self.features))))
        scored = [apply_all(self.forms, model_inputs(self.covariates, cohort.take_rows(rows))) for rows in batches]
        return self.decide(np.concatenate(scored) if scored else np.empty((0, len(self.classes))))

    def decide(self, probabilities: Values) -> Prediction:
        if not self.binary:
            return Prediction(probabilities, probabilities.max(axis=1), probabilities.argmax(axis=1).astype(np.int8))
        risk = np.minimum(probabilities[:, 1:].sum(axis=1), 1)
        return Prediction(probabilities, risk, (risk >= self.threshold).astype(np.int8))
