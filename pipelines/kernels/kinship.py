"""Counting what pairs of samples share, on sample-major bit planes.

`planes` is (samples, vectors, 3, 8) words: for each 512 variants, which calls are homozygous, which
are heterozygous, and which homozygote. A pair's five counts are: opposite homozygotes, both
homozygous, both heterozygous, only the first heterozygous, only the second.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.genotypes import LOW_BITS, Bytes, Indices, with_slack
from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.simd import VECTOR_BYTES, load, popcount, splat, store, total

Words = NDArray[np.uint64]
Counts = NDArray[np.int32]

VECTOR_VARIANTS = 8 * VECTOR_BYTES
_LANES = 8
_STRIDE = 3 * _LANES
_FIELD = 21  # three counts share a lane, so that one horizontal sum serves all
_FIELD_MASK = 2**_FIELD - 1
# Two samples' pieces stay in the first-level cache, and a tile's in the second.
_PIECE_VECTORS, _TILE_SAMPLES = 32, 64
_NEAR_SAMPLES = 8  # their whole planes stay in the first-level cache during a screen


@kernel
def transpose(packed: Bytes, columns: Indices, rows: Indices, first_vector: int, planes: Words) -> None:
    """Fill the planes from `first_vector` on. The last vector is padded with missing calls."""
    words = -(-packed.shape[1] // VECTOR_BYTES) * _LANES
    spare = np.zeros((1, 8 * words), np.uint8)
    square = np.empty((64, words), np.uint64)
    for word in range(-(-len(columns) // VECTOR_VARIANTS) * _LANES):
        for bit in range(64):
            if 64 * word + bit < len(columns):
                source, start = with_slack(packed, columns[64 * word + bit], spare)
                for lane in range(0, words, _LANES):
                    store(square, bit * words + lane, load(source, start + 8 * lane, np.uint64))
            else:
                for lane in range(0, words, _LANES):
                    store(square, bit * words + lane, splat(LOW_BITS))
        # Each column of words is a 64 x 64 bit matrix, transposed by swapping ever smaller corners.
        shift, mask = 32, np.uint64(0xFFFFFFFF)
        while shift:
            for upper in range(64):
                if not upper & shift:
                    for at in range(upper * words, (upper + 1) * words, _LANES):
                        top, bottom = load(square, at, np.uint64), load(square, at + shift * words, np.uint64)
                        swapped = ((top >> shift) ^ bottom) & mask
                        store(square, at, top ^ (swapped << shift))
                        store(square, at + shift * words, bottom ^ swapped)
            shift //= 2
            mask ^= mask << np.uint64(shift)
        vector, lane = first_vector + word // _LANES, word % _LANES
        for sample in range(len(rows)):
            place, column = 2 * (rows[sample] & 31), rows[sample] >> 5
            low, high = square[place, column], square[place + 1, column]
            planes[sample, vector, 0, lane] = ~(low ^ high)
            planes[sample, vector, 1, lane] = high & ~low
            planes[sample, vector, 2, lane] = high


@inlined
def _calls(planes: Words, sample: int, vector: int) -> Any:
    at = (sample * planes.shape[1] + vector) * _STRIDE
    return load(planes, at, np.uint64), load(planes, at + _LANES, np.uint64), load(planes, at + 2 * _LANES, np.uint64)


@inlined
def _no_sums() -> Any:
    zero = splat(np.uint64(0))
    return zero, zero, zero, zero, zero


@inlined
def _with_calls(sums: Any, first: Any, second: Any) -> Any:
    homozygous = first[0] & second[0]
    return (
        sums[0] + popcount(homozygous & (first[2] ^ second[2])),
        sums[1] + popcount(homozygous),
        sums[2] + popcount(first[1] & second[1]),
        sums[3] + popcount(first[1] & second[0]),
        sums[4] + popcount(first[0] & second[1]),
    )


@inlined
def _add_to(out: Counts, pair: int, sums: Any) -> None:
    three = np.int64(total(sums[0] | (sums[1] << _FIELD) | (sums[2] << 2 * _FIELD)))
    two = np.int64(total(sums[3] | (sums[4] << _FIELD)))
    out[pair, 0] += three & _FIELD_MASK
    out[pair, 1] += (three >> _FIELD) & _FIELD_MASK
    out[pair, 2] += three >> 2 * _FIELD
    out[pair, 3] += two & _FIELD_MASK
    out[pair, 4] += two >> _FIELD


@kernel
def count_block(firsts: Words, seconds: Words) -> Counts:
    """(firsts x seconds, 5) counts of every sample of `firsts` with every one of `seconds`."""
    # An odd last sample is counted twice, the second time into rows that are dropped.
    out = np.zeros(((len(firsts) + 1) * len(seconds), 5), np.int32)
    for tile in range(0, len(seconds), _TILE_SAMPLES):
        for piece in range(0, firsts.shape[1], _PIECE_VECTORS):
            for one in range(0, len(firsts), 2):
                other = min(one + 1, len(firsts) - 1)
                for second in range(tile, min(tile + _TILE_SAMPLES, len(seconds))):
                    one_sums, other_sums = _no_sums(), _no_sums()
                    for vector in range(piece, min(piece + _PIECE_VECTORS, firsts.shape[1])):
                        calls = _calls(seconds, second, vector)
                        one_sums = _with_calls(one_sums, _calls(firsts, one, vector), calls)
                        other_sums = _with_calls(other_sums, _calls(firsts, other, vector), calls)
                    _add_to(out, one * len(seconds) + second, one_sums)
                    _add_to(out, (one + 1) * len(seconds) + second, other_sums)
    return out[: len(firsts) * len(seconds)]


@inlined
def _distance(first: Any, second: Any) -> Any:
    opposite = first[0] & second[0] & (first[2] ^ second[2])
    return (popcount(opposite) << 2) + popcount((first[1] & second[0]) | (first[0] & second[1]))


@kernel
def mark_within(firsts: Words, seconds: Words, reach: tuple[Indices, Indices], out: NDArray[np.bool_]) -> None:
    """Set `out[first, second]` if the distance in `king_robust` is within the reach of both. It needs two counts."""
    for tile in range(0, len(seconds), _NEAR_SAMPLES):
        for a in range(0, len(firsts), 2):
            for x in range(tile, min(tile + _NEAR_SAMPLES, len(seconds)), 2):
                b, y = min(a + 1, len(firsts) - 1), min(x + 1, len(seconds) - 1)
                ax = ay = bx = by = splat(np.uint64(0))
                for vector in range(firsts.shape[1]):
                    of_a, of_b = _calls(firsts, a, vector), _calls(firsts, b, vector)
                    of_x, of_y = _calls(seconds, x, vector), _calls(seconds, y, vector)
                    ax, ay = ax + _distance(of_a, of_x), ay + _distance(of_a, of_y)
                    bx, by = bx + _distance(of_b, of_x), by + _distance(of_b, of_y)
                to_a, to_b = np.int64(total(ax | (ay << 32))), np.int64(total(bx | (by << 32)))
                out[a, x] = to_a & 0xFFFFFFFF <= min(reach[0][a], reach[1][x])
                out[a, y] = to_a >> 32 <= min(reach[0][a], reach[1][y])
                out[b, x] = to_b & 0xFFFFFFFF <= min(reach[0][b], reach[1][x])
                out[b, y] = to_b >> 32 <= min(reach[0][b], reach[1][y])


@kernel
def count_listed(planes: Words, first: Indices, second: Indices) -> Counts:
    """(pairs, 5) counts of the listed pairs, on fewer than 2**21 variants."""
    out = np.zeros((len(first), 5), np.int32)
    for pair in range(len(first)):
        sums = _no_sums()
        for vector in range(planes.shape[1]):
            sums = _with_calls(sums, _calls(planes, first[pair], vector), _calls(planes, second[pair], vector))
        _add_to(out, pair, sums)
    return out


@kernel
def king_robust(counts: Counts) -> NDArray[np.float64]:
    """Between-family kinship (Manichaikul et al. 2010), as in PLINK 2; NaN if either has no heterozygous call."""
    out = np.empty(len(counts))
    for pair in range(len(counts)):
        fewer_heterozygous = counts[pair, 2] + min(counts[pair, 3], counts[pair, 4])
        distance = 4.0 * counts[pair, 0] + counts[pair, 3] + counts[pair, 4]
        out[pair] = 0.5 - distance / (4.0 * fewer_heterozygous) if fewer_heterozygous else np.nan
    return out


@kernel
def pi_hat(counts: Counts, expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of the genome that is identical by descent (Purcell et al. 2007), bounded as in PLINK 1.9.

    `expected` is P(IBS 0, 1, 2 | IBD 0), then P(IBS 1, 2 | IBD 1).
    """
    out = np.empty(len(counts))
    for pair in range(len(counts)):
        differing = counts[pair, 3] + counts[pair, 4]
        called = float(counts[pair, 1] + counts[pair, 2] + differing)
        none = counts[pair, 0] / (called * expected[0])
        one = (differing / called - none * expected[1]) / expected[3]
        two = (called - differing - counts[pair, 0]) / called - none * expected[2] - one * expected[4]
        if none > 1:
            out[pair] = 0
        elif one > 1:
            out[pair] = 0.5
        elif two > 1:
            out[pair] = 1
        elif one < 0:
            out[pair] = two / (none + two)
        elif two < 0:
            out[pair] = one / (none + one) / 2
        else:
            out[pair] = one / 2 + two
    return out
