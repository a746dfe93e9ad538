"""Ancestry principal components, as `pipelines.stats.pca` fits them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, Matrix, Selector

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Ancestry:
    stored_columns: Indices
    """The variants that were read, numbered so that every view of the matrix can find them."""
    means: Floats
    loadings: Floats
    """(variants, components) weights of the centred dosages."""
    eigenvalues: Floats
    scores: Floats
    """(samples, components), each column of unit length."""
    n_structured: int
    """How many of the leading components stand out from noise."""

    @property
    def structure(self) -> Floats:
        return self.scores[:, : self.n_structured]

    def take_rows(self, rows: Selector) -> "Ancestry":
        return replace(self, scores=self.scores[rows])

    def columns_in(self, matrix: Matrix) -> Indices:
        """Where its variants are in this view; -1 for those that are not."""
        places = np.full(len(matrix.stored), -1)
        places[matrix.columns] = np.arange(len(matrix.columns))
        return places[self.stored_columns]
