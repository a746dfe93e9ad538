"""A study as `metrics.json` and `predictions.tsv`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from pipelines.data.arrow import from_numpy, from_texts
from pipelines.evaluation.calibration import calibration_of, risk_deciles
from pipelines.evaluation.classes import class_table
from pipelines.evaluation.metrics import Scored, call_figures, metrics_with_intervals, point_metrics
from pipelines.evaluation.prevalence import moved_prediction, moved_risk, predictive_values, prevalence_of
from pipelines.evaluation.subgroups import Columns, subgroup_table
from pipelines.evaluation.verdict import Entry, Verdict, confounding_baselines, judge
from pipelines.findings import Row
from pipelines.formats.tsv import write_tsv
from pipelines.learners.learner import Baseline
from pipelines.scoring.outputs import spelled, spelled_classes
from pipelines.study import CHOSEN_PER_FOLD, Study, Trial

_TERMINAL_METRICS = ("sensitivity", "specificity", "gini", "logloss", "mse")


def summarise(study: Study, subgroups: Columns | None = None, prevalence: float | None = None) -> dict[str, Any]:
    """`subgroups` has a value for each of the study's subjects.

    A `prevalence` moves the thresholds, as it does the risks in `write_predictions`. The metrics are those of the
    cohort as it is, whose share of cases would make moved risks look wrong.
    """
    trials = study.trials[study.best]
    tests, rows = _tests(study, trials), np.concatenate([trial.split.test for trial in trials])
    return {
        "best": study.best,
        "verdict": verdict_of(study).as_json(),
        "stored": study.model.name,
        "classes": list(study.subjects.classes),
        "models": [_entry(study, name, own, prevalence) for name, own in study.trials.items()],
        "skipped": [{"name": name, "reason": reason} for name, reason in study.skipped.items()],
        "calibration": calibration_of(tests),
        "deciles": risk_deciles(tests) if study.subjects.binary else [],
        "subgroups": subgroup_table(tests, {name: values[rows] for name, values in (subgroups or {}).items()}),
        "prevalence": prevalence
        and {
            "stated": prevalence,
            "cohort": prevalence_of(study.model),
            **predictive_values(Scored.pooled(tests), prevalence),
        },
    }


def _tests(study: Study, trials: Sequence[Trial]) -> list[Scored]:
    return [study.scored([trial], "test") for trial in trials]


def verdict_of(study: Study) -> Verdict:
    """Whether the best model beats chance and the baselines on the test rows."""
    kind = study.subjects.cohort.features.kind
    entries = {name: _baseline(trials) for name, trials in study.trials.items()}

    def entry(name: str) -> Entry:
        return Entry(name, entries[name], _tests(study, study.trials[name]))

    baselines = [entry(name) for name, baseline in entries.items() if baseline and name != CHOSEN_PER_FOLD]
    confounding = confounding_baselines(kind)
    runner_up = None
    if any(trial.baseline in confounding for trial in study.trials[study.best]):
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
    return Entry(name, _baseline(chosen), _tests(study, chosen))


def _baseline(trials: Sequence[Trial]) -> Baseline | None:
    return trials[0].baseline if len({trial.baseline for trial in trials}) == 1 else None


def _entry(study: Study, name: str, trials: Sequence[Trial], prevalence: float | None) -> dict[str, Any]:
    thresholds = [trial.threshold for trial in trials]
    if prevalence:
        thresholds = [moved_risk(threshold, prevalence_of(study.model), prevalence) for threshold in thresholds]
    entry: dict[str, Any] = {
        "name": name,
        "baseline": _baseline(trials),
        "features": round(median(trial.n_features for trial in trials)),
        "threshold": median(thresholds),
        "validation": metrics_with_intervals(study.scored(trials, "validation")),
        "test": metrics_with_intervals(study.scored(trials, "test")),
    }
    if all(trial.inner is not None for trial in trials):
        entry["inner"] = metrics_with_intervals(study.scored(trials, "inner"))
    if study.folds:
        entry["folds"] = [_fold(study, trial, threshold) for trial, threshold in zip(trials, thresholds, strict=True)]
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


def _fold(study: Study, trial: Trial, threshold: float) -> dict[str, Any]:
    metrics = point_metrics(study.scored([trial], "test"))
    return {
        "candidate": trial.name,
        "features": trial.n_features,
        "threshold": threshold,
        "n": len(trial.split.test),
        **{name: metrics[name] if np.isfinite(metrics[name]) else None for name in ("auc", "logloss")},
    }


def ranking_rows(metrics: Mapping[str, Any]) -> str:
    """The rows on which the candidates were ranked."""
    return "inner" if all("inner" in model for model in metrics["models"]) else "validation"


def ranked_models(metrics: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The best entry, then the others by their AUC on the ranking rows. Test rows have no say in the order."""
    rows = ranking_rows(metrics)
    return sorted(metrics["models"], key=lambda model: (model["name"] != metrics["best"], -model[rows]["auc"]))


