"""Dense networks, whichever engine trained them. One without hidden layers is a logistic regression."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipelines.fitted.form import Form, Values, softmax

Activation = Literal["rectifier", "tanh"]


@dataclass(frozen=True, eq=False)
class Layer(Form):
    weights: Values
    """(outputs, inputs), with any dropout scaling folded in."""
    biases: Values
    activation: Activation | None = None

    def apply(self, values: Values) -> Values:
        # In float64, so that a sample's result does not depend on how BLAS blocks the batch.
        sums = np.asarray(values, np.float64) @ self.weights.T.astype(np.float64, copy=False) + self.biases
        if self.activation is None:
            return sums
        return np.maximum(sums, 0) if self.activation == "rectifier" else np.tanh(sums)


@dataclass(frozen=True, eq=False)
class Network(Form):
    layers: tuple[Layer, ...]
    """The last one gives a logit per class."""

    def apply(self, values: Values) -> Values:
        for layer in self.layers:
            values = layer.apply(values)
        return softmax(values)
