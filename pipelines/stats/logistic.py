"""One plain logistic regression. Importing statsmodels or scikit-learn for it takes longer than a small job."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_MOST_STEPS = 100
_CONVERGED = 1e-10


def deviance(log_odds: Floats, cases: NDArray[np.bool_]) -> float:
    return 2 * float(np.logaddexp(0, np.where(cases, -log_odds, log_odds)).sum())


def fit_logistic(design: Floats, cases: NDArray[np.bool_], offset: Floats | float = 0) -> Floats:
    """Coefficients of the (samples, terms) `design`, by Newton's method. Its columns may be dependent.

    Samples that the design separates end with a fitted probability within about 1e-10 of their outcome.
    """
    signs, coefficients = np.where(cases, 1.0, -1.0), np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        log_odds = offset + design @ coefficients
        # Further on the wrong side, an outlier's working response would drown the others' in rounding error.
        half_margins = np.clip(signs * log_odds / 2, -15, 100)
        weighted = design / (2 * np.cosh(half_margins))[:, None]
        step = np.linalg.lstsq(weighted, signs * np.exp(-half_margins), rcond=None)[0]
        worst = deviance(log_odds, cases) * (1 + _CONVERGED)
        while deviance(log_odds + design @ step, cases) > worst:
            step /= 2
        coefficients += step
        if np.sum((weighted @ step) ** 2) < _CONVERGED:
            break
    return coefficients
