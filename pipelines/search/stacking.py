"""How far to trust each model's departure from the plainest one, judged on rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from pipelines.data.matrix import Selector
from pipelines.data.training import Labels
from pipelines.fitted.form import Values, softmax

_PRIOR_SD_OF_ONE = 2.0
"""Of the root mean square log-odds that one model adds."""
_LEAST_OF_ONE = 0.01
"""Above 0, so that a model which the rows do not favour still ranks people."""
_PRIOR_SD_OF_A_SHARE = 0.25
"""Of a calibrated member's weight about its credence. Few rows, or a weak signal, then leave the weight there."""
_PRIOR_SD_OF_LEVELLING = 0.5
_TEMPERATURE = 2.0
"""Gains vary more than likelihoods of independent rows would, since every fold learns from the others' rows."""


@dataclass(frozen=True, eq=False)
class Jury:
    """Held-out rows, with the plainest model's (rows, classes) log-probabilities for them."""

    labels: Labels
    plain: Values

    def take(self, rows: Selector) -> "Jury":
        return Jury(self.labels[rows], self.plain[rows])

    def departure(self, logs: Values) -> Values:
        difference = logs - self.plain
        return difference - difference.mean(axis=1, keepdims=True)

    def log_probabilities(self, departure: Values | float) -> Values:
        logits = self.plain + departure
        logits -= logits.max(axis=1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

    def losses(self, departure: Values | float) -> Values:
        return -self.log_probabilities(departure)[np.arange(len(self.labels)), self.labels]

    def gain(self, departure: Values) -> float:
        """Log-likelihood over the plainest model."""
        return float(self.losses(0).sum() - self.losses(departure).sum())

    def trust(self, departure: Values) -> float:
        """The factor that calibrates one departure."""
        size = 2 * float(np.sqrt((departure**2).mean()))
        if size < 1e-9:
            return 1.0
        return float(self._weights([departure / size], np.zeros(1), _PRIOR_SD_OF_ONE, [_LEAST_OF_ONE])[0]) / size

    def levelled(self, departure: Values) -> tuple[float, Values]:
        """A further factor for a trusted departure, fitted together with a shift of each class's logit.

        Stretching log-odds about those of a rare outcome would otherwise raise the mean risk.
        """
        contrasts = np.eye(departure.shape[1])[1:] - 1 / departure.shape[1]
        terms = [departure, *(np.broadcast_to(contrast, departure.shape) for contrast in contrasts)]
        least = [_LEAST_OF_ONE, *[None] * len(contrasts)]
        weights = self._weights(terms, np.eye(len(terms))[0], _PRIOR_SD_OF_LEVELLING, least)
        return float(weights[0]), weights[1:] @ contrasts

    def shares(self, departures: Sequence[Values]) -> Values:
        """Weights from 0 up for several calibrated departures together."""
        return self._weights(departures, self.credences(departures), _PRIOR_SD_OF_A_SHARE, [0] * len(departures))

    def credences(self, departures: Sequence[Values]) -> Values:
        """How likely each calibrated departure is to be the best; they add up to 1."""
        return softmax(np.array([[self.gain(departure) for departure in departures]]) / _TEMPERATURE)[0]

    def _weights(
        self, departures: Sequence[Values], expected: Values, prior_sd: float, least: Sequence[float | None]
    ) -> Values:
        stacked, truth = np.stack(departures, axis=-1), np.eye(self.plain.shape[1])[self.labels]

        def loss(weights: Values) -> tuple[float, Values]:
            logs = self.log_probabilities(stacked @ weights)
            surprise = (weights - expected) / prior_sd
            slopes = np.einsum("rc,rcm->m", np.exp(logs) - truth, stacked) + surprise / prior_sd
            return float(surprise @ surprise / 2 - (logs * truth).sum()), slopes

        count, bounds = len(departures), [(low, None) for low in least]
        return minimize(loss, np.full(count, 1 / count), jac=True, method="L-BFGS-B", bounds=bounds).x
