"""Sweeping the threshold: the ROC curve, and the cut that suits the validation rows best."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Values


def _sweep(risk: Values, is_case: NDArray[np.bool_]) -> tuple[Values, Values, Values]:
    """Distinct risks from the top down, with the cases and the controls at or above each."""
    cuts, rank = np.unique(-risk, return_inverse=True)
    return -cuts, np.bincount(rank, is_case).cumsum(), np.bincount(rank, ~is_case).cumsum()


def roc_curve(risk: Values, is_case: NDArray[np.bool_]) -> tuple[Values, Values]:
    """False and true positive rates."""
    _, tp, fp = _sweep(risk, is_case)
    return np.append(0, fp / max(fp[-1], 1)), np.append(0, tp / max(tp[-1], 1))


def choose_threshold(risk: Values, is_case: NDArray[np.bool_], rule: Literal["f1", "youden", "accuracy"]) -> float:
    """Half-way between the best cut and the next risk below it, so that rounding changes no call."""
    cuts, tp, fp = _sweep(risk, is_case)
    merit = {"f1": 2 * tp / (tp + fp + tp[-1]), "youden": tp / tp[-1] - fp / fp[-1], "accuracy": tp - fp}[rule]
    best = int(merit.argmax())
    return float(cuts[best] + (cuts[best + 1] if best + 1 < len(cuts) else 0)) / 2
