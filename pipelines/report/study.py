"""The report of a training job: which sections it has, and in what order."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE
from pipelines.findings import Finding, Row
from pipelines.report.calls import class_section, confusion_section
from pipelines.report.curves import LearningCurves
from pipelines.report.leaderboard import comparison_section, leaderboard_section, metric_sections, verdict_section
from pipelines.report.methods import closing_sections
from pipelines.report.risks import risk_sections
from pipelines.split import groups_of
from pipelines.study import Study
from pipelines.summary import ranked_models

_CATEGORIES_SHOWN = 12


def study_sections(study: Study, metrics: Mapping[str, Any], provenance: Mapping[str, Any]) -> list[Finding]:
    best = ranked_models(metrics)[0]
    results = [
        leaderboard_section(study, metrics),
        comparison_section(study, metrics),
        class_section(study, metrics),
        *risk_sections(study, metrics),
    ]
    details = [
        *metric_sections(study, metrics),
        confusion_section(study, metrics),
        Finding("Folds", table=[{"fold": number, **fold} for number, fold in enumerate(best.get("folds", ()), 1)]),
        Finding("Skipped candidates", table=metrics["skipped"]),
        Finding("Samples", "\n".join(study.subjects.notes), _partition_table(study)),
        Finding("Participants", "Counts, or the mean and standard deviation.", _participant_table(study)),
        Finding("Departures from the paper", study.recipe.paper, [row.model_dump() for row in study.recipe.departures]),
    ]
    curves = []
    if any(trial.history for trials in study.trials.values() for trial in trials):
        text = "Before calibration. The dotted line marks the epoch with the lowest validation logloss."
        curves.append(Finding("Learning curves", text, detail=LearningCurves(study)))
    return [
        verdict_section(study, metrics),
        *(section for section in results if section.table),
        *study.findings,
        *curves,
        *(section for section in details if section.table),
        *closing_sections(study, metrics, provenance),
    ]


def _partition_table(study: Study) -> list[Row]:
    labels, groups = study.subjects.labels, groups_of(study.subjects)
    partitions = {"train": "inner"} if study.recipe.searches else {"train": "train", "validation": "validation"}
    return [
        {
            **({"fold": number} if study.folds else {}),
            "partition": name,
            **{label: int((labels[rows] == index).sum()) for index, label in enumerate(study.subjects.classes)},
            "groups": len(np.unique(groups[rows])),
        }
        for number, trial in enumerate(study.trials[study.best], 1)
        for name, field in {**partitions, "test": "test"}.items()
        for rows in [getattr(trial.split, field)]
    ]


def _participant_table(study: Study) -> list[Row]:
    """The recorded sex and the covariates, by outcome."""
    cohort, labels = study.subjects.cohort, study.subjects.labels
    lines: dict[str, NDArray[Any]] = {}
    if cohort.samples.sex.any():
        lines["recorded as female"] = cohort.samples.sex == FEMALE
    for name, values in cohort.covariates.items():
        if values.dtype == object:
            commonest = Counter(values).most_common(_CATEGORIES_SHOWN)
            lines |= {f"{name}: {'missing' if level is None else level}": values == level for level, _ in commonest}
        else:
            lines |= {name: values, f"{name}: missing": np.isnan(values)}
    return [
        {"": name, **{title: _summary(values[labels == label]) for label, title in enumerate(study.subjects.classes)}}
        for name, values in lines.items()
        if values.any()
    ]


def _summary(values: NDArray[Any]) -> str:
    if values.dtype == bool:
        return f"{values.sum():,} ({values.mean():.0%})"
    known = values[~np.isnan(values)]
    return f"{known.mean():.4g} ({known.std(ddof=1):.3g})" if len(known) > 1 else "-"
