"""Correcting over- or under-confidence without changing the order of two-class risks."""

from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.training import Labels
from pipelines.fitted.form import Form, Values, softmax
from pipelines.fitted.network import Layer

_SMALLEST_PROBABILITY = 1e-300
_SLOPES = np.geomspace(0.02, 20, 241)
_PRIOR_SD_OF_LOG_SLOPE = 1.0


@dataclass(frozen=True, eq=False)
class Calibration(Form):
    """Scales each log-odds' distance from that of `prevalence` by `slope`.

    There is no free intercept: a few validation families would set it to their own case rate.
    """

    prevalence: Values
    """Each class's share of the training rows."""
    slope: float

    @classmethod
    def fit(cls, probabilities: Values, labels: Labels, prevalence: Values) -> "Calibration":
        """The most probable slope on validation rows; a weak prior keeps it finite if they separate."""
        rows = np.arange(len(labels))
        with np.errstate(divide="ignore"):
            fits = [np.log(cls(prevalence, slope).apply(probabilities)[rows, labels]).sum() for slope in _SLOPES]
        posterior = np.array(fits) - 0.5 * (np.log(_SLOPES) / _PRIOR_SD_OF_LOG_SLOPE) ** 2
        return cls(prevalence, float(_SLOPES[posterior.argmax()]))

    def apply(self, values: Values) -> Values:
        baseline = np.log(self.prevalence)
        return softmax(baseline + self.slope * (np.log(np.maximum(values, _SMALLEST_PROBABILITY)) - baseline))

    def folded_into(self, output: Layer) -> Layer:
        """A network's last layer, changed so that its probabilities come out calibrated."""
        biases = self.slope * output.biases + (1 - self.slope) * np.log(self.prevalence)
        return replace(output, weights=self.slope * output.weights, biases=biases)
