"""A study's ROC curves and learning curves."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.threshold import roc_curve
from pipelines.fitted.form import Values
from pipelines.report.page import Chart, charts_for, new_figure
from pipelines.study import CHOSEN_PER_FOLD, Study

ROW_NAMES = {"test": "test rows", "validation": "validation rows", "inner": "inner folds"}
_MOST_POINTS = 600
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")
_BASELINE_DASHES = ((4, 2), (1, 1), (4, 1, 1, 1), (8, 2))


@dataclass(frozen=True)
class RocCurves:
    study: Study
    partition: str = "test"


@dataclass(frozen=True)
class LearningCurves:
    study: Study


@charts_for.register
def _roc_charts(curves: RocCurves) -> list[Chart]:
    study, rows = curves.study, ROW_NAMES[curves.partition]
    figure = new_figure(6, 3.8)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.85", linewidth=1)
    axes.set(xlabel="1 - specificity", ylabel="sensitivity")
    if study.subjects.binary:
        caption, lines = f"ROC curves on {rows}", _candidate_lines(axes, study, curves.partition)
    else:
        caption = f"{study.best}: ROC curve of each class against the rest, on {rows}"
        scored = study.scored(study.trials[study.best], curves.partition)
        lines = {
            f" {study.subjects.classes[label]}": axes.plot(*_thinned_curve(scored, label))[0]
            for label in scored.judged_classes
        }
    figure.legend(lines.values(), lines, loc="outside right center")
    return [Chart(caption, figure)]


def _candidate_lines(axes: Axes, study: Study, partition: str) -> dict[str, Line2D]:
    """By their names in the legend. Candidates beyond the last colour share one entry."""
    colours, dashes, lines = iter(_COLOURS), cycle(_BASELINE_DASHES), {}
    for name in dict.fromkeys([study.best, *study.trials]):
        trials = study.trials[name]
        (line,) = axes.plot(*_thinned_curve(study.scored(trials, partition), 1), linewidth=1.1)
        if name == study.best:
            line.set(color="black", linewidth=2, zorder=3)
        elif trials[0].baseline:
            line.set(color="0.4", dashes=next(dashes))
        elif colour := next(colours, None):
            line.set(color=colour)
        else:
            line.set(color="0.82", zorder=1)
            name = "others"
        lines[name] = line
    return lines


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
