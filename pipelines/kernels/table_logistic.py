"""Additive logistic regression from a 2x3 genotype table, which is all that its likelihood depends on.

The model's log odds are `level - slope`, `level` and `level + slope` at dosages 0, 1 and 2.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels import fit_codes as codes
from pipelines.kernels.jit import inlined, kernel, subroutine
from pipelines.kernels.simd import load, splat, store

Floats = NDArray[np.float64]
Triple = tuple[float, float, float]

_CHUNK = 256
_LANES = 8
_QUICK_ITERATIONS = 4
_MAX_ITERATIONS = 200
_CONVERGED = 1e-5
_LONGEST_STEP = 2.0


@inlined
def _newton_step(residuals: Triple, weights: Triple) -> Triple:
    """The steps of level and slope, and the slope's variance. Works on vectors too."""
    (r0, r1, r2), (w0, w1, w2) = residuals, weights
    determinant = w0 * w1 + w1 * w2 + w0 * w2 * 4
    level = ((w0 + w2) * (r0 + r1 + r2) - (w2 - w0) * (r2 - r0)) / determinant
    slope = ((w0 + w1 + w2) * (r2 - r0) - (w2 - w0) * (r0 + r1 + r2)) / determinant
    return level, slope, (w0 + w1 + w2) / determinant


@inlined
def _growth(step: float) -> float:
    """A ratio of polynomials that is near `exp(step)` and always positive; Newton's method needs no more."""
    even = step * step * (1 / 12) + 1
    return (even + step * 0.5) / (even - step * 0.5)


@subroutine
def _iterate_quickly(cells: Floats, fits: Floats) -> None:
    """A fixed number of steps for eight tables at a time, which settles nearly all of them.

    Columns of `cells` hold the cases and the sizes; those of `fits` get the odds ratio, its variance and the last step.
    """
    one = splat(np.float64(1))
    for at in range(0, _CHUNK, _LANES):
        y0, y1 = load(cells, at, np.float64), load(cells, _CHUNK + at, np.float64)
        y2, n0 = load(cells, 2 * _CHUNK + at, np.float64), load(cells, 3 * _CHUNK + at, np.float64)
        n1, n2 = load(cells, 4 * _CHUNK + at, np.float64), load(cells, 5 * _CHUNK + at, np.float64)
        odds, ratio = (y0 + y1 + y2) / (n0 + n1 + n2 - y0 - y1 - y2), one
        level = slope = variance = one
        for _ in range(_QUICK_ITERATIONS):
            p0, p1, p2 = odds / (ratio + odds), odds / (one + odds), odds * ratio / (one + odds * ratio)
            level, slope, variance = _newton_step(
                (y0 - n0 * p0, y1 - n1 * p1, y2 - n2 * p2),
                (n0 * p0 * (one - p0), n1 * p1 * (one - p1), n2 * p2 * (one - p2)),
            )
            odds, ratio = odds * _growth(level), ratio * _growth(slope)
        store(fits, at, ratio)
        store(fits, _CHUNK + at, variance)
        store(fits, 2 * _CHUNK + at, level * level + slope * slope)


@inlined
def _log_likelihood(cases: float, size: float, log_odds: float) -> float:
    return cases * log_odds - size * (max(log_odds, 0) + math.log1p(math.exp(-abs(log_odds))))


@subroutine
def _maximise(cases: Triple, sizes: Triple, firth: bool, sloped: bool) -> Triple:
    """The slope, its variance and the log-likelihood, penalised if `firth`. All NaN if it does not converge."""
    (y0, y1, y2), (n0, n1, n2) = cases, sizes
    level, slope = math.log((y0 + y1 + y2) / (n0 + n1 + n2 - y0 - y1 - y2)), 0.0
    for _ in range(_MAX_ITERATIONS):
        odds, ratio = math.exp(level), math.exp(slope)
        p0, p1, p2 = odds / (ratio + odds), odds / (1 + odds), odds * ratio / (1 + odds * ratio)
        w0, w1, w2 = n0 * p0 * (1 - p0), n1 * p1 * (1 - p1), n2 * p2 * (1 - p2)
        determinant = w0 * w1 + w1 * w2 + 4 * w0 * w2
        # Firth's penalty acts as half a case and half a control per unit of leverage.
        share = firth / determinant
        h0, h1, h2 = w0 * (w1 + 4 * w2) * share, w1 * (w0 + w2) * share, w2 * (w1 + 4 * w0) * share
        residuals = y0 + h0 / 2 - (n0 + h0) * p0, y1 + h1 / 2 - (n1 + h1) * p1, y2 + h2 / 2 - (n2 + h2) * p2
        weights = (n0 + h0) * p0 * (1 - p0), (n1 + h1) * p1 * (1 - p1), (n2 + h2) * p2 * (1 - p2)
        level_step, slope_step, _ = _newton_step(residuals, weights)
        if not sloped:
            level_step, slope_step = sum(residuals) / sum(weights), 0.0
        length = abs(level_step) + abs(slope_step)
        shortening = _LONGEST_STEP / max(length, _LONGEST_STEP)
        level, slope = level + level_step * shortening, slope + slope_step * shortening
        if length < _CONVERGED:
            likelihood = _log_likelihood(y0, n0, level - slope) + _log_likelihood(y1, n1, level)
            likelihood += _log_likelihood(y2, n2, level + slope) + firth * math.log(determinant) / 2
            return slope, (w0 + w1 + w2) / determinant, likelihood
    return np.nan, np.nan, np.nan


