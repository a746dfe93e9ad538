"""Related pairs of samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Pairs:
    first: NDArray[np.int64]
    second: NDArray[np.int64]
    kinship: NDArray[np.float64]
    """0.5 for duplicates and 0.25 for first degree: half of PI_HAT or of a relationship matrix entry."""

    def __len__(self) -> int:
        return len(self.first)

    def among(self, rows: NDArray[np.int64], n_samples: int) -> "Pairs":
        """The pairs within `rows`, numbered by their place in `rows`."""
        place = np.full(n_samples, -1)
        place[rows] = np.arange(len(rows))
        kept = (place[self.first] >= 0) & (place[self.second] >= 0)
        return Pairs(place[self.first[kept]], place[self.second[kept]], self.kinship[kept])
