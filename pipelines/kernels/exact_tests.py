"""Two-sided exact tests for a filter: Hardy-Weinberg proportions and Fisher's 2x2 test.

A p-value is at least the probability of the observed table, which takes a few look-ups. Only where
that is below `threshold` are the tails summed; elsewhere it stands in for the p-value.
`log_factorials[k]` is log k!.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined, kernel, subroutine

Floats = NDArray[np.float64]
Margins = tuple[bool, int, int, int]
"""Whether the test is Hardy-Weinberg's, then the total, and the two margins that fix the table."""

_LOG_2 = float(np.log(2))
_TIE = 1e-7  # tables that are equally likely but for rounding count as extreme
_NEGLIGIBLE = 1e-12


@inlined
def _log_weight(cell: int, margins: Margins, log_factorials: Floats) -> float:
    """The part of a table's log probability that depends on its free cell."""
    is_hardy_weinberg, size, first, second = margins
    if is_hardy_weinberg:
        heterozygous = first - 2 * cell
        others = log_factorials[heterozygous] + log_factorials[size - first + cell] - heterozygous * _LOG_2
    else:
        others = log_factorials[first - cell] + log_factorials[second - cell]
        others += log_factorials[size - first - second + cell]
    return -log_factorials[cell] - others


@subroutine
def _tails(observed: int, lowest: int, highest: int, margins: Margins, log_factorials: Floats) -> float:
    """The summed probability of the tables no likelier than the observed one, as a multiple of its own."""
    level = _log_weight(observed, margins, log_factorials)
    mode, above = lowest, highest
    while mode < above:
        middle = (mode + above) // 2
        if _log_weight(middle + 1, margins, log_factorials) > _log_weight(middle, margins, log_factorials):
            mode = middle + 1
        else:
            above = middle
    tails = 0.0
    for direction, start, length in ((-1, mode, mode - lowest + 1), (1, mode + 1, highest - mode)):
        near, far = 0, length
        while near < far:
            middle = (near + far) // 2
            if _log_weight(start + direction * middle, margins, log_factorials) > level + _TIE:
                near = middle + 1
            else:
                far = middle
        for distance in range(near, length):
            term = np.exp(_log_weight(start + direction * distance, margins, log_factorials) - level)
            tails += term
            if term < _NEGLIGIBLE:
                break
    return tails


@kernel
def hardy_weinberg(counts: NDArray[np.int32], log_factorials: Floats, threshold: float, out: Floats) -> None:
    """`counts[variant]` starts with the numbers of dosages 0, 1 and 2."""
    for variant in range(len(counts)):
        observed = int(np.int64(min(counts[variant, 0], counts[variant, 2])))
        size = int(counts[variant, 0]) + counts[variant, 1] + counts[variant, 2]
        rare = 2 * observed + counts[variant, 1]
        margins = (True, size, rare, 2 * size - rare)
        scale = log_factorials[size] + log_factorials[rare] + log_factorials[2 * size - rare] - log_factorials[2 * size]
        p = np.exp(scale + _log_weight(observed, margins, log_factorials))
        out[variant] = min(1.0, p * _tails(observed, 0, rare // 2, margins, log_factorials)) if p < threshold else p


@kernel
def fisher(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    sizes: tuple[int, int],
    log_factorials: Floats,
    threshold: float,
    out: Floats,
) -> None:
    """Per variant, `first` of `sizes[0]` samples against `second` of `sizes[1]`."""
    size = sizes[0] + sizes[1]
    fixed = log_factorials[sizes[0]] + log_factorials[sizes[1]] - log_factorials[size]
    for variant in range(len(first)):
        observed = int(np.int64(first[variant]))  # numba's int() keeps 32 bits, and the helpers would compile twice
        both = observed + second[variant]
        margins = (False, size, sizes[0], both)
        scale = fixed + log_factorials[both] + log_factorials[size - both]
        p = np.exp(scale + _log_weight(observed, margins, log_factorials))
        if p < threshold:
            p = min(1.0, p * _tails(observed, max(0, both - sizes[1]), min(both, sizes[0]), margins, log_factorials))
        out[variant] = p
