"""Per-class metrics, for subtypes and for outcomes with several classes."""

from collections.abc import Sequence

import numpy as np

from pipelines.data.training import Labels
from pipelines.evaluation.metrics import Scored, point_metrics
from pipelines.findings import Row
from pipelines.fitted.committee import NO_CALL, NO_CALL_TEXT
from pipelines.fitted.form import Values


def class_table(labels: Labels, probabilities: Values, called: Labels, classes: Sequence[str]) -> list[Row]:
    """A row of the confusion matrix per true class, with that class's metrics against all others."""
    table: list[Row] = []
    for label, name in enumerate(classes):
        chance = probabilities[:, label]
        is_member, is_called = (labels == label).astype(np.int8), (called == label).astype(np.int8)
        metrics = point_metrics(
            Scored(is_member, np.column_stack([1 - chance, chance]), is_called, np.arange(len(labels)))
        )
        own = called[labels == label]
        calls = np.bincount(own[own != NO_CALL], minlength=len(classes))
        table.append(
            {
                "class": name,
                **{f"called {other}": int(count) for other, count in zip(classes, calls, strict=True)},
                **({NO_CALL_TEXT: int((own == NO_CALL).sum())} if (called == NO_CALL).any() else {}),
                **{
                    metric: metrics[metric] if np.isfinite(metrics[metric]) else None
                    for metric in ("sensitivity", "specificity", "precision", "f1", "auc")
                },
            }
        )
    return table
