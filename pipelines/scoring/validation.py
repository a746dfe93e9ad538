"""External validation: the model's metrics on people from elsewhere."""

from dataclasses import replace
from typing import Any

import numpy as np

from pipelines.data.reference import SEEN
from pipelines.data.roles import Subjects
from pipelines.data.training import UNLABELLED
from pipelines.evaluation.classes import class_table
from pipelines.evaluation.metrics import Scored, metrics_with_intervals
from pipelines.evaluation.prevalence import moved_prediction, prevalence_of
from pipelines.fitted.calibration import Calibration
from pipelines.model import Model, Prediction, Scores

_RANK_METRICS = ("auc", "gini")


def stated_prevalence(model: Model) -> float | None:
    """The share of cases to which the risks were moved, in training or since."""
    last = model.forms[-1]
    return prevalence_of(model) if model.binary and isinstance(last, Calibration) and last.target is not None else None


def external_metrics(model: Model, subjects: Subjects, scores: Scores) -> tuple[dict[str, Any] | None, list[str]]:
    """`metrics.json` for the labelled samples that training did not see, or why there is none."""
    labelled = subjects.labels != UNLABELLED
    seen = labelled & scores.flags.get(SEEN, False)
    rows = np.flatnonzero(labelled & ~seen)
    notes = [f"The metrics leave out {seen.sum():,} samples seen in training."] if seen.any() else []
    if len(np.unique(subjects.labels[rows])) < 2:
        reason = (
            f"No metrics: the {len(rows):,} labelled samples that training did not see hold fewer than two classes."
        )
        return None, [reason] if labelled.any() else []
    groups = rows if subjects.groups is None else subjects.groups[rows]
    judged: Prediction = scores
    if (stated := stated_prevalence(model)) is not None:
        share = float((subjects.labels[rows] > 0).mean())
        judged = moved_prediction(scores, stated, share)
        notes.append(
            f"The risks refer to a prevalence of {stated:.3g}. For logloss and MSE they were moved to the share of "
            f"cases among these samples, {share:.3g}."
        )
    scored = Scored.of(judged, subjects.labels, groups, binary=model.binary)
    scored = Scored(subjects.labels[rows], scored.probabilities[rows], scored.predicted[rows], groups)
    if not model.calibrated and scores.score is not None:
        rank = (np.unique(scores.score[rows], return_inverse=True)[1] + 0.5) / len(rows)
        scored = replace(scored, probabilities=np.column_stack([1 - rank, rank]))
    metrics = metrics_with_intervals(scored)
    if not model.calibrated:
        for name in metrics["intervals"].keys() - _RANK_METRICS:
            metrics[name] = metrics["intervals"][name] = None
    entry: dict[str, Any] = {
        "name": model.name,
        "features": len(model.features),
        "threshold": model.threshold,
        "validation": None,
        "test": metrics,
    }
    if not model.binary:
        entry["by_class"] = class_table(scored.labels, scored.probabilities, scored.predicted, model.classes)
    left_out = {SEEN: int(seen.sum()), "unlabelled": int((~labelled).sum())}
    return {"best": model.name, "models": [entry], "left_out": left_out}, notes
