"""Logistic regression of each feature beside covariates: a score test, then an exact fit where it matters.

Vectors run along the samples, in float32. That is enough because the covariates are orthonormal under
the null model's weights and each feature is centred and scaled to a range of 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels import fit_codes as codes
from pipelines.kernels.jit import borrowing_kernel, inlined
from pipelines.kernels.lanes import convert, nan_lanes, pick
from pipelines.kernels.simd import load, splat, store, total
from pipelines.kernels.vector_math import aligned_zeros, decay
from pipelines.kernels.words import load_word, lowest_bit

Singles = NDArray[np.float32]
Floats = NDArray[np.float64]
Results = tuple[NDArray[np.int32], Floats, Floats, Floats, NDArray[np.uint8]]
"""Sample counts, coefficients, standard errors, chi-squares and `fit_codes`."""

LANES = 16
TILE = 4
"""Matrices that are multiplied have a multiple of this many rows."""

_MAX_ITERATIONS, _MAX_FIRTH_ITERATIONS = 30, 200
_DEPENDENT = 1e-5  # the share of a column's variance below which the others explain it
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


class _Work(NamedTuple):
    design: Singles
    """The covariates, then the feature."""
    scaled: Singles
    signs: Singles
    """0 where the feature is missing."""
    weights: Singles
    residuals: Singles
    factor: Floats
    """The Cholesky factor of the information, with its diagonal inverted; 0 there marks a dependent column."""
    theta: Floats
    step: Floats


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


@inlined
def _get(array: Singles, index: int) -> Any:
    return load(array, index, np.float32)


@inlined
def _add_products(sums: Any, left: Any, right: Any) -> Any:
    return sums[0] + left * right[0], sums[1] + left * right[1], sums[2] + left * right[2], sums[3] + left * right[3]


@borrowing_kernel
def _dot_tile(left: Singles, row: int, right: Singles, column: int, out: Floats) -> None:
    """Fill a tile of `out = left @ right.T`, from `row` and `column` on."""
    width, zero = left.shape[1], splat(np.float32(0))
    first = second = third = fourth = (zero, zero, zero, zero)
    for at in range(0, width, LANES):
        x, y = row * width + at, column * width + at
        others = _get(right, y), _get(right, y + width), _get(right, y + 2 * width), _get(right, y + 3 * width)
        first = _add_products(first, _get(left, x), others)
        second = _add_products(second, _get(left, x + width), others)
        third = _add_products(third, _get(left, x + 2 * width), others)
        fourth = _add_products(fourth, _get(left, x + 3 * width), others)
    for sums in (first, second, third, fourth):
        out[row, column], out[row, column + 1] = total(sums[0]), total(sums[1])
        out[row, column + 2], out[row, column + 3] = total(sums[2]), total(sums[3])
        row += 1


@borrowing_kernel
def _unpack(packed: NDArray[np.uint8], spare: NDArray[np.uint8], values: Singles) -> None:
    for index in range(len(packed)):
        spare[index] = packed[index]
    shifts = load(_SHIFTS, 0, np.int32)
    for at in range(0, len(values), LANES):
        code = convert((splat(np.int32(load_word(spare, at // 4))) >> shifts) & 3)
        store(values, at, pick(code, 0.5, 2.0, pick(code, 1.5, np.nan, code * -1.0 + 3.0)))


@borrowing_kernel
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
            lanes = _get(values, at)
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
        lanes = (_get(values, at) * called - summed) * scale
        lanes = pick(lanes, np.inf, lanes, 0.0)
        store(values, at, lanes)
        squares += lanes * lanes * _get(weights, at)
    return count, high - low, total(squares)


@borrowing_kernel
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
                sums += _get(null.by_sample, sample * width + at) * _get(slopes, at)
            fitted = total(sums)
            score += fitted * null.residuals[sample]
            imbalance += null.residuals[sample]
            for at in range(0, width, LANES):
                share = _get(null.by_sample, sample * width + at) * (fitted * null.weights[sample])
                store(overlap, at, _get(overlap, at) + share)
        variance, change = squares, 0.0
        for index in range(size):
            variance += slopes[index] * (slopes[index] - 2 * products[index] - overlap[index])
            change += (products[index] + overlap[index] - slopes[index]) ** 2
            slopes[index] = products[index] + overlap[index]
        if change <= 1e-4 * max(variance, _DEPENDENT * squares):
            # Calls that are missing mostly in one class shift the null model. The intercept is 1 / sqrt(all weight).
            return score, variance, abs(imbalance) * null.design[0, 0] ** 2 < 0.03
    return score, variance, False


@borrowing_kernel
def _evaluate(log_odds: Singles, theta: Floats, work: _Work) -> float:
    """The log-likelihood at `theta`; fills the weights and residuals."""
    width, likelihood = len(log_odds), 0.0
    for group in range(0, width, 64 * LANES):  # 64 factors of at most 2 fit in a float32
        product, losses = splat(np.float32(1)), splat(np.float32(0))
        for at in range(group, min(group + 64 * LANES, width), LANES):
            margin, sign = _get(log_odds, at), _get(work.signs, at)
            for index in range(len(theta)):
                margin += _get(work.design, index * width + at) * theta[index]
            margin *= sign
            odds = decay(pick(margin, 0.0, margin * -1.0, margin)) * sign * sign
            likelier = splat(np.float32(1)) / (odds + 1.0)
            store(work.weights, at, odds * likelier * likelier)
            store(work.residuals, at, pick(margin, 0.0, likelier, odds * likelier) * sign)
            product *= odds + 1.0
            losses += pick(margin, 0.0, margin, 0.0)
        store(work.scaled, 0, product)
        likelihood += total(losses)
        for lane in range(0, LANES, 2):
            likelihood -= math.log(np.float64(work.scaled[0, lane]) * np.float64(work.scaled[0, lane + 1]))
    return likelihood


@borrowing_kernel
def _factorise(work: _Work) -> None:
    size, width, factor = len(work.step), len(work.weights), work.factor
    for row in range(size):
        for at in range(0, width, LANES):
            store(work.scaled, row * width + at, _get(work.design, row * width + at) * _get(work.weights, at))
    for row in range(0, size, TILE):
        for column in range(0, row + 1, TILE):
            _dot_tile(work.scaled, row, work.design, column, factor)
    for row in range(size):
        for column in range(row + 1):
            rest = factor[row, column]
            for inner in range(column):
                rest -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = rest * factor[column, column]
            else:
                factor[row, row] = 1 / math.sqrt(rest) if rest > _DEPENDENT * factor[row, row] + 1e-12 else 0.0


@borrowing_kernel
def _add_firth_terms(work: _Work) -> None:
    """Give each sample half a case and half a control per unit of its leverage."""
    width = len(work.weights)
    for at in range(0, width, LANES):
        leverage = splat(np.float32(0))
        for row in range(len(work.step)):
            solved = _get(work.design, row * width + at)
            for column in range(row):
                solved -= _get(work.scaled, column * LANES) * work.factor[row, column]
            solved *= work.factor[row, row]
            store(work.scaled, row * LANES, solved)
            leverage += solved * solved
        weight, residual = _get(work.weights, at), _get(work.residuals, at)
        leverage *= weight
        store(work.residuals, at, residual + leverage * (residual - _get(work.signs, at) * 0.5))
        store(work.weights, at, weight + weight * leverage)


@borrowing_kernel
def _solve(work: _Work, free: int) -> float:
    """Fill in Newton's step for the first `free` coefficients; returns twice the gain that it promises."""
    width, step, factor, gain = len(work.weights), work.step, work.factor, 0.0
    step[:] = 0
    for row in range(free):
        sums = splat(np.float32(0))
        for at in range(0, width, LANES):
            sums += _get(work.design, row * width + at) * _get(work.residuals, at)
        rest = np.float64(total(sums))
        for column in range(row):
            rest -= factor[row, column] * step[column]
        step[row] = rest * factor[row, row]
        gain += step[row] ** 2
    for row in range(free - 1, -1, -1):
        for later in range(row + 1, free):
            step[row] -= factor[later, row] * step[later]
        step[row] *= factor[row, row]
    return gain


