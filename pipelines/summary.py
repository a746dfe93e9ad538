"""A study as `metrics.json` and `predictions.tsv`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from pipelines.evaluation.metrics import metrics_with_intervals, point_metrics
from pipelines.findings import Row
from pipelines.formats.tsv import write_tsv
from pipelines.study import Study, Trial

HEADLINE_METRICS = ("sensitivity", "specificity", "gini", "logloss", "auc", "mse")


def summarise(study: Study) -> dict[str, Any]:
    return {
        "best": study.best,
        "stored": study.model.name,
        "classes": list(study.subjects.classes),
        "models": [_entry(study, name, trials) for name, trials in study.trials.items()],
        "skipped": [{"name": name, "reason": reason} for name, reason in study.skipped.items()],
    }


def _entry(study: Study, name: str, trials: Sequence[Trial]) -> dict[str, Any]:
    entry = {
        "name": name,
        "features": round(median(trial.n_features for trial in trials)),
        "threshold": median(trial.threshold for trial in trials),
        "validation": metrics_with_intervals(study.scored(trials, "validation")),
        "test": metrics_with_intervals(study.scored(trials, "test")),
    }
    if study.folds:
        entry["folds"] = [_fold(study, trial) for trial in trials]
    if any(trial.by_class for trial in trials):
        entry["by_class"] = [
            {**({"fold": number} if study.folds else {}), **row}
            for number, trial in enumerate(trials, 1)
            for row in trial.by_class
        ]
    return entry


def _fold(study: Study, trial: Trial) -> dict[str, Any]:
    metrics = point_metrics(study.scored([trial], "test"))
    return {
        "candidate": trial.name,
        "features": trial.n_features,
        "threshold": trial.threshold,
        "n": len(trial.split.test),
        **{name: metrics[name] if np.isfinite(metrics[name]) else None for name in ("auc", "logloss")},
    }


def leaderboard_rows(metrics: Mapping[str, Any]) -> list[Row]:
    """A table for the terminal: a validation and a test row per candidate, the best one starred."""
    return [
        {
            "model": model["name"] + (" *" if model["name"] == metrics["best"] else ""),
            "inputs": model["features"],
            "rows": partition,
            **{
                name: f"{model[partition][name]:.3f}" for name in HEADLINE_METRICS if model[partition][name] is not None
            },
        }
        for model in metrics["models"]
        for partition in ("validation", "test")
    ]


def write_predictions(study: Study, path: Path) -> None:
    """The best candidate's predictions, in the cohort's order. With folds, all are test rows."""
    trials = study.trials[study.best]
    parts = [("test", number, trial.split.test, trial.test, trial.classes) for number, trial in enumerate(trials, 1)]
    if not study.folds:
        only = trials[0]
        parts.append(("validation", 1, only.split.validation, only.validation, only.classes))
        parts.append(("train", 1, only.split.train, study.fitted_rows, only.classes))
    count = len(study.subjects.labels)
    partition, fold = np.empty(count, object), np.zeros(count, np.int64)
    risk, predicted = np.empty(count), np.empty(count, np.int8)
    by_class: dict[str, Any] = {}
    for name, number, rows, prediction, classes in parts:
        partition[rows], fold[rows], risk[rows], predicted[rows] = (name, number, prediction.risk, prediction.predicted)
        for index, label in enumerate(classes if len(classes) > 2 else ()):
            by_class.setdefault(f"p_{label}", np.full(count, np.nan))[rows] = prediction.probabilities[:, index]
    spelling = np.array([0, 1] if study.subjects.binary else study.subjects.classes)
    columns = {
        "sample": study.subjects.cohort.samples.id,
        "partition": partition,
        "label": spelling[study.subjects.labels],
        "risk": risk,
        "predicted": spelling[predicted],
        **by_class,
    }
    write_tsv(path, {**columns, "fold": fold} if study.folds else columns)
