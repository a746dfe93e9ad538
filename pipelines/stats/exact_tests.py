"""Exact tests on every variant. A p-value of `below` or more is only a lower bound, and itself at least `below`."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels import exact_tests


def hardy_weinberg_p(counts: NDArray[np.int32], below: float = 1.0) -> NDArray[np.float64]:
    """The test of Wigginton et al. (2005) on (variants, 4) counts of dosages 0, 1, 2 and of missing calls."""
    out = np.empty(len(counts))
    counts = np.ascontiguousarray(counts)
    exact_tests.hardy_weinberg(counts, _log_factorials((6 * int(counts.max(initial=0))).bit_length()), below, out)
    return out


def fisher_p(
    first: NDArray[np.int32], second: NDArray[np.int32], sizes: tuple[int, int], below: float = 1.0
) -> NDArray[np.float64]:
    """Fisher's test of `first` out of `sizes[0]` against `second` out of `sizes[1]`."""
    out = np.empty(len(first))
    exact_tests.fisher(first.copy(), second.copy(), sizes, _log_factorials(sum(sizes).bit_length()), below, out)
    return out


@cache
def _log_factorials(bits: int) -> NDArray[np.float64]:
    return np.log(np.maximum(1, np.arange(2**bits)), dtype=np.longdouble).cumsum().astype(np.float64)