@borrowing_kernel
def _maximise(log_odds: Singles, theta: Floats, free: int, firth: bool, work: _Work) -> tuple[float, float]:
    """Move `theta` to the maximum. Returns its log-likelihood and the feature's standard error, or NaN."""
    last, best, step = len(theta) - 1, -np.inf, work.step
    for _ in range(_MAX_FIRTH_ITERATIONS if firth else _MAX_ITERATIONS):
        likelihood = _evaluate(log_odds, theta, work)
        _factorise(work)
        se = work.factor[last, last]
        for index in range(len(theta) if firth else 0):
            likelihood -= math.log(work.factor[index, index]) if work.factor[index, index] else 0.0
        if not (se > 0 and likelihood > best - 1e-5 * abs(best) - 1e-3):
            if best == -np.inf:
                break
            for index in range(len(theta)):
                step[index] /= 2
                theta[index] -= step[index]
            continue
        best = likelihood
        if firth:
            _add_firth_terms(work)
            _factorise(work)
        gain = _solve(work, free)
        shortening = min(1.0, (4 + abs(theta[last])) / abs(step[last])) if step[last] else 1.0
        for index in range(len(theta)):
            step[index] *= shortening
            theta[index] += step[index]
        # Towards separation the gain vanishes too, but the steps do not.
        if gain < (1e-9 if firth else 1e-7) and abs(step[last]) < 1e-3 * (1 + abs(theta[last])):
            return likelihood, se
    return np.nan, np.nan


