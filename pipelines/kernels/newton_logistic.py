"""The exact logistic fit of one feature beside covariates, by Newton's method, with Firth's penalty at separation.

Vectors run along the samples, in float32. That is enough because the covariates are orthonormal under
the null model's weights and the feature is centred and scaled to a range of 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels import fit_codes as codes
from pipelines.kernels.jit import inlined, subroutine
from pipelines.kernels.lanes import pick
from pipelines.kernels.simd import load, splat, store, total
from pipelines.kernels.vector_math import decay

Singles = NDArray[np.float32]
Floats = NDArray[np.float64]

LANES = 16
TILE = 4
"""Matrices that are multiplied have a multiple of this many rows."""
DEPENDENT = 1e-5
"""The share of a column's variance below which the others explain it."""

_MAX_ITERATIONS, _MAX_FIRTH_ITERATIONS = 30, 200


class Work(NamedTuple):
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


@inlined
def lanes_at(array: Singles, index: int) -> Any:
    return load(array, index, np.float32)


@inlined
def _add_products(sums: Any, left: Any, right: Any) -> Any:
    return sums[0] + left * right[0], sums[1] + left * right[1], sums[2] + left * right[2], sums[3] + left * right[3]


@subroutine
def dot_tile(left: Singles, row: int, right: Singles, column: int, out: Floats) -> None:
    """Fill a tile of `out = left @ right.T`, from `row` and `column` on."""
    width, zero = left.shape[1], splat(np.float32(0))
    first = second = third = fourth = (zero, zero, zero, zero)
    for at in range(0, width, LANES):
        x, y = row * width + at, column * width + at
        others = (
            lanes_at(right, y),
            lanes_at(right, y + width),
            lanes_at(right, y + 2 * width),
            lanes_at(right, y + 3 * width),
        )
        first = _add_products(first, lanes_at(left, x), others)
        second = _add_products(second, lanes_at(left, x + width), others)
        third = _add_products(third, lanes_at(left, x + 2 * width), others)
        fourth = _add_products(fourth, lanes_at(left, x + 3 * width), others)
    for sums in (first, second, third, fourth):
        out[row, column], out[row, column + 1] = total(sums[0]), total(sums[1])
        out[row, column + 2], out[row, column + 3] = total(sums[2]), total(sums[3])
        row += 1


@subroutine
def _evaluate(log_odds: Singles, theta: Floats, work: Work) -> float:
    """The log-likelihood at `theta`; fills the weights and residuals."""
    width, likelihood = len(log_odds), 0.0
    for group in range(0, width, 64 * LANES):  # 64 factors of at most 2 fit in a float32
        product, losses = splat(np.float32(1)), splat(np.float32(0))
        for at in range(group, min(group + 64 * LANES, width), LANES):
            margin, sign = lanes_at(log_odds, at), lanes_at(work.signs, at)
            for index in range(len(theta)):
                margin += lanes_at(work.design, index * width + at) * theta[index]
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


@subroutine
def _factorise(work: Work) -> None:
    size, width, factor = len(work.step), len(work.weights), work.factor
    for row in range(size):
        for at in range(0, width, LANES):
            store(work.scaled, row * width + at, lanes_at(work.design, row * width + at) * lanes_at(work.weights, at))
    for row in range(0, size, TILE):
        for column in range(0, row + 1, TILE):
            dot_tile(work.scaled, row, work.design, column, factor)
    for row in range(size):
        for column in range(row + 1):
            rest = factor[row, column]
            for inner in range(column):
                rest -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = rest * factor[column, column]
            else:
                factor[row, row] = 1 / math.sqrt(rest) if rest > DEPENDENT * factor[row, row] + 1e-12 else 0.0


@subroutine
def _add_firth_terms(work: Work) -> None:
    """Give each sample half a case and half a control per unit of its leverage."""
    width = len(work.weights)
    for at in range(0, width, LANES):
        leverage = splat(np.float32(0))
        for row in range(len(work.step)):
            solved = lanes_at(work.design, row * width + at)
            for column in range(row):
                solved -= lanes_at(work.scaled, column * LANES) * work.factor[row, column]
            solved *= work.factor[row, row]
            store(work.scaled, row * LANES, solved)
            leverage += solved * solved
        weight, residual = lanes_at(work.weights, at), lanes_at(work.residuals, at)
        leverage *= weight
        store(work.residuals, at, residual + leverage * (residual - lanes_at(work.signs, at) * 0.5))
        store(work.weights, at, weight + weight * leverage)


@subroutine
def _solve(work: Work, free: int) -> float:
    """Fill in Newton's step for the first `free` coefficients; returns twice the gain that it promises."""
    width, step, factor, gain = len(work.weights), work.step, work.factor, 0.0
    step[:] = 0
    for row in range(free):
        sums = splat(np.float32(0))
        for at in range(0, width, LANES):
            sums += lanes_at(work.design, row * width + at) * lanes_at(work.residuals, at)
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


@subroutine
def _maximise(log_odds: Singles, theta: Floats, free: int, firth: bool, work: Work) -> tuple[float, float]:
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


@subroutine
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


@subroutine
def fit_exactly(log_odds: Singles, work: Work) -> tuple[float, float, float, int]:
    """From the start `work.theta`: the feature's coefficient, its standard error, the chi-square and the code."""
    size, theta = len(work.theta) - 1, work.theta
    firth = _separates(work.design[size], work.signs)
    likelihood, se = _maximise(log_odds, theta, size + 1, firth, work)
    if math.isnan(se) and not firth:
        firth = True
        theta[:] = 0
        likelihood, se = _maximise(log_odds, theta, size + 1, firth, work)
    beta, wald = theta[size], (theta[size] / se) ** 2
    if not firth and abs(beta) <= codes.LARGE_EFFECT:
        return beta, se, wald, codes.WALD
    theta[:] = 0
    ratio = 2 * (likelihood - _maximise(log_odds, theta, size, firth, work)[0])
    if math.isnan(ratio):
        return np.nan, np.nan, np.nan, codes.NOT_CONVERGED
    if firth:
        return beta, se, max(ratio, 0.0), codes.FIRTH
    if ratio > codes.COLLAPSE_FACTOR * wald + codes.COLLAPSE_GAP:
        return beta, se, ratio, codes.LIKELIHOOD_RATIO
    return beta, se, wald, codes.WALD
