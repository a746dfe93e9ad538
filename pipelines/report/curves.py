"""A study's ROC curves and learning curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.threshold import roc_curve
from pipelines.fitted.form import Values
from pipelines.report.chart import BLUE, COLOURS, GREY, ORANGE, PALE, Axis, Chart, Guide, Line, Plot, charts_for
from pipelines.study import CHOSEN_PER_FOLD, Study, Trial

ROW_NAMES = {"test": "test rows", "validation": "validation rows", "inner": "inner folds"}
_MOST_POINTS = 600
_BASELINE_DASHES = ("7 3", "2 2", "7 2 2 2", "14 4")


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
    if study.subjects.binary:
        return [roc_chart(f"ROC curves on {rows}", _candidate_lines(study, curves.partition))]
    scored = study.scored(study.trials[study.best], curves.partition)
    lines = [
        Line(*thinned_curve(scored, label), colour, study.subjects.classes[label])
        for label, colour in zip(scored.judged_classes, cycle(COLOURS))
    ]
    return [roc_chart(f"{study.best}: ROC curve of each class against the rest, on {rows}", lines)]


def roc_chart(caption: str, lines: Sequence[Line], size: int = 380) -> Chart:
    chance = Line([0, 1], [0, 1], PALE, width=1)
    return Chart(caption, [Plot([chance, *lines], Axis("1 - specificity"), Axis("sensitivity"), size, size)])


def _candidate_lines(study: Study, partition: str) -> list[Line]:
    """The best lies on top. Candidates beyond the last colour lie at the bottom, and share one name."""
    colours, dashes, lines = iter(COLOURS), cycle(_BASELINE_DASHES), []
    for name in sorted(study.trials, key=lambda name: name == study.best):
        trials = study.trials[name]
        curve = thinned_curve(study.scored(trials, partition), 1)
        if name == study.best:
            lines.append(Line(*curve, "black", name, width=3))
        elif trials[0].baseline:
            lines.append(Line(*curve, GREY, name, dashes=next(dashes)))
        elif colour := next(colours, None):
            lines.append(Line(*curve, colour, name))
        else:
            lines.insert(0, Line(*curve, PALE, "others"))
    return lines


def thinned_curve(scored: Scored, label: int) -> tuple[Values, Values]:
    false, true = roc_curve(scored.probabilities[:, label], scored.labels == label)
    step = np.floor((false + true) * _MOST_POINTS / 2)
    # Both ends of each short stretch, so that corners stay.
    kept = (np.diff(step, prepend=-1) != 0) | (np.diff(step, append=-1) != 0)
    return false[kept], true[kept]


@charts_for.register
def _learning_charts(curves: LearningCurves) -> list[Chart]:
    return [
        Chart(f"{name}: logloss and AUC by epoch", [_by_epoch(trials, metric) for metric in ("logloss", "auc")])
        for name, trials in curves.study.trials.items()
        if name != CHOSEN_PER_FOLD and trials[0].history
    ]


def _by_epoch(trials: Sequence[Trial], metric: str) -> Plot:
    def column(trial: Trial, name: str) -> Values:
        return np.array([row.get(name) for row in trial.history], float)

    lines = [
        Line(column(trial, "epoch"), column(trial, f"{partition}_{metric}"), colour, partition, width=1.4)
        for trial in trials
        for partition, colour in (("training", BLUE), ("validation", ORANGE))
    ]
    best = [Guide(column(trial, "epoch")[np.nanargmin(column(trial, "validation_logloss"))]) for trial in trials]
    return Plot(lines, Axis("epoch", guides=best), Axis(metric), 165, 170)
