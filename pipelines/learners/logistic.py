"""Ridge logistic regression: a polygenic score with jointly fitted weights."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipelines.data.training import Training
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore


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
        networks = []
        for index, penalty in enumerate(self.penalties):
            runtime.report(index / len(self.penalties), "Fitting logistic regression")
            regression.set_params(C=1 / (penalty * inputs.shape[1])).fit(inputs, training.labels)
            weights, biases = regression.coef_.copy(), regression.intercept_.copy()
            if len(weights) == 1:
                weights, biases = np.vstack([0 * weights, weights]), np.append(0.0, biases)
            networks.append(Network((Layer(weights, biases),)))
        rows = np.arange(len(validation))
        best = max(
            networks, key=lambda network: np.log(network.apply(validation)[rows, training.validation_labels]).sum()
        )
        return [Fitted(self.kind, (scaling, best))]
