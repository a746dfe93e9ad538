"""Many penalised logistic regressions on one matrix at once, so that each pass over it serves them all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.penalised import descend

Floats = NDArray[np.floating[Any]]

_TOLERANCE = 1e-4
"""A fit is done when a step moves its log-odds by less than this, in root mean square."""
_POWER_STEPS = 12


def targets_of(labels: NDArray[np.int8], n_classes: int) -> Floats:
    """(samples, logits) indicators. One logit tells two classes apart; more classes have one each."""
    return np.eye(n_classes)[labels][:, int(n_classes == 2) :]


def logits_of(shares: Floats) -> Floats:
    """From the means of `targets_of`."""
    return np.log(shares / (1 - shares) if len(shares) == 1 else shares)


def probabilities_of(logits: Floats) -> Floats:
    """The logits run along the second axis."""
    if logits.shape[1] == 1:
        return 1 / (1 + np.exp(np.minimum(-logits, 40)))
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_penalised(
    inputs: Floats,
    targets: Floats,
    offsets: Floats,
    *,
    l2: Floats,
    l1: Floats | float = 0,
    spreads: Floats | None = None,
    most_steps: int = 1000,
) -> tuple[Floats, Floats]:
    """(fits, inputs, logits) weights and (fits, logits) intercepts, by restarted FISTA (O'Donoghue and Candes 2015).

    Each fit minimises the mean logloss + l1 * |weights| + l2 / 2 * weights ** 2, for the (samples, logits) `targets`
    and `offsets`. `l2` is (fits) or (inputs, fits). The (samples, inputs) are centred, and are copied unless they are
    float32 and stored input by input. Orthogonal ones converge much sooner if `spreads` bounds their mean squares.
    """
    (n_samples, n_inputs), n_logits, n_fits = inputs.shape, targets.shape[1], l2.shape[-1]
    by_input, targets, offsets = (np.ascontiguousarray(each.T, np.float32) for each in (inputs, targets, offsets))
    # One over the most that the logloss can curve.
    reach = 4 if n_logits == 1 else 2
    steps = (reach / np.maximum(_spreads(by_input) if spreads is None else spreads, 1e-12)).astype(np.float32)
    cut, shrink = (
        np.broadcast_to(each[..., None], (n_inputs, n_fits, n_logits)).astype(np.float32, order="C")
        for each in (steps[:, None] * l1, 1 / (1 + steps[:, None] * l2))
    )
    # The intercept is the last row, and has no penalty.
    curvatures = 1 / np.append(steps, reach).astype(np.float32)
    found = np.zeros((n_inputs + 1, n_fits, n_logits), np.float32)
    weights, ahead, running, age = found.copy(), found.copy(), np.arange(n_fits), np.zeros(n_fits, np.float32)
    logits = logits_ahead = np.tile(offsets, (n_fits, 1, 1))
    for _ in range(most_steps):
        errors = (probabilities_of(logits_ahead) - targets) / np.float32(n_samples)
        moved = ahead.copy()
        moved[-1] -= reach * errors.sum(axis=2)
        moved_logits = offsets + moved[-1, :, :, None]
        count = len(running) * n_logits
        cuts, shrinks, moving = (each.reshape(n_inputs, count) for each in (cut, shrink, moved[:-1]))
        descend(by_input, errors.reshape(count, -1), steps, cuts, shrinks, moving, moved_logits.reshape(count, -1))
        step, change = (moved - ahead) * curvatures[:, None, None], moved - weights
        going = reach * np.einsum("ifl,ifl->f", step, moved - ahead) >= _TOLERANCE**2
        age = np.where(np.einsum("ifl,ifl->f", step, change) < 0, 0, age + 1)
        momentum = (age / (age + 3))[:, None]
        weights, ahead = moved, moved + momentum * change
        logits, logits_ahead = moved_logits, moved_logits + momentum[..., None] * (moved_logits - logits)
        if not going.all():
            found[:, running] = weights
            weights, ahead, cut, shrink = (each.compress(going, axis=1) for each in (weights, ahead, cut, shrink))
            running, age, logits, logits_ahead = running[going], age[going], logits[going], logits_ahead[going]
            if not len(running):
                break
    found[:, running] = weights
    return found[:-1].swapaxes(0, 1).astype(np.float64), found[-1].astype(np.float64)


def _spreads(by_input: NDArray[np.float32]) -> Floats:
    """Mean squares times the top eigenvalue of the correlations, with a margin: power iteration comes from below."""
    n_inputs, n_samples = by_input.shape
    squares = np.einsum("is,is->i", by_input, by_input) / n_samples
    steps = np.divide(-1 / n_samples, squares, out=np.zeros_like(squares), where=squares > 0)
    zeros, ones = np.zeros((n_inputs, 1), np.float32), np.ones((n_inputs, 1), np.float32)
    image, length = np.random.default_rng(0).standard_normal((1, n_samples), np.float32), 0.0
    for _ in range(_POWER_STEPS):
        direction, image = image / np.float32(np.linalg.norm(image) or 1), np.zeros_like(image)
        descend(by_input, direction, steps, zeros, ones, zeros.copy(), image)
        length = float(np.linalg.norm(image))
    return 1.15 * length * squares
