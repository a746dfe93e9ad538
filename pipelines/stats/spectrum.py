"""All principal components of many features. Ridge regression on them is ridge regression on the features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from pipelines.data.matrix import Matrix
from pipelines.stats.standardised import Standardised

Floats = NDArray[np.float64]

_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class Spectrum:
    features: Standardised
    scores: NDArray[np.float32]
    """(samples, components), strongest first. The columns are orthogonal."""
    squares: Floats
    """Each column's sum of squares."""

    @classmethod
    def of(cls, matrix: Matrix) -> "Spectrum":
        features = Standardised.of(matrix)
        values = features.values
        wide = values.shape[0] < values.shape[1]
        products = values @ values.T if wide else values.T @ values
        squares, vectors = linalg.eigh(products, overwrite_a=True, check_finite=False, driver="evd")
        kept = np.flatnonzero(squares > _NEGLIGIBLE * max(squares[-1], 1))[::-1]
        scores = vectors[:, kept] * np.sqrt(squares[kept]) if wide else values @ vectors[:, kept]
        return cls(features, scores, squares[kept].astype(np.float64))

    def weights_of_features(self, weights: Floats) -> Floats:
        """From (leading components, fits) weights to the (features, fits) weights of centred values."""
        count = len(weights)
        of_samples = self.scores[:, :count] @ (weights / self.squares[:count, None]).astype(np.float32)
        return (self.features.values.T @ of_samples) * self.features.scales[:, None]
