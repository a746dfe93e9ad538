"""A study as `metrics.json` and `predictions.tsv`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from pipelines.evaluation.classes import class_table
from pipelines.evaluation.metrics import call_figures, metrics_with_intervals, point_metrics
from pipelines.evaluation.verdict import Entry, Verdict, confounding_baselines, judge
from pipelines.findings import Row
from pipelines.fitted.committee import NO_CALL, NO_CALL_TEXT
from pipelines.formats.tsv import write_tsv
from pipelines.learners.learner import Baseline
from pipelines.study import CHOSEN_PER_FOLD, Study, Trial

HEADLINE_METRICS = ("sensitivity", "specificity", "gini", "logloss", "auc", "mse")


def summarise(study: Study) -> dict[str, Any]:
    return {
        "best": study.best,
        "verdict": verdict_of(study).as_json(),
        "stored": study.model.name,
        "classes": list(study.subjects.classes),
        "models": [_entry(study, name, trials) for name, trials in study.trials.items()],
        "skipped": [{"name": name, "reason": reason} for name, reason in study.skipped.items()],
    }


def verdict_of(study: Study) -> Verdict:
    """Whether the best model beats chance and the baselines on the test rows."""
    kind = study.subjects.cohort.features.kind
    entries = {name: _baseline(trials) for name, trials in study.trials.items()}

    def entry(name: str) -> Entry:
        return Entry(name, entries[name], [study.scored([trial], "test") for trial in study.trials[name]])

    baselines = [entry(name) for name, baseline in entries.items() if baseline and name != CHOSEN_PER_FOLD]
    confounding = confounding_baselines(kind)
    runner_up = None
    if all(trial.baseline in confounding for trial in study.trials[study.best]):
        runner_up = _best_beside(study, confounding)
    return judge(entry(study.best), baselines, kind, runner_up)


def _best_beside(study: Study, left_out: Collection[Baseline]) -> Entry | None:
    """Each fold's own choice among the other candidates, made without its test rows."""
    others = [
        trials
        for name, trials in study.trials.items()
        if name != CHOSEN_PER_FOLD and trials[0].baseline not in left_out
    ]
    if not others:
        return None
    rows = "inner" if all(trials[0].inner is not None for trials in others) else "validation"
    chosen = [
        max(fold, key=lambda trial: point_metrics(study.scored([trial], rows))["auc"])
        for fold in zip(*others, strict=True)
    ]
    name = chosen[0].name if len({trial.name for trial in chosen}) == 1 else "each fold's best other candidate"
    return Entry(name, _baseline(chosen), [study.scored([trial], "test") for trial in chosen])


def _baseline(trials: Sequence[Trial]) -> Baseline | None:
    return trials[0].baseline if len({trial.baseline for trial in trials}) == 1 else None


def _entry(study: Study, name: str, trials: Sequence[Trial]) -> dict[str, Any]:
    entry = {
        "name": name,
        "baseline": _baseline(trials),
        "features": round(median(trial.n_features for trial in trials)),
        "threshold": median(trial.threshold for trial in trials),
        "validation": metrics_with_intervals(study.scored(trials, "validation")),
        "test": metrics_with_intervals(study.scored(trials, "test")),
    }
    if all(trial.inner is not None for trial in trials):
        entry["inner"] = metrics_with_intervals(study.scored(trials, "inner"))
    if study.folds:
        entry["folds"] = [_fold(study, trial) for trial in trials]
    if not study.subjects.binary:
        test = study.scored(trials, "test")
        entry["by_class"] = class_table(test.labels, test.probabilities, test.predicted, study.subjects.classes)
    elif any(trial.by_class for trial in trials):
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
            **call_figures(model[partition]),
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
    spelling = np.array([0, 1] if study.subjects.binary else study.subjects.classes)
    before_rule: dict[str, Any] = {}
    by_class: dict[str, Any] = {}
    for name, number, rows, prediction, classes in parts:
        partition[rows], fold[rows], risk[rows], predicted[rows] = (name, number, prediction.risk, prediction.predicted)
        for index, label in enumerate(classes if len(classes) > 2 else ()):
            by_class.setdefault(f"p_{label}", np.full(count, np.nan))[rows] = prediction.probabilities[:, index]
        if prediction.distance is not None:
            likeliest = spelling[prediction.probabilities.argmax(axis=1)]
            before_rule.setdefault("likeliest", np.full(count, "", object))[rows] = likeliest
            before_rule.setdefault("distance", np.full(count, np.nan))[rows] = prediction.distance
    calls = spelling[predicted]
    columns = {
        "sample": study.subjects.cohort.samples.id,
        "partition": partition,
        "label": spelling[study.subjects.labels],
        "risk": risk,
        "predicted": np.where(predicted == NO_CALL, NO_CALL_TEXT, calls) if before_rule else calls,
        **before_rule,
        **by_class,
    }
    write_tsv(path, {**columns, "fold": fold} if study.folds else columns)