def leaderboard_rows(metrics: Mapping[str, Any]) -> list[Row]:
    """A table for the terminal: a line per candidate. All figures but the first AUC are of test rows."""
    rows = ranking_rows(metrics)
    return [
        {
            "model": marked_name(model, metrics),
            "inputs": model["features"],
            f"{rows} auc": f"{model[rows]['auc']:.3f}",
            "test auc": with_interval(model["test"], "auc"),
            **{name: plain(model["test"][name]) for name in _TERMINAL_METRICS},
            **call_figures(model["test"]),
        }
        for model in ranked_models(metrics)
    ]


def marked_name(model: Mapping[str, Any], metrics: Mapping[str, Any]) -> str:
    marks = ["best"] * (model["name"] == metrics["best"]) + ["baseline"] * bool(model["baseline"])
    return f"{model['name']} ({', '.join(marks)})" if marks else model["name"]


def plain(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def with_interval(figures: Mapping[str, Any], name: str, style: str = ".3f", interval_style: str = ".2f") -> str:
    """A figure of `metrics.json` beside its entry in `intervals`."""
    if figures[name] is None:
        return "-"
    if figures["intervals"][name] is None:
        return format(figures[name], style)
    low, high = figures["intervals"][name]
    return f"{figures[name]:{style}} [{low:{interval_style}}, {high:{interval_style}}]"


def write_predictions(study: Study, path: Path, prevalence: float | None = None) -> None:
    """The best candidate's predictions, in the cohort's order. With folds, all are test rows."""
    trials, model, count = study.trials[study.best], study.model, len(study.subjects.labels)
    parts = [("test", number, trial.split.test, trial.test, trial.classes) for number, trial in enumerate(trials, 1)]
    if not study.folds:
        only = trials[0]
        parts.append(("validation", 1, only.split.validation, only.validation, only.classes))
        parts.append(("train", 1, only.split.train, study.fitted_rows, only.classes))
    partition, fold, predicted, likeliest = np.full((4, count), -1)
    risk, distance = np.full((2, count), np.nan)
    by_class: dict[str, Any] = {}
    for index, (_, number, rows, prediction, classes) in enumerate(parts):
        if prevalence:
            prediction = moved_prediction(prediction, prevalence_of(model), prevalence)
        partition[rows], fold[rows], risk[rows], predicted[rows] = index, number, prediction.risk, prediction.predicted
        for column, label in enumerate(classes if len(classes) > 2 else ()):
            by_class.setdefault(f"p_{label}", np.full(count, np.nan))[rows] = prediction.probabilities[:, column]
        if prediction.distance is not None:
            likeliest[rows], distance[rows] = prediction.probabilities.argmax(axis=1), prediction.distance
    columns = {
        "sample": from_texts(study.subjects.cohort.samples.id.tolist()),
        "partition": spelled([name for name, *_ in parts], partition),
        "label": spelled_classes(model, study.subjects.labels),
        "risk": from_numpy(risk),
        "predicted": spelled_classes(model, predicted),
        **({"likeliest": spelled_classes(model, likeliest), "distance": distance} if (likeliest >= 0).any() else {}),
        **by_class,
    }
    write_tsv(path, {**columns, "fold": from_numpy(fold)} if study.folds else columns)
