"""The mean output of many small networks, and that vote as probabilities."""

from dataclasses import dataclass

import numpy as np

from pipelines.fitted.form import Form, Values
from pipelines.fitted.network import Layer
from pipelines.threads import blocks

NO_CALL = -2
"""In place of a class, for a sample unlike any."""
NO_CALL_TEXT = "no call"
_UNITS_PER_BATCH = 1 << 18
_FLOOR_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Vote(Form):
    """Members have linear outputs, so their mean is one network that holds all their hidden units."""

    hidden: Layer
    output: Layer
    """Aims at 1 for a sample's class and 0 for the others."""

    @classmethod
    def of(cls, hidden_weights: Values, hidden_biases: Values, weights: Values, biases: Values) -> "Vote":
        """From each member's (units, inputs), (units,), (classes, units) and (classes,) values."""
        hidden = Layer(hidden_weights.reshape(hidden_biases.size, -1), hidden_biases.ravel(), "tanh")
        side_by_side = weights.transpose(1, 0, 2).reshape(biases.shape[1], -1)
        return cls(hidden, Layer(side_by_side / len(weights), biases.mean(axis=0)))

    def apply(self, values: Values) -> Values:
        votes = np.empty((len(values), len(self.output.biases)))
        for rows in self._batches(values):
            votes[rows] = self.output.apply(self.hidden.apply(values[rows]))
        return votes

    def slopes(self, values: Values) -> Values:
        """(samples, classes, inputs) derivatives of the vote."""
        paths = self.output.weights.T[:, :, None] * self.hidden.weights[:, None, :].astype(np.float64)
        parts = [np.tensordot(1 - self.hidden.apply(values[rows]) ** 2, paths, 1) for rows in self._batches(values)]
        return np.concatenate(parts)

    def _batches(self, values: Values) -> list[slice]:
        return blocks(len(values), _UNITS_PER_BATCH // len(self.hidden.biases) + 1)


@dataclass(frozen=True, eq=False)
class VoteShares(Form):
    """A least-squares vote estimates probabilities, but can pass 0. A soft floor keeps it above, and in order."""

    prevalence: Values
    """Each class's share of the training rows."""

    def floored(self, votes: Values) -> Values:
        return votes + np.hypot(votes, 2 * _FLOOR_SHARE * self.prevalence)

    def apply(self, values: Values) -> Values:
        positive = self.floored(values)
        return positive / positive.sum(axis=1, keepdims=True)


def distance_from_ideal(votes: Values) -> Values:
    """How far each vote is from 1 for its leading class and 0 for the others (Khan et al. 2001)."""
    return np.linalg.norm(votes - np.eye(votes.shape[1])[votes.argmax(axis=1)], axis=1)
