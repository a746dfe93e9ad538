"""Intervals for shares among people who may be related."""

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Values

Z_95 = 1.959963984540054


def design_effect(errors: Values, groups: NDArray[np.int64]) -> float:
    """By how much groups raise the variance of a sum of errors whose mean is 0. Never below 1."""
    sums = np.bincount(groups, errors)
    return max(1.0, float(sums @ sums / (errors @ errors))) if errors.any() else 1.0


def wilson_interval(share: float, count: float) -> list[float]:
    """Unlike a bootstrap's, it does not shrink to a point at 0 or 1."""
    pull = Z_95**2 / count
    reach = Z_95 * (share * (1 - share) / count + pull / count / 4) ** 0.5
    return [max(0.0, (share + pull / 2 - reach) / (1 + pull)), min(1.0, (share + pull / 2 + reach) / (1 + pull))]


def share_interval(hits: NDArray[np.bool_], groups: NDArray[np.int64]) -> list[float]:
    """Where all agree, nothing shows how alike relatives are, so each group counts once."""
    share = float(hits.mean())
    count = len(hits) / design_effect(hits - share, groups) if 0 < share < 1 else len(np.unique(groups))
    return wilson_interval(share, count)
