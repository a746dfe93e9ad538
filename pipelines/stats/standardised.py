"""Features as z-scores in single precision, stored feature by feature."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import DenseMatrix, Matrix
from pipelines.kernels.standardise import standardise

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Standardised:
    values: NDArray[np.float32]
    """(samples, features) z-scores; 0 where missing or constant."""
    means: Floats
    scales: Floats
    """One over each standard deviation."""

    @classmethod
    def of(cls, matrix: Matrix) -> "Standardised":
        means = np.nan_to_num(matrix.means())
        by_feature = np.ascontiguousarray(matrix.dense().T)
        ones = np.ones(len(means), np.float32)
        standardise(by_feature, means.astype(np.float32), ones, np.zeros(matrix.shape[0], np.float32))
        spreads = np.sqrt(np.einsum("fs,fs->f", by_feature, by_feature) / matrix.shape[0], dtype=np.float64)
        # Centring a constant in single precision leaves its rounding error.
        scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6 * np.abs(means))
        by_feature *= scales[:, None].astype(np.float32)
        return cls(by_feature.T, means, scales)

    def beside(self, values: Floats) -> "Standardised":
        """With further (samples, columns) after the features."""
        more = Standardised.of(DenseMatrix.of(values))
        by_feature = np.vstack([self.values.T, more.values.T])
        return Standardised(by_feature.T, np.append(self.means, more.means), np.append(self.scales, more.scales))
