"""What a stored model remembers of how much each input mattered. These are means, and nobody's own values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

NO_DIRECTION = -1
NO_LOCUS = -1


@dataclass(frozen=True, eq=False)
class Importance:
    """One value per input of the model: its features, then its covariates."""

    rows: int
    """How many training rows were explained."""
    sizes: NDArray[np.float64]
    """The mean absolute contribution to the log-odds."""
    effects: NDArray[np.float64]
    """The slope of the contribution on the input's value."""
    favoured: NDArray[np.int8]
    """The class that a higher value points to (1 for any case), or `NO_DIRECTION`."""
    loci: NDArray[np.int32]
    """An index into `locus_sizes`, or `NO_LOCUS`."""
    locus_sizes: NDArray[np.float64]
    """Per locus, largest first: the mean absolute sum of its variants' contributions."""

    def fits(self, n_inputs: int, n_classes: int) -> bool:
        numbers = self.sizes, self.effects, self.locus_sizes
        ranges = (self.favoured, n_classes), (self.loci, self.locus_sizes.size)
        return (
            {array.shape for array in (self.sizes, self.effects, self.favoured, self.loci)} == {(n_inputs,)}
            and self.locus_sizes.ndim == 1
            and all(array.dtype == np.float64 and np.isfinite(array).all() for array in numbers)
            and all(array.dtype.kind == "i" and ((array >= -1) & (array < stop)).all() for array, stop in ranges)
        )
