"""Many penalised logistic regressions on one matrix at once, so that each pass over it serves them all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.floating[Any]]

_MOST_STEPS = 150
"""Only the weakest penalties on correlated inputs need more, and stopping them early is itself a mild penalty."""
_TOLERANCE = 2e-4
"""A fit is done when a step moves its log-odds by less than this, in root mean square."""
_POWER_STEPS = 12


def fit_penalised(
    inputs: Floats, targets: Floats, offsets: Floats, l1: Floats, l2: Floats, spreads: Floats | None = None
) -> tuple[Floats, Floats]:
    """(inputs, fits) weights and (fits) intercepts, by FISTA with restarts (O'Donoghue and Candes 2015).

    Each column of the (samples, fits) `targets` and `offsets` has its own `l1` and `l2`, and minimises the mean
    logloss + l1 * |weights| + l2 / 2 * weights ** 2. Inputs are centred. Orthogonal ones converge much sooner if
    `spreads` gives an upper bound on their mean squares.
    """
    n_samples, n_inputs = inputs.shape
    inputs, targets, offsets = (np.asarray(values, np.float32) for values in (inputs, targets, offsets))
    spreads = np.full(n_inputs, _top_eigenvalue(inputs)) if spreads is None else spreads
    # The intercept is the last row, and has no penalty. The logloss curves by at most a quarter.
    steps = (4 / np.append(np.maximum(spreads, 1e-12), 1))[:, None].astype(np.float32)
    penalised = np.append(np.ones(n_inputs), 0)[:, None]
    cut, shrink = (steps * penalised * l1).astype(np.float32), (1 / (1 + steps * penalised * l2)).astype(np.float32)
    weights = np.zeros((n_inputs + 1, targets.shape[1]), np.float32)
    ahead, age = weights.copy(), np.zeros(targets.shape[1], np.float32)
    for _ in range(_MOST_STEPS):
        errors = (expit(inputs @ ahead[:-1] + ahead[-1] + offsets) - targets) / n_samples
        moved = ahead - steps * np.vstack([inputs.T @ errors, errors.sum(axis=0)])
        moved = (moved - np.clip(moved, -cut, cut)) * shrink
        step, change = (moved - ahead) / steps, moved - weights
        if 4 * np.einsum("if,if->f", step, moved - ahead).max() < _TOLERANCE**2:
            weights = moved
            break
        age = np.where(np.einsum("if,if->f", step, change) < 0, 0, age + 1).astype(np.float32)
        weights, ahead = moved, moved + age / (age + 3) * change
    return weights[:-1].astype(np.float64), weights[-1].astype(np.float64)


def _top_eigenvalue(inputs: Floats) -> float:
    """Of the inputs' covariance, with a margin, since power iteration comes from below."""
    direction, length = np.random.default_rng(0).standard_normal(inputs.shape[1], np.float32), 0.0
    for _ in range(_POWER_STEPS):
        direction = inputs.T @ (inputs @ (direction / (np.linalg.norm(direction) or 1))) / len(inputs)
        length = float(np.linalg.norm(direction))
    return 1.15 * length
