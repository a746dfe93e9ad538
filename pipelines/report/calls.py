"""Confusion matrices in a training report."""

from collections.abc import Mapping
from typing import Any

from pipelines.evaluation.classes import class_table
from pipelines.findings import Finding, Row
from pipelines.study import Study
from pipelines.summary import marked_name, ranked_models

Metrics = Mapping[str, Any]
_SUBTYPES_TEXT = (
    "A case's subtype is the nearest cluster of the training cases, so it follows from its genotypes: "
    "telling subtypes apart is easy, and only the control row says how well disease is predicted. "
    "Each fold numbers its own subtypes."
)


def class_section(study: Study, metrics: Metrics) -> Finding:
    """The best model's, if there are several classes or subtypes of the cases."""
    table = ranked_models(metrics)[0].get("by_class", ())
    if not (table and study.subjects.binary):
        return Finding("Classes", "On test rows.", table)
    right = sum(row[f"called {row['class']}"] for row in table)
    total = sum(count for row in table for name, count in row.items() if name.startswith("called "))
    text = f"On test rows, with each subtype as a class of its own, accuracy is {right / total:.3f}. {_SUBTYPES_TEXT}"
    return Finding("Classes", text, table)


def confusion_section(study: Study, metrics: Metrics) -> Finding:
    """Every candidate's calls of case or control."""
    table: list[Row] = []
    for model in ranked_models(metrics) if study.subjects.binary else ():
        test = study.scored(study.trials[model["name"]], "test")
        for label, row in enumerate(
            class_table(test.labels, test.probabilities, test.predicted, study.subjects.classes)
        ):
            cells = {name: value for name, value in row.items() if name not in ("specificity", "auc")}
            table.append({"candidate": marked_name(model, metrics), **cells, "n": int((test.labels == label).sum())})
    text = "On test rows, at each candidate's own threshold. A row's figures take its own class as the positive one."
    return Finding("Confusion matrices", text, table)
