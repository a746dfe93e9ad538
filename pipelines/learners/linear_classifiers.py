"""A support vector machine and linear discriminant analysis. Both are stored as a logistic regression is."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipelines.data.training import Labels, Training
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.form import Values
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.learners.logistic import as_network
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore

LayersOf = Callable[[Values, Labels], Iterator[Layer]]

_LEAST_VARIANCE = 1e-3  # of standardised inputs within classes, which is 0 if the inputs decide the class


def _best_on_validation(kind: str, layers_of: LayersOf, training: Training, runtime: Runtime) -> list[Fitted]:
    """Neither method's confidence can be taken at its word, so each layer is calibrated before they are compared."""
    inputs, validation = inputs_of(training)
    scaling = Scaling.standard(inputs)
    validation, truth = scaling.apply(validation), training.validation_labels
    prevalence = np.bincount(training.labels) / len(training.labels)
    networks = []
    with runtime.timed(kind):
        for layer in layers_of(scaling.apply(inputs), training.labels):
            runtime.report(0, f"Fitting {kind}")
            calibration = Calibration.fit(Network((layer,)).apply(validation), truth, prevalence)
            networks.append(Network((calibration.folded_into(layer),)))
    best = max(networks, key=lambda network: np.log(network.apply(validation)[np.arange(len(truth)), truth]).sum())
    return [Fitted(kind, (scaling, best))]


class Svm(Learner):
    """Linear, with the squared hinge loss. A kernel machine would store its support vectors, which are people."""

    kind: Literal["svm"] = "svm"
    penalties: OneOrMore[Annotated[float, Field(ge=1e-6, le=1e6)]] = (100.0, 10.0, 1.0, 0.1)
    """1 / C per standardised input. The one with the lowest validation logloss is used."""

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        return _best_on_validation(self.kind, self.layers, training, runtime)

    def layers(self, inputs: Values, labels: Labels) -> Iterator[Layer]:
        """Margins become logits by Platt's method."""
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        for penalty in self.penalties:
            # The dual solver shuffles with one random state per process, which folds would share.
            machine = LinearSVC(C=1 / (penalty * inputs.shape[1]), dual=False, intercept_scaling=100, random_state=0)
            directions = machine.fit(inputs, labels).coef_
            spreads = (inputs @ directions.T).std(axis=0)
            directions = directions / np.where(spreads > 0, spreads, 1)[:, None]
            platt = LogisticRegression().fit(inputs @ directions.T, labels)
            yield from as_network(platt.coef_ @ directions, platt.intercept_).layers


class Lda(Learner):
    kind: Literal["lda"] = "lda"
    shrinkages: OneOrMore[Annotated[float, Field(ge=1e-6, le=1)]] = (1.0, 0.9, 0.5, 0.1)
    """How far the covariance is moved towards a multiple of the identity. The best on validation rows is used."""

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        return _best_on_validation(self.kind, self.layers, training, runtime)

    def layers(self, inputs: Values, labels: Labels) -> Iterator[Layer]:
        """As scikit-learn's, but with more inputs than rows the system solved is that of the rows."""
        shares = np.bincount(labels) / len(labels)
        centres = np.array([inputs[labels == label].mean(axis=0) for label in range(len(shares))])
        within = (inputs - centres[labels]) / np.sqrt(len(labels))
        is_wide = within.shape[1] > len(within)
        gram = within @ within.T if is_wide else within.T @ within
        mean_variance = max(np.trace(gram) / within.shape[1], _LEAST_VARIANCE)
        for shrinkage in self.shrinkages:
            ridge = shrinkage * mean_variance
            shrunk = (1 - shrinkage) * gram + ridge * np.eye(len(gram))
            if is_wide:
                weights = (centres - (1 - shrinkage) * np.linalg.solve(shrunk, within @ centres.T).T @ within) / ridge
            else:
                weights = np.linalg.solve(shrunk, centres.T).T
            yield Layer(weights, np.log(shares) - (weights * centres).sum(axis=1) / 2)
