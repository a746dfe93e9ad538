"""Cross-validation inside the training rows."""

import numpy as np

from pipelines.data.training import Labels
from pipelines.split import Rows, draw_partitions


def inner_folds(labels: Labels, groups: Rows, folds: int, seed: int) -> list[tuple[Rows, Rows]]:
    """The rows to fit and the rows left out, for each stratified fold. Groups stay together.

    Few groups give fewer folds, and a single group gives one that leaves nothing out.
    """
    partition = draw_partitions(labels, groups, [1 / folds] * folds, seed)
    drawn = np.unique(partition)
    if len(drawn) == 1:
        return [(np.arange(len(labels)), np.empty(0, np.int64))]
    return [(np.flatnonzero(partition != fold), np.flatnonzero(partition == fold)) for fold in drawn]
