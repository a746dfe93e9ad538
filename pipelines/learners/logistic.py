"""Ridge logistic regression: a polygenic score with jointly fitted weights."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipelines.data.covariates import code_covariates, fit_covariates, model_inputs
from pipelines.data.training import Labels, Training
from pipelines.fitted.form import Values, log_of
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore

COVARIATE_VARIANCE = 4.0
"""Of the log-odds that all covariates together are expected to explain, whatever the penalty."""


class Logistic(Learner):
    kind: Literal["logistic"] = "logistic"
    penalties: OneOrMore[Annotated[float, Field(gt=0)]] = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
    """Ridge penalties per standardised input. The one with the lowest validation logloss is used."""

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        from pipelines.stats.standardised import Standardised

        runtime.report(0, "Fitting logistic regression")
        coding = fit_covariates(training.cohort)
        inputs = Standardised.of(training.cohort.matrix)
        if coding:
            inputs = inputs.beside(code_covariates(coding, training.cohort))
        n_inputs = len(inputs.means)
        precisions = np.tile(n_inputs * np.array(self.penalties), (n_inputs, 1))
        if coding:
            # Shrunk like one variant in thousands, age would hardly count.
            precisions[-len(coding) :] = precisions[0].clip(max=len(coding) / COVARIATE_VARIANCE)
        networks = _ridges(inputs.values, training.labels, len(training.classes), precisions)
        scaling, labels = Scaling(inputs.means, inputs.means, inputs.scales), training.validation_labels
        validation = scaling.apply(model_inputs(coding, training.validation))
        best = max(networks, key=lambda each: log_of(each.apply(validation)[np.arange(len(labels)), labels]).sum())
        return [Fitted(self.kind, (scaling, best))]


def fit_ridge(inputs: Values, labels: Labels, n_classes: int, prior_sd: float = 1.0) -> Network:
    """For complete inputs on any scale. `prior_sd` is the size that is expected of a weight."""
    means = inputs.mean(axis=0, dtype=np.float64)
    (network,) = _ridges(inputs - means, labels, n_classes, np.array([prior_sd**-2]))
    (layer,) = network.layers
    return as_network(layer.weights, layer.biases - layer.weights @ means)


def as_network(weights: Values, biases: Values) -> Network:
    """From (logits, inputs) weights. A single logit is that of the second of two classes."""
    if len(weights) == 1:
        weights, biases = np.vstack([0 * weights, weights]), np.append(0.0, biases)
    return Network((Layer(weights, biases),))


def _ridges(centred: Values, labels: Labels, n_classes: int, precisions: Values) -> list[Network]:
    from pipelines.stats.penalised import fit_penalised, logits_of, targets_of

    targets = targets_of(labels, n_classes)
    start = logits_of(targets.mean(axis=0))
    fits = fit_penalised(centred, targets, np.broadcast_to(start, targets.shape), l2=precisions / len(labels))
    return [as_network(weights.T, start + shifts) for weights, shifts in zip(*fits, strict=True)]
