"""Every reported metric, computed exactly and in this one place. The case is the positive class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.training import Labels
from pipelines.fitted.committee import NO_CALL
from pipelines.fitted.form import Values
from pipelines.model import Prediction
from pipelines.threads import blocks

RESAMPLES = 1000
HOW_NO_CALLS_COUNT = (
    "A no call is an error in accuracy, and a miss for its own class in sensitivity, F1 and MCC; it is no class's "
    "false positive. AUC, logloss and MSE use every sample's probabilities."
)
_SMALLEST_PROBABILITY = 1e-15
_WEIGHTS_PER_BATCH = 1 << 21


@dataclass(frozen=True, eq=False)
class Scored:
    """Predictions beside the truth."""

    labels: Labels
    probabilities: Values
    """(samples, outcome classes): for a binary outcome, 1 - risk and risk."""
    predicted: Labels
    groups: NDArray[np.int64]

    @classmethod
    def of(cls, prediction: Prediction, labels: Labels, groups: NDArray[np.int64], *, binary: bool) -> "Scored":
        probabilities = np.column_stack([1 - prediction.risk, prediction.risk]) if binary else prediction.probabilities
        return cls(labels, probabilities, prediction.predicted, groups)

    @classmethod
    def pooled(cls, parts: "list[Scored]") -> "Scored":
        return cls(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))


def point_metrics(scored: Scored) -> dict[str, float]:
    """NaN for a metric that needs a class which is absent."""
    return {name: float(values[0]) for name, values in _weighted(scored, np.ones((1, len(scored.labels)))).items()}


def metrics_with_intervals(scored: Scored) -> dict[str, Any]:
    """The metrics, `n` and 95% percentile-bootstrap `intervals`, as JSON values.

    Samples are resampled and so are whole groups; an interval spans both results. Relatives are not
    independent, yet a few groups alone would resample too coarsely.
    """
    group_of = np.unique(scored.groups, return_inverse=True)[1]
    units = [np.arange(len(group_of))] + ([group_of] if group_of.max() + 1 < len(group_of) else [])
    resampled = [_bootstrap(scored, unit_of) for unit_of in units]
    point = point_metrics(scored)
    intervals = {}
    for name in point:
        finite = [draws[name][np.isfinite(draws[name])] for draws in resampled]
        bounds = [bound for values in finite if len(values) for bound in np.quantile(values, [0.025, 0.975])]
        intervals[name] = [float(min(bounds)), float(max(bounds))] if bounds else None
    values = {name: value if np.isfinite(value) else None for name, value in point.items()}
    no_calls = {"no_calls": _no_calls(scored)} if scored.probabilities.shape[1] > 2 else {}
    return {**values, "n": len(scored.labels), "intervals": intervals, **no_calls}


def _no_calls(scored: Scored) -> dict[str, Any]:
    called, right = scored.predicted != NO_CALL, scored.probabilities.argmax(axis=1) == scored.labels
    return {
        "n": int((~called).sum()),
        "accuracy_before_rule": float(right.mean()),
        "accuracy_of_calls": float(right[called].mean()) if called.any() else None,
        "counted": HOW_NO_CALLS_COUNT,
    }


def call_figures(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Cells for a table: what `metrics_with_intervals` says of the calls, if there are several classes."""
    if "no_calls" not in metrics:
        return {}
    count, before = metrics["no_calls"]["n"], metrics["no_calls"]["accuracy_before_rule"]
    return {"accuracy": f"{metrics['accuracy']:.3f}", "no calls": count, "before rule": f"{before:.3f}"}


def _bootstrap(scored: Scored, unit_of: NDArray[np.int64]) -> dict[str, Values]:
    random = np.random.default_rng(0)
    n_units = int(unit_of.max()) + 1
    batches = []
    for batch in blocks(RESAMPLES, max(1, _WEIGHTS_PER_BATCH // len(unit_of))):
        size = batch.stop - batch.start
        drawn = random.integers(n_units, size=(size, n_units)) + n_units * np.arange(size)[:, None]
        times_drawn = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        batches.append(_weighted(scored, times_drawn[:, unit_of].astype(np.float64)))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _weighted(scored: Scored, weights: Values) -> dict[str, Values]:
    """Each metric under each row of sample weights. Several classes are averaged, each against the rest."""
    labels, probabilities = scored.labels, scored.probabilities
    n_classes = probabilities.shape[1]
    with np.errstate(invalid="ignore", divide="ignore"):
        per_class = [
            _against_the_rest(scored, label, weights) for label in ([1] if n_classes == 2 else np.unique(labels))
        ]
    mean = {name: np.mean([metrics[name] for metrics in per_class], axis=0) for name in per_class[0]}
    shares = weights / weights.sum(axis=1, keepdims=True)
    of_truth = probabilities[np.arange(len(labels)), labels]
    return {
        "sensitivity": mean["sensitivity"],
        "specificity": mean["specificity"],
        "gini": 2 * mean["auc"] - 1,
        "logloss": shares @ -np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)),
        "auc": mean["auc"],
        "mse": shares @ (1 - of_truth) ** 2,
        "accuracy": shares @ (scored.predicted == labels),
        "precision": mean["precision"],
        "f1": mean["f1"],
        "mcc": mean["mcc"],
    }


def _against_the_rest(scored: Scored, label: int, weights: Values) -> dict[str, Values]:
    actual, called = scored.labels == label, scored.predicted == label
    cells = np.column_stack([actual & called, ~actual & called, actual & ~called, ~actual & ~called])
    tp, fp, fn, tn = (weights @ cells).T
    margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "auc": _auc(scored.probabilities[:, label], actual, weights),
        "precision": tp / np.maximum(tp + fp, 1),
        "f1": 2 * tp / np.maximum(2 * tp + fp + fn, 1),
        "mcc": (tp * tn - fp * fn) / np.sqrt(np.maximum(margins, 1)),
    }


def _auc(scores: Values, positive: NDArray[np.bool_], weights: Values) -> Values:
    """The chance that a positive outranks a negative; ties count half."""
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(scores[negatives])]
    below = np.pad(np.cumsum(weights[:, negatives], axis=1), ((0, 0), (1, 0)))
    left = np.searchsorted(scores[negatives], scores[positive], "left")
    right = np.searchsorted(scores[negatives], scores[positive], "right")
    wins = (weights[:, positive] * (below[:, left] + below[:, right])).sum(axis=1) / 2
    return wins / (weights[:, positive].sum(axis=1) * below[:, -1])