@inlined
def _all_below(low: Triple, high: Triple) -> bool:
    """Whether no dosage counted in `low` is above one counted in `high`."""
    return (low[1] + low[2]) * high[0] + low[2] * high[1] == 0


@subroutine
def _fit_carefully(cases: Triple, sizes: Triple) -> tuple[float, float, float, int]:
    """The slope, its variance, the chi-square and the code."""
    controls = sizes[0] - cases[0], sizes[1] - cases[1], sizes[2] - cases[2]
    if sum(cases) == 0 or sum(controls) == 0:
        return np.nan, np.nan, np.nan, codes.NO_CALLS
    if max(sizes) == sum(sizes):
        return np.nan, np.nan, np.nan, codes.MONOMORPHIC
    firth = _all_below(cases, controls) or _all_below(controls, cases)
    slope, variance, likelihood = _maximise(cases, sizes, firth, True)
    wald, ratio = slope**2 / variance, 2 * (likelihood - _maximise(cases, sizes, firth, False)[2])
    if math.isnan(ratio):
        return np.nan, np.nan, np.nan, codes.NOT_CONVERGED
    if firth:
        return slope, variance, max(ratio, 0.0), codes.FIRTH
    spread = 2 if sizes[0] and sizes[2] else 1
    if abs(slope) * spread > codes.LARGE_EFFECT and ratio > codes.COLLAPSE_FACTOR * wald + codes.COLLAPSE_GAP:
        return slope, variance, ratio, codes.LIKELIHOOD_RATIO
    return slope, variance, wald, codes.WALD


@kernel
def fit_tables(
    counts: NDArray[np.int32], n: NDArray[np.int32], beta: Floats, se: Floats, chi2: Floats, code: NDArray[np.uint8]
) -> None:
    """`counts` is (variants, control or case, dosage). The estimates are NaN where there is no test."""
    cells, fits = np.ones((6, _CHUNK)), np.empty((3, _CHUNK))
    for start in range(0, len(counts), _CHUNK):
        size = min(_CHUNK, len(counts) - start)
        for at in range(size):
            for dosage in range(3):
                cells[dosage, at] = counts[start + at, 1, dosage]
                cells[3 + dosage, at] = counts[start + at, 0, dosage] + counts[start + at, 1, dosage]
        _iterate_quickly(cells, fits)
        for at in range(size):
            cases, sizes = (cells[0, at], cells[1, at], cells[2, at]), (cells[3, at], cells[4, at], cells[5, at])
            slope, variance = math.log(fits[0, at]), fits[1, at]
            statistic, outcome = slope**2 / variance, codes.WALD
            if not (fits[2, at] < _CONVERGED**2 and 2 * abs(slope) <= codes.LARGE_EFFECT and 0 < variance < 1e6):
                slope, variance, statistic, outcome = _fit_carefully(cases, sizes)
            variant = np.uint64(start + at)
            n[variant], beta[variant], se[variant] = sum(sizes), slope, math.sqrt(variance)
            chi2[variant], code[variant] = statistic, outcome


@kernel
def tail_probabilities(chi2: Floats, p: Floats, neg_log10_p: Floats) -> None:
    """P-values of chi-squares with one degree of freedom. The logarithm stays right where p underflows."""
    for index in range(len(chi2)):
        value = chi2[index]
        p[index] = math.erfc(math.sqrt(value / 2))
        log_p = math.log(p[index])
        if value > 1300:
            log_p = -value / 2 - math.log(math.pi * value / 2) / 2 + math.log1p(-1 / value + 3 / value**2)
        neg_log10_p[index] = -log_p / math.log(10)
