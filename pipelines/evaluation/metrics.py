"""Every reported metric, computed exactly and in this one place. The case is the positive class."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.training import Labels
from pipelines.fitted.committee import NO_CALL
from pipelines.fitted.form import Values
from pipelines.model import Prediction

RESAMPLES = 1000
HOW_NO_CALLS_COUNT = (
    "A no call is an error in accuracy, and a miss for its own class in sensitivity, F1 and MCC; it is no class's "
    "false positive. AUC, logloss and MSE use every sample's probabilities."
)
_SMALLEST_PROBABILITY = 1e-15
_MOST_BUNDLES = 1000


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

    def take(self, rows: NDArray[Any]) -> "Scored":
        return Scored(*(column[rows] for column in vars(self).values()))

    @property
    def judged_classes(self) -> list[int]:
        """Those that are each set against the rest: the case, or of several classes all that are present."""
        return [1] if self.probabilities.shape[1] == 2 else np.unique(self.labels).tolist()


def point_metrics(scored: Scored) -> dict[str, float]:
    """NaN for a metric that needs a class which is absent."""
    return _observed_metrics(_terms(scored).sum(axis=1))


def _observed_metrics(sums: Values) -> dict[str, float]:
    return {name: float(values[0]) for name, values in _from_sums(sums[:, None], sums).items()}


def metrics_with_intervals(scored: Scored) -> dict[str, Any]:
    """The metrics, `n` and 95% percentile-bootstrap `intervals`, as JSON values.

    Samples are resampled and so are whole groups; an interval spans both results. Relatives are not
    independent, yet a few groups alone would resample too coarsely.
    """
    group_of = np.unique(scored.groups, return_inverse=True)[1]
    units = [np.arange(len(group_of))] + ([group_of] if group_of.max() + 1 < len(group_of) else [])
    terms = _terms(scored)
    observed = terms.sum(axis=1)
    resampled = [_from_sums(_resampled_sums(terms, unit_of), observed) for unit_of in units]
    point = _observed_metrics(observed)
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


def centred_ranks(scores: Values) -> Values:
    """Ties share their mean rank, and the mean of all is 0."""
    _, rank, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2 - len(scores) / 2)[rank]


def pairs_won(scores: Values, positive: NDArray[np.bool_]) -> Values:
    """Per sample, how many of the other side it is ranked rightly against; ties count half."""
    rank = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, positive), np.bincount(rank, ~positive)
    negatives_below = negatives.cumsum() - negatives / 2
    positives_above = positives.sum() - positives.cumsum() + positives / 2
    return np.where(positive, negatives_below[rank], positives_above[rank])


def _terms(scored: Scored) -> Values:
    """(terms, samples). Every metric is a function of their sums, so a bootstrap draw only has to add up."""
    labels, probabilities = scored.labels, scored.probabilities
    of_truth = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    loss = -np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY))
    terms = [np.ones(len(labels)), loss, (1 - of_truth) ** 2, scored.predicted == labels]
    for label in scored.judged_classes:
        actual, called = labels == label, scored.predicted == label
        won = pairs_won(probabilities[:, label], actual)
        terms += [actual & called, ~actual & called, actual & ~called, ~actual & ~called, won * actual, won * ~actual]
    return np.array(terms, np.float64)


def _resampled_sums(terms: Values, unit_of: NDArray[np.int64]) -> Values:
    """(terms, draws). Many units are first dealt at random into bundles, whose draws vary as theirs would."""
    n_units = int(unit_of.max()) + 1
    n_bundles = min(n_units, _MOST_BUNDLES)
    bundle_of = (np.random.default_rng(0).permutation(n_units) % n_bundles)[unit_of]
    return np.array([np.bincount(bundle_of, term, n_bundles) for term in terms]) @ _times_drawn(n_bundles)


@lru_cache(maxsize=6)
def _times_drawn(n_bundles: int) -> Values:
    """(bundles, draws)."""
    drawn = np.random.default_rng(0).integers(n_bundles, size=(n_bundles, RESAMPLES)) * RESAMPLES + np.arange(RESAMPLES)
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def _from_sums(sums: Values, observed: Values) -> dict[str, Values]:
    """Each metric for each column of `sums`. Several classes are averaged, each against the rest."""
    count, loss, squared_error, right = sums[:4]
    with np.errstate(invalid="ignore", divide="ignore"):
        per_class = [_against_the_rest(sums[at : at + 6], observed[at : at + 6]) for at in range(4, len(sums), 6)]
    mean = {name: np.mean([metrics[name] for metrics in per_class], axis=0) for name in per_class[0]}
    return {
        "sensitivity": mean["sensitivity"],
        "specificity": mean["specificity"],
        "gini": 2 * mean["auc"] - 1,
        "logloss": loss / count,
        "auc": mean["auc"],
        "mse": squared_error / count,
        "accuracy": right / count,
        "precision": mean["precision"],
        "f1": mean["f1"],
        "mcc": mean["mcc"],
    }


def _against_the_rest(sums: Values, observed: Values) -> dict[str, Values]:
    tp, fp, fn, tn, won_by_positives, won_by_negatives = sums
    positives, negatives = observed[0] + observed[2], observed[1] + observed[3]
    # Each side's draw is ranked against the other side as observed: exact for the sample, first-order for a draw.
    auc = won_by_positives / ((tp + fn) * negatives) + won_by_negatives / ((tn + fp) * positives)
    margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "auc": np.clip(auc - observed[4] / (positives * negatives), 0, 1),
        "precision": tp / np.maximum(tp + fp, 1),
        "f1": 2 * tp / np.maximum(2 * tp + fp + fn, 1),
        "mcc": (tp * tn - fp * fn) / np.sqrt(np.maximum(margins, 1)),
    }
