"""Dense networks, whichever engine trained them. One without hidden layers is a logistic regression."""

from collections.abc import Sequence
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


def sigmoid_as_tanh(layers: Sequence[Layer]) -> Network:
    """The network with a sigmoid after each of `layers` but the last, written with tanh, which H2O also has.

    sigmoid(z) = (tanh(z / 2) + 1) / 2: a layer halves its sums, and the next one takes in the rest.
    """
    converted = []
    for depth, layer in enumerate(layers):
        weights, biases = layer.weights, layer.biases
        if depth:
            weights, biases = weights / 2, biases + weights.sum(axis=1, dtype=np.float64) / 2
        converted.append(Layer(weights / 2, biases / 2, "tanh") if depth < len(layers) - 1 else Layer(weights, biases))
    return Network(tuple(converted))
