"""Centring and scaling dosages for principal components."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import kernel

Floats = NDArray[np.float32]


@kernel
def standardise(values: Floats, means: Floats, scales: Floats, called: Floats) -> None:
    """Turn (variants, samples) `values` into z-scores, 0 where missing, and add each sample's calls to `called`."""
    for variant in range(len(values)):
        row, mean, scale = values[variant], means[variant], scales[variant]
        for sample in range(len(row)):
            known = row[sample] == row[sample]
            called[sample] += np.float32(known)
            row[sample] = (row[sample] - mean) * scale if known else np.float32(0)
