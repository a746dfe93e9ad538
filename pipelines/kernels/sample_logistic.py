"""Logistic regression of each feature beside covariates: a score test, then an exact fit where it matters."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels import fit_codes as codes
from pipelines.kernels.jit import borrowing_kernel, inlined, subroutine
from pipelines.kernels.lanes import convert, nan_lanes, pick
from pipelines.kernels.newton_logistic import (
    DEPENDENT,
    LANES,
    TILE,
    Floats,
    Singles,
    Work,
    dot_tile,
    fit_exactly,
    lanes_at,
)
from pipelines.kernels.simd import load, splat, store, total
from pipelines.kernels.vector_math import aligned_zeros
from pipelines.kernels.words import load_word, lowest_bit

Results = tuple[NDArray[np.int32], Floats, Floats, Floats, NDArray[np.uint8]]
"""Sample counts, coefficients, standard errors, chi-squares and `fit_codes`."""

_SCREEN = 3.2  # p = 0.074, a margin below the chi-square of p = 0.05
_SPARSE_INFORMATION, _SPARSE_SCREEN = 10.0, 1.5  # with few carriers the tests differ more, so the margin is wider
_SHIFTS = np.arange(0, 32, 2, dtype=np.int32)


class Null(NamedTuple):
    """The model without a feature. Sample axes are padded with zeros to a multiple of `LANES`."""

    samples: int
    cases: int
    design: Singles
    """(covariates, samples), intercept included, orthonormal under `weights`."""
    by_sample: Singles
    """The transpose, its rows padded to a multiple of `LANES`."""
    projections: Singles
    """The rows of `design` times `weights`, then `residuals`."""
    signs: Singles
    """1 for a case, -1 for a control."""
    log_odds: Singles
    weights: Singles
    residuals: Singles


class _Tile(NamedTuple):
    """`TILE` features on their way through the score test."""

    values: Singles
    missing: NDArray[np.int32]
    absent: NDArray[np.int64]
    """How much of each row of `missing` is filled."""
    ranges: Floats
    squares: Floats
    products: Floats
    slopes: Singles
    spare: Singles
    spare_bytes: NDArray[np.uint8]


@subroutine
def _unpack(packed: NDArray[np.uint8], spare: NDArray[np.uint8], values: Singles) -> None:
    for index in range(len(packed)):
        spare[index] = packed[index]
    shifts = load(_SHIFTS, 0, np.int32)
    for at in range(0, len(values), LANES):
        code = convert((splat(np.int32(load_word(spare, at // 4))) >> shifts) & 3)
        store(values, at, pick(code, 0.5, 2.0, pick(code, 1.5, np.nan, code * -1.0 + 3.0)))


@subroutine
def _normalise(
    values: Singles, samples: int, weights: Singles, missing: NDArray[np.int32], spare: Singles
) -> tuple[int, float, float]:
    """Centre `values`, scale them to a range of 1, and list the missing ones, which become 0.

    Returns how many are missing, the range, and the weighted sum of squares.
    """
    values[samples:] = np.nan
    lows, highs, sums = splat(np.float32(np.inf)), splat(np.float32(-np.inf)), splat(np.float32(0))
    count = 0
    for group in range(0, len(values), 64):
        absent = np.uint64(0)
        for at in range(group, min(group + 64, len(values)), LANES):
            lanes = lanes_at(values, at)
            lows, highs = pick(lanes, lows, lanes, lows), pick(highs, lanes, lanes, highs)
            sums += pick(lanes, np.inf, lanes, 0.0)
            absent |= nan_lanes(lanes) << np.uint64(at - group)
        while absent:
            missing[count] = group + lowest_bit(absent)
            absent &= absent - np.uint64(1)
            count += 1
    count -= len(values) - samples
    store(spare, 0, lows)
    store(spare, LANES, highs)
    low, high = spare[0], spare[LANES]
    for lane in range(LANES):
        low, high = min(low, spare[lane]), max(high, spare[LANES + lane])
    # Whole numbers stay whole until the last product, so counting the other allele changes nothing but signs.
    called, summed, squares = np.float32(samples - count), total(sums), splat(np.float32(0))
    scale = np.float32(1) / ((high - low) * called)
    for at in range(0, len(values), LANES):
        lanes = (lanes_at(values, at) * called - summed) * scale
        lanes = pick(lanes, np.inf, lanes, 0.0)
        store(values, at, lanes)
        squares += lanes * lanes * lanes_at(weights, at)
    return count, high - low, total(squares)


@subroutine
def _score(
    null: Null, missing: NDArray[np.int32], products: Floats, squares: float, slopes: Singles, overlap: Singles
) -> tuple[float, float, bool]:
    """The score and its variance over the called samples, and whether they can be trusted.

    `slopes` gets the regression of the feature on the covariates. Without missing calls that is
    `products`; a few fixed-point steps take the missing samples' share out of it.
    """
    size, width = len(null.design), len(slopes)
    for index in range(size):
        slopes[index] = products[index]
    score = variance = 0.0
    for _ in range(10):
        for at in range(0, width, LANES):
            store(overlap, at, splat(np.float32(0)))
        score, imbalance = products[size], 0.0
        for sample in missing:
            sums = splat(np.float32(0))
            for at in range(0, width, LANES):
                sums += lanes_at(null.by_sample, sample * width + at) * lanes_at(slopes, at)
            fitted = total(sums)
            score += fitted * null.residuals[sample]
            imbalance += null.residuals[sample]
            for at in range(0, width, LANES):
                share = lanes_at(null.by_sample, sample * width + at) * (fitted * null.weights[sample])
                store(overlap, at, lanes_at(overlap, at) + share)
        variance, change = squares, 0.0
        for index in range(size):
            variance += slopes[index] * (slopes[index] - 2 * products[index] - overlap[index])
            change += (products[index] + overlap[index] - slopes[index]) ** 2
            slopes[index] = products[index] + overlap[index]
        if change <= 1e-4 * max(variance, DEPENDENT * squares):
            # Calls that are missing mostly in one class shift the null model. The intercept is 1 / sqrt(all weight).
            return score, variance, abs(imbalance) * null.design[0, 0] ** 2 < 0.03
    return score, variance, False


@borrowing_kernel
def _fit_tiles(
    packed: NDArray[np.uint8], dense: Singles, null: Null, always_exact: bool, tile: _Tile, work: Work, out: Results
) -> None:
    rows, missing, absent, ranges, squares, products, slopes, spare, spare_bytes = tile
    n, beta, se, chi2, code = out
    size, theta = len(null.design), work.theta
    for start in range(0, len(n), TILE):
        for slot in range(min(TILE, len(n) - start)):
            if len(packed):
                _unpack(packed[start + slot], spare_bytes, rows[slot])
            else:
                _copy(dense[start + slot], rows[slot])
            absent[slot], ranges[slot], squares[slot] = _normalise(
                rows[slot], null.samples, null.weights, missing[slot], spare
            )
        for column in range(0, len(null.projections), TILE):
            dot_tile(rows, 0, null.projections, column, products)
        for slot in range(min(TILE, len(n) - start)):
            feature, lost, lost_cases = start + slot, missing[slot, : absent[slot]], 0
            for sample in lost:
                lost_cases += null.signs[sample] > 0
            n[feature], beta[feature], se[feature], chi2[feature] = null.samples - len(lost), np.nan, np.nan, np.nan
            if lost_cases == null.cases or len(lost) - lost_cases == null.samples - null.cases:
                code[feature] = codes.NO_CALLS
                continue
            if not ranges[slot] > 0:
                code[feature] = codes.MONOMORPHIC
                continue
            score, variance, trusted = _score(null, lost, products[slot], squares[slot], slopes, spare)
            if variance < 10 * DEPENDENT * squares[slot]:
                code[feature] = codes.COLLINEAR
                continue
            effect, error, statistic, outcome = score / variance, variance**-0.5, score**2 / variance, codes.SCORE
            if (
                always_exact
                or not trusted
                or statistic > (_SPARSE_SCREEN if variance < _SPARSE_INFORMATION else _SCREEN)
            ):
                _copy(rows[slot], work.design[size])
                _copy(null.signs, work.signs)
                for sample in lost:
                    work.signs[sample] = 0
                theta[size] = min(max(effect, -2.0), 2.0)
                for index in range(size):
                    theta[index] = -slopes[index] * theta[size]
                effect, error, statistic, outcome = fit_exactly(null.log_odds, work)
            beta[feature], se[feature] = effect / ranges[slot], error / ranges[slot]
            chi2[feature], code[feature] = statistic, outcome


@inlined
def _copy(source: Singles, target: Singles) -> None:
    """Slice assignment is several times slower in numba."""
    for index in range(len(source)):
        target[index] = source[index]


def fit_features(packed: NDArray[np.uint8], dense: Singles, null: Null, always_exact: bool, out: Results) -> None:
    """Test the rows of `packed` (compact genotypes) or of `dense`, whichever has any."""
    (size, width), padded, terms = null.design.shape, len(null.projections), null.by_sample.shape[1]
    design, scaled = aligned_zeros((2, padded, width), np.float32)
    design[:size] = null.design
    signs, weights, residuals = aligned_zeros((3, width), np.float32)
    work = Work(design, scaled, signs, weights, residuals, np.zeros((padded, padded)), *np.zeros((2, size + 1)))
    tile = _Tile(
        values=aligned_zeros((TILE, width), np.float32),
        missing=np.empty((TILE, width), np.int32),
        absent=np.empty(TILE, np.int64),
        ranges=np.empty(TILE),
        squares=np.empty(TILE),
        products=np.empty((TILE, padded)),
        slopes=aligned_zeros((terms,), np.float32),
        spare=aligned_zeros((terms + LANES,), np.float32),
        spare_bytes=np.zeros(width // 4 + 8, np.uint8),
    )
    _fit_tiles(packed, dense, null, always_exact, tile, work, out)
