"""What the Manhattan and QQ plots are drawn from. Apart from its maker, so that reports need not import numba."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

UNPLACED = "unplaced"
"""The last of the chromosome names."""


@dataclass(frozen=True, eq=False)
class PlotPoints:
    """Every strong result, and a sample of the weak ones. Heights are -log10 p."""

    chromosome_names: list[str]
    chromosomes: NDArray[np.int32]
    positions: NDArray[np.int64]
    """Column numbers for those that are `UNPLACED`."""
    heights: Floats
    expected: Floats
    observed: Floats
    """With `expected`, the QQ plot."""
    bonferroni: float
