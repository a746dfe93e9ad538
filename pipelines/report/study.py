"""The report of a training job."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipelines.evaluation.metrics import call_figures
from pipelines.evaluation.threshold import roc_curve
from pipelines.findings import Finding, Row
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.split import groups_of
from pipelines.study import CHOSEN_PER_FOLD, Study
from pipelines.summary import HEADLINE_METRICS

_CLASSES_TEXT = (
    "On test rows. A case's subtype is the nearest cluster of the training cases, so it follows from its genotypes: "
    "telling subtypes apart is easy, and only the control row says how well disease is predicted. "
    "Each fold numbers its own subtypes."
)


@dataclass(frozen=True)
class _RocCurves:
    study: Study


@dataclass(frozen=True)
class _LearningCurves:
    study: Study


def study_sections(study: Study, metrics: Mapping[str, Any], provenance: Mapping[str, Any]) -> list[Finding]:
    best = next(model for model in metrics["models"] if model["name"] == study.best)
    sections = [
        Finding("Result", _verdict(study, best)),
        Finding(
            "Test rows",
            "Scored once; they influenced nothing. Brackets hold 95% bootstrap intervals. "
            + (
                "A case is a positive."
                if study.subjects.binary
                else "Figures are means of each class against the rest."
            ),
            _metric_table(metrics, "test"),
            _RocCurves(study),
        ),
        Finding(
            "Validation rows",
            "These rows chose the epoch, calibration, threshold and candidate, so their figures are optimistic.",
            _metric_table(metrics, "validation"),
        ),
    ]
    optional = [
        Finding("Folds", table=[{"fold": number, **fold} for number, fold in enumerate(best.get("folds", ()), 1)]),
        Finding("Classes", _CLASSES_TEXT if study.subjects.binary else "On test rows.", best.get("by_class", ())),
        Finding("Skipped candidates", table=metrics["skipped"]),
    ]
    sections += [section for section in optional if section.table]
    if any(trial.history for trials in study.trials.values() for trial in trials):
        text = "Before calibration. The dotted line marks the epoch with the lowest validation logloss."
        sections.append(Finding("Learning curves", text, detail=_LearningCurves(study)))
    sections += [Finding("Samples", "\n".join(study.subjects.notes), _partition_table(study)), *study.findings]
    if study.recipe.departures:
        table = [departure.model_dump() for departure in study.recipe.departures]
        sections.append(Finding("Departures from the paper", study.recipe.paper, table))
    return [*sections, Finding("Provenance", table=_provenance_table(provenance))]


def _verdict(study: Study, best: Mapping[str, Any]) -> str:
    test = best["test"]
    rows = f"pooled over {study.folds} folds" if study.folds else "held out"
    lines = [
        f"Test AUC {_with_interval(test, 'auc')} and logloss {_with_interval(test, 'logloss')}, "
        f"on {test['n']:,} samples {rows}."
    ]
    if test["intervals"]["auc"] and test["intervals"]["auc"][0] <= 0.5:
        lines.append("The interval reaches 0.5: these data do not show that the model predicts better than chance.")
    if (no_calls := test.get("no_calls")) is not None:
        lines.append(f"Accuracy is {_with_interval(test, 'accuracy')}.")
        if no_calls["n"]:
            lines.append(
                f"{no_calls['n']:,} samples were unlike any class and got no call; before that rule, accuracy is "
                f"{no_calls['accuracy_before_rule']:.3f}. {no_calls['counted']}"
            )
    if study.best == CHOSEN_PER_FOLD:
        lines.append("Each fold chose its own candidate on its own validation rows.")
    refit = ", refitted with no rows held out for testing" if study.folds else ""
    lines.append(f"The stored model is {study.model.name}, with {len(study.model.features):,} features{refit}.")
    return "\n".join(lines)


def _with_interval(metrics: Mapping[str, Any], name: str) -> str:
    if metrics[name] is None or metrics["intervals"][name] is None:
        return "undefined"
    low, high = metrics["intervals"][name]
    return f"{metrics[name]:.3f} [{low:.2f},\N{NO-BREAK SPACE}{high:.2f}]"


def _metric_table(metrics: Mapping[str, Any], partition: str) -> list[Row]:
    return [
        {
            "candidate": model["name"] + (" (best)" if model["name"] == metrics["best"] else ""),
            "features": model["features"],
            **({"threshold": round(model["threshold"], 3)} if len(metrics["classes"]) == 2 else {}),
            **{name: _with_interval(model[partition], name) for name in HEADLINE_METRICS},
            **{name: f"{model[partition][name]:.3f}" for name in ("accuracy", "precision", "f1", "mcc")},
            **call_figures(model[partition]),
        }
        for model in metrics["models"]
    ]


def _partition_table(study: Study) -> list[Row]:
    labels, groups = study.subjects.labels, groups_of(study.subjects)
    return [
        {
            **({"fold": number} if study.folds else {}),
            "partition": name,
            **{label: int((labels[rows] == index).sum()) for index, label in enumerate(study.subjects.classes)},
            "groups": len(np.unique(groups[rows])),
        }
        for number, trial in enumerate(study.trials[study.best], 1)
        for name, rows in vars(trial.split).items()
    ]


def _provenance_table(provenance: Mapping[str, Any]) -> list[Row]:
    recipe = {key: value for key, value in provenance["recipe"].items() if key not in {"departures", "paper"}}
    return [{"item": name, "value": json.dumps(value)} for name, value in {**provenance, "recipe": recipe}.items()]


@charts_for.register
def _roc_charts(curves: _RocCurves) -> list[Chart]:
    study = curves.study
    if not study.subjects.binary:
        return [_class_roc_chart(study)]
    charts = []
    for partition in ("test", "validation"):
        figure = new_figure(4.6, 4.2)
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
        for name, trials in study.trials.items():
            scored = study.scored(trials, partition)
            curve = roc_curve(scored.probabilities[:, 1], scored.labels == 1)
            axes.plot(*curve, label=name, linewidth=2.2 if name == study.best else 1)
        axes.set(xlabel="1 - specificity", ylabel="sensitivity")
        axes.legend(loc="lower right")
        charts.append(Chart(f"ROC curves on {partition} rows", figure))
    return charts


def _class_roc_chart(study: Study) -> Chart:
    scored = study.scored(study.trials[study.best], "test")
    figure = new_figure(4.6, 4.2)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    for label in np.unique(scored.labels):
        curve = roc_curve(scored.probabilities[:, label], scored.labels == label)
        axes.plot(*curve, label=study.subjects.classes[label])
    axes.set(xlabel="1 - specificity", ylabel="sensitivity")
    axes.legend(loc="lower right")
    return Chart(f"{study.best}: ROC curve of each class against the rest, on test rows", figure)


@charts_for.register
def _learning_charts(curves: _LearningCurves) -> list[Chart]:
    charts = []
    for name, trials in curves.study.trials.items():
        if name == CHOSEN_PER_FOLD or not trials[0].history:
            continue
        figure = new_figure(4.9, 2.2)
        for axes, metric in zip(figure.subplots(1, 2), ("logloss", "auc"), strict=True):
            for trial in trials:
                epochs = np.array([row["epoch"] for row in trial.history], float)
                for partition, colour in (("training", "C0"), ("validation", "C1")):
                    values = np.array([row.get(f"{partition}_{metric}") for row in trial.history], float)
                    axes.plot(
                        epochs, values, color=colour, linewidth=1, label=partition if trial is trials[0] else None
                    )
                losses = np.array([row["validation_logloss"] for row in trial.history], float)
                axes.axvline(epochs[np.nanargmin(losses)], color="0.6", linestyle=":", linewidth=1)
            axes.set(xlabel="epoch", ylabel=metric)
        axes.legend()
        charts.append(Chart(f"{name}: logloss and AUC by epoch", figure))
    return charts
