"""Correcting over- or under-confidence without changing the order of two-class risks."""

from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.training import Labels
from pipelines.fitted.form import Form, Values, log_of, softmax
from pipelines.fitted.network import Layer

_SLOPES = np.geomspace(0.02, 20, 241)
_PRIOR_SD_OF_LOG_SLOPE = 1.0


@dataclass(frozen=True, eq=False)
class Calibration(Form):
    """Scales each log-odds' distance from that of `prevalence` by `slope`, and sets it off from that of `target`.

    There is no free intercept: a few validation families would set it to their own case rate.
    """

    prevalence: Values
    """Each class's share of the training rows."""
    slope: float
    target: Values | None = None
    """Each class's share of the people to whom the risks refer, if that is not `prevalence`."""

    @classmethod
    def fit(
        cls, probabilities: Values, labels: Labels, prevalence: Values, target: Values | None = None
    ) -> "Calibration":
        """The most probable slope on validation rows; a weak prior keeps it finite if they separate."""
        # Classes first: NumPy is slow to reduce along a short last axis.
        departures = np.ascontiguousarray(log_of(probabilities).T) - np.log(prevalence)[:, None]
        intercepts, rows = np.log(prevalence if target is None else target)[:, None], np.arange(len(labels))
        departures -= departures.max(axis=0)
        own = departures[labels, rows].sum()
        fits = [slope * own - np.log(np.exp(intercepts + slope * departures).sum(axis=0)).sum() for slope in _SLOPES]
        posterior = np.array(fits) - 0.5 * (np.log(_SLOPES) / _PRIOR_SD_OF_LOG_SLOPE) ** 2
        return cls(prevalence, float(_SLOPES[posterior.argmax()]), target)

    @property
    def refers_to(self) -> Values:
        return self.prevalence if self.target is None else self.target

    @property
    def intercepts(self) -> Values:
        """What is added to each class's log-probability after scaling it by `slope`."""
        return np.log(self.refers_to) - self.slope * np.log(self.prevalence)

    def apply(self, values: Values) -> Values:
        return softmax(self.intercepts + self.slope * log_of(values))

    def folded_into(self, output: Layer) -> Layer:
        """A network's last layer, changed so that its probabilities come out calibrated."""
        return replace(output, weights=self.slope * output.weights, biases=self.slope * output.biases + self.intercepts)
