"""Per-sample sums over variant-major genotypes, without transposing them."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.genotypes import LOW_BITS, Bytes, Indices, with_slack
from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.simd import VECTOR_BYTES, load, store
from pipelines.kernels.words import load_word, lowest_bit

_NIBBLE_ONES = np.uint64(0x1111111111111111)
_LOW_NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)
_NIBBLE_FULL, _BYTE_FULL = 15, 255


@inlined
def _add(counters: Bytes, index: int, increments: np.uint64) -> None:
    store(counters, index, load(counters, index, np.uint64) + increments)


@kernel
def count_by_sample(packed: Bytes, columns: Indices) -> NDArray[np.int32]:
    """(2, stored samples and padding): missing and heterozygous calls.

    Each sample has a 4-bit counter where its call lies in the row, which spills into a byte and
    then into an integer before it can overflow.
    """
    width = -(-packed.shape[1] // VECTOR_BYTES) * VECTOR_BYTES
    spare = np.zeros((1, width), np.uint8)
    nibbles = np.zeros((4, width), np.uint8)
    octets = np.zeros((8, width), np.uint8)
    totals = np.zeros((8, width), np.int32)
    for position in range(len(columns)):
        source, start = with_slack(packed, columns[position], spare)
        for offset in range(0, width, VECTOR_BYTES):
            codes = load(source, start + offset, np.uint64)
            differing = codes ^ (codes >> 1)
            missing, heterozygous = differing & codes, differing & (codes >> 1)
            _add(nibbles, offset, missing & _NIBBLE_ONES)
            _add(nibbles, width + offset, (missing >> 2) & _NIBBLE_ONES)
            _add(nibbles, 2 * width + offset, heterozygous & _NIBBLE_ONES)
            _add(nibbles, 3 * width + offset, (heterozygous >> 2) & _NIBBLE_ONES)
        last = position + 1 == len(columns)
        if last or (position + 1) % _NIBBLE_FULL == 0:
            for row in range(4):
                target = (row // 2 * 4 + row % 2) * width
                for offset in range(0, width, VECTOR_BYTES):
                    pairs = load(nibbles, row * width + offset, np.uint64)
                    _add(octets, target + offset, pairs & _LOW_NIBBLES)
                    _add(octets, target + 2 * width + offset, (pairs >> 4) & _LOW_NIBBLES)
                    store(nibbles, row * width + offset, pairs ^ pairs)
        if last or (position + 1) % _BYTE_FULL == 0:
            for row in range(8):
                for byte in range(width):
                    totals[row, byte] += octets[row, byte]
                    octets[row, byte] = 0
    out = np.empty((2, 4 * width), np.int32)
    for row in range(8):
        for byte in range(width):
            out[row // 4, 4 * byte + row % 4] = totals[row, byte]
    return out


@kernel
def sum_where_missing(packed: Bytes, columns: Indices, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Per stored sample (and padding), the sum of the weights of the variants that it has no call for."""
    words = -(-packed.shape[1] // 8)
    spare = np.zeros((1, 8 * words), np.uint8)
    out = np.zeros(32 * words)
    for position in range(len(columns)):
        source, start = with_slack(packed, columns[position], spare)
        for word in range(words):
            codes = load_word(source, start + 8 * word)
            missing = codes & ~(codes >> np.uint64(1)) & LOW_BITS
            while missing:
                out[32 * word + lowest_bit(missing) // 2] += weights[position]
                missing &= missing - np.uint64(1)
    return out
