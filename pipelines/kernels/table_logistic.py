"""Additive logistic regression from a 2x3 genotype table, which is all that its likelihood depends on."""

import math

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import kernel

_MAX_ITERATIONS = 40
_CONVERGED = 1e-4  # Newton's error after a step is about that step squared


@kernel
def fit_tables(
    counts: NDArray[np.int32], beta: NDArray[np.float64], se: NDArray[np.float64], p: NDArray[np.float64]
) -> None:
    """`counts` is (variants, control or case, dosage). All results are NaN where there is no finite fit."""
    for variant in range(len(counts)):
        y0, y1, y2 = counts[variant, 1, 0], counts[variant, 1, 1], counts[variant, 1, 2]
        n0, n1, n2 = y0 + counts[variant, 0, 0], y1 + counts[variant, 0, 1], y2 + counts[variant, 0, 2]
        odds, slope, ratio = (y0 + y1 + y2) / (n0 + n1 + n2 - y0 - y1 - y2), 0.0, 1.0
        beta[variant] = se[variant] = p[variant] = np.nan
        for _ in range(_MAX_ITERATIONS):
            q0, q1, q2 = 1 / (1 + odds / ratio), 1 / (1 + odds), 1 / (1 + odds * ratio)
            r0, r1, r2 = y0 - n0 * (1 - q0), y1 - n1 * (1 - q1), y2 - n2 * (1 - q2)
            w0, w1, w2 = n0 * q0 * (1 - q0), n1 * q1 * (1 - q1), n2 * q2 * (1 - q2)
            determinant = w0 * w1 + w1 * w2 + 4 * w0 * w2
            if not determinant > 0:
                break
            level_step = ((w0 + w2) * (r0 + r1 + r2) - (w2 - w0) * (r2 - r0)) / determinant
            slope_step = ((w0 + w1 + w2) * (r2 - r0) - (w2 - w0) * (r0 + r1 + r2)) / determinant
            slope += slope_step
            if abs(level_step) + abs(slope_step) < _CONVERGED:
                beta[variant], se[variant] = slope, math.sqrt((w0 + w1 + w2) / determinant)
                p[variant] = math.erfc(abs(slope) / se[variant] / math.sqrt(2))
                break
            odds *= math.exp(level_step)
            ratio = math.exp(slope)
