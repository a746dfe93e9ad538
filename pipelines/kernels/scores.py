"""Summing one term per genotype over variants, straight from PLINK 1's layout."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import kernel


@kernel
def sum_by_fours(
    packed: NDArray[np.uint8],
    columns: NDArray[np.int64],
    start: int,
    terms: NDArray[np.float64],
    sums: NDArray[np.float64],
    missing: NDArray[np.int32],
) -> None:
    """Add `terms[variant, code]` to `sums[place in byte, byte - start]`, and count the missing calls likewise.

    The number of columns is a multiple of 4. A sample's codes at four variants make one byte, which looks up
    the sum of their terms.
    """
    width = sums.shape[1]
    table, codes = np.empty(256), np.empty(width, np.uint8)
    for first in range(0, len(columns), 4):
        for byte in range(256):
            low = terms[first, byte & 3] + terms[first + 1, (byte >> 2) & 3]
            table[byte] = low + terms[first + 2, (byte >> 4) & 3] + terms[first + 3, byte >> 6]
        a, b = packed[columns[first], start:], packed[columns[first + 1], start:]
        c, d = packed[columns[first + 2], start:], packed[columns[first + 3], start:]
        for place in range(4):
            shift, place_sums, place_missing = np.uint8(2 * place), sums[place], missing[place]
            for index in range(width):
                low_half = ((a[index] >> shift) & 3) | ((b[index] >> shift) & 3) << 2
                codes[index] = low_half | ((c[index] >> shift) & 3) << 4 | ((d[index] >> shift) & 3) << 6
            for index in range(width):
                lacking = np.uint8(codes[index] & ~(codes[index] >> 1) & 0x55)
                lacking = np.uint8((lacking + (lacking >> 2)) & 0x33)
                place_missing[index] += np.uint8((lacking + (lacking >> 4)) & 0x0F)
            for index in range(width):
                place_sums[index] += table[codes[index]]
