"""Ridge logistic regression: a polygenic score with jointly fitted weights."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipelines.data.training import Training
from pipelines.fitted.form import Values
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore

COVARIATE_VARIANCE = 4.0
"""Of the log-odds that all covariates together are expected to explain, whatever the penalty."""


class Logistic(Learner):
    kind: Literal["logistic"] = "logistic"
    penalties: OneOrMore[Annotated[float, Field(gt=0)]] = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
    """Ridge penalties per standardised input. The one with the lowest validation logloss is used."""

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        from sklearn.linear_model import LogisticRegression

        inputs, validation = inputs_of(training)
        scaling = Scaling.standard(inputs)
        if not inputs.shape[1]:
            prior = Layer(np.zeros((len(training.classes), 0)), np.log(np.bincount(training.labels)))
            return [Fitted(self.kind, (scaling, Network((prior,))))]
        inputs, validation = scaling.apply(inputs), scaling.apply(validation)
        regression = LogisticRegression(max_iter=1000, warm_start=True)
        n_features = len(training.cohort.features)
        covariates, networks = inputs[:, n_features:].copy(), []
        for index, penalty in enumerate(self.penalties):
            runtime.report(index / len(self.penalties), "Fitting logistic regression")
            variance = 1 / (penalty * inputs.shape[1])
            # Stretching a column eases its penalty. Shrunk like one variant in thousands, age would hardly count.
            stretch = max(1, COVARIATE_VARIANCE / max(1, covariates.shape[1]) / variance) ** 0.5
            inputs[:, n_features:] = covariates * stretch
            regression.set_params(C=variance).fit(inputs, training.labels)
            weights, biases = regression.coef_.copy(), regression.intercept_.copy()
            weights[:, n_features:] *= stretch
            networks.append(as_network(weights, biases))
        rows = np.arange(len(validation))
        best = max(
            networks, key=lambda network: np.log(network.apply(validation)[rows, training.validation_labels]).sum()
        )
        return [Fitted(self.kind, (scaling, best))]


def as_network(weights: Values, biases: Values) -> Network:
    """From scikit-learn's coefficients, which leave out the first of two classes."""
    if len(weights) == 1:
        weights, biases = np.vstack([0 * weights, weights]), np.append(0.0, biases)
    return Network((Layer(weights, biases),))
