"""A study's ROC curves and learning curves."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.threshold import roc_curve
from pipelines.fitted.form import Values
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.study import CHOSEN_PER_FOLD, Study

_MOST_POINTS = 600


@dataclass(frozen=True)
class RocCurves:
    study: Study


@dataclass(frozen=True)
class LearningCurves:
    study: Study


@charts_for.register
def _roc_charts(curves: RocCurves) -> list[Chart]:
    study = curves.study
    figure, axes = _roc_axes()
    if not study.subjects.binary:
        scored = study.scored(study.trials[study.best], "test")
        lines = [axes.plot(*_thinned_curve(scored, label))[0] for label in scored.judged_classes]
        axes.legend(lines, [f" {study.subjects.classes[label]}" for label in scored.judged_classes], loc="lower right")
        return [Chart(f"{study.best}: ROC curve of each class against the rest, on test rows", figure)]
    for name, trials in study.trials.items():
        curve = _thinned_curve(study.scored(trials, "test"), 1)
        if name == study.best:
            axes.plot(*curve, color="black", linewidth=2, label=name, zorder=3)
        elif trials[0].baseline:
            axes.plot(*curve, linewidth=1.2, label=name)
        else:
            axes.plot(*curve, color="0.82", linewidth=0.8, zorder=1)
    axes.legend(loc="lower right")
    return [Chart("ROC curves on test rows. The other candidates are grey", figure)]


def _roc_axes() -> tuple[Figure, Axes]:
    figure = new_figure(4.2, 3.8)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    axes.set(xlabel="1 - specificity", ylabel="sensitivity")
    return figure, axes


def _thinned_curve(scored: Scored, label: int) -> tuple[Values, Values]:
    false, true = roc_curve(scored.probabilities[:, label], scored.labels == label)
    step = np.floor((false + true) * _MOST_POINTS / 2)
    # Both ends of each short stretch, so that corners stay.
    kept = (np.diff(step, prepend=-1) != 0) | (np.diff(step, append=-1) != 0)
    return false[kept], true[kept]


@charts_for.register
def _learning_charts(curves: LearningCurves) -> list[Chart]:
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
