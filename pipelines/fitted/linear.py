"""A polygenic score: one weight per input. A logistic regression's forms collapse into it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipelines.fitted.calibration import Calibration
from pipelines.fitted.form import Form, Values, softmax
from pipelines.fitted.network import Network
from pipelines.fitted.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Linear(Form):
    """The log-odds of being a case is `intercept` plus one term per input."""

    weights: Values
    dominance: Values
    """What a heterozygote adds to its additive term; 0 but for dominant and recessive rows of a PGS file."""
    missing: Values
    """The term of an input without a value."""
    intercept: float

    def terms(self, values: Values, inputs: slice = slice(None)) -> Values:
        """(samples, inputs) terms, for the values of a run of inputs."""
        terms = values * self.weights[inputs]
        if self.dominance[inputs].any():
            terms += (1 - np.abs(values - 1)) * self.dominance[inputs]
        return np.where(np.isnan(values), self.missing[inputs], terms)

    def log_odds(self, values: Values) -> Values:
        return self.intercept + self.terms(values).sum(axis=1)

    def apply(self, values: Values) -> Values:
        return probabilities_of(self.log_odds(values))


def probabilities_of(log_odds: Values) -> Values:
    return softmax(np.column_stack([np.zeros(len(log_odds)), log_odds]))


def collapse(forms: Sequence[Form]) -> Linear | None:
    """The same function as one `Linear`, if the forms are a two-class logistic regression."""
    match forms:
        case [Linear() as linear]:
            return linear
        case [Scaling() as scaling, Network(layers=[layer])] if len(layer.biases) == 2 and layer.activation is None:
            weights = np.diff(layer.weights.astype(np.float64), axis=0)[0] * scaling.factor
            intercept = float(layer.biases[1]) - float(layer.biases[0]) - float(weights @ scaling.offset)
            return Linear(weights, np.zeros(len(weights)), weights * scaling.fill, intercept)
        case [*earlier, Calibration(slope=slope, intercepts=intercepts)] if raw := collapse(earlier):
            intercept = slope * raw.intercept + float(intercepts[1] - intercepts[0])
            return Linear(slope * raw.weights, slope * raw.dominance, slope * raw.missing, intercept)
    return None
