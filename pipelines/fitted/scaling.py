"""Imputation and scaling with constants from the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.training import Labels
from pipelines.fitted.form import Form, Values


@dataclass(frozen=True, eq=False)
class Scaling(Form):
    """`(value - offset) * factor`, where a missing value is first replaced by `fill`.

    Both constructors turn each column so that its rarer extreme is the high one. A network then
    trains alike whichever allele a file counts. A constant column becomes 0.
    """

    fill: Values
    offset: Values
    factor: Values

    @classmethod
    def standard(cls, values: Values) -> "Scaling":
        """To mean 0 and variance 1."""
        unit = cls.unit_range(values)
        spread = np.sqrt(_means((values - unit.fill) ** 2))
        return cls(unit.fill, unit.fill, np.sign(unit.factor) * _reciprocal(spread))

    @classmethod
    def unit_range(cls, values: Values) -> "Scaling":
        """To the range 0 to 1, which a rectifier's output layer can reconstruct."""
        means = _means(values)
        low, high = np.fmin(np.fmin.reduce(values), means), np.fmax(np.fmax.reduce(values), means)
        turned = high - means < means - low
        return cls(means, np.where(turned, high, low), np.where(turned, -1, 1) * _reciprocal(high - low))

    def emphasising(self, values: Values, labels: Labels, power: float) -> "Scaling":
        """Each column stretched by its correlation with the classes to this power; 1 on average, in the square."""
        if not power:
            return self
        scaled = self.apply(values)
        scaled -= scaled.mean(axis=0)
        between = sum((labels == label).mean() * scaled[labels == label].mean(axis=0) ** 2 for label in set(labels))
        weights = (between * _reciprocal(scaled.var(axis=0))) ** (power / 2)
        return replace(self, factor=self.factor * weights / (np.sqrt((weights**2).mean()) or 1))

    def apply(self, values: Values) -> Values:
        scaled = np.subtract(values, self.offset, dtype=np.float64)
        np.copyto(scaled, self.fill - self.offset, where=np.isnan(values))
        scaled *= self.factor
        return scaled


def _means(values: Values) -> Values:
    return np.nansum(values, axis=0, dtype=np.float64) / np.maximum(1, (~np.isnan(values)).sum(axis=0))


def _reciprocal(spread: Values) -> Values:
    return np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-9)