@borrowing_kernel
def _separates(values: Singles, signs: Singles) -> bool:
    """Whether all cases lie on one side of all controls, ties allowed."""
    low_case = low_control = np.float32(np.inf)
    high_case = high_control = np.float32(-np.inf)
    for sample in range(len(values)):
        if signs[sample] > 0:
            low_case, high_case = min(low_case, values[sample]), max(high_case, values[sample])
        elif signs[sample] < 0:
            low_control, high_control = min(low_control, values[sample]), max(high_control, values[sample])
        if high_case > low_control and high_control > low_case:
            return False
    return True


@borrowing_kernel
def _fit(null: Null, work: _Work) -> tuple[float, float, float, int]:
    """From the start `work.theta`: the feature's coefficient, its standard error, the chi-square and the code."""
    size, theta = len(null.design), work.theta
    firth = _separates(work.design[size], work.signs)
    likelihood, se = _maximise(null.log_odds, theta, size + 1, firth, work)
    if math.isnan(se) and not firth:
        firth = True
        theta[:] = 0
        likelihood, se = _maximise(null.log_odds, theta, size + 1, firth, work)
    beta, wald = theta[size], (theta[size] / se) ** 2
    if not firth and abs(beta) <= codes.LARGE_EFFECT:
        return beta, se, wald, codes.WALD
    theta[:] = 0
    ratio = 2 * (likelihood - _maximise(null.log_odds, theta, size, firth, work)[0])
    if math.isnan(ratio):
        return np.nan, np.nan, np.nan, codes.NOT_CONVERGED
    if firth:
        return beta, se, max(ratio, 0.0), codes.FIRTH
    if ratio > codes.COLLAPSE_FACTOR * wald + codes.COLLAPSE_GAP:
        return beta, se, ratio, codes.LIKELIHOOD_RATIO
    return beta, se, wald, codes.WALD


@borrowing_kernel
def _fit_tiles(
    packed: NDArray[np.uint8], dense: Singles, null: Null, always_exact: bool, tile: _Tile, work: _Work, out: Results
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
            _dot_tile(rows, 0, null.projections, column, products)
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
            if variance < 10 * _DEPENDENT * squares[slot]:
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
                effect, error, statistic, outcome = _fit(null, work)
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
    work = _Work(design, scaled, signs, weights, residuals, np.zeros((padded, padded)), *np.zeros((2, size + 1)))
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
