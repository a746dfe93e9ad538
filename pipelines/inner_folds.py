"""Cross-validation inside the training rows."""

import numpy as np
from numpy.typing import NDArray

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


def deal_folds(labels: Labels, groups: Rows, folds: int, repeats: int, random: np.random.Generator) -> NDArray[np.int8]:
    """(repeats, rows) fold numbers. Whole groups are shuffled, sorted by their mean label and dealt like cards.

    Unlike `inner_folds` it does not even out the sizes of groups, and so makes hundreds of deals at once.
    No fold is empty: with fewer groups than folds, each group is one.
    """
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    # By first row, so that how the groups happen to be numbered plays no part.
    draws = random.random((repeats, len(first_rows)))[:, first_rows.argsort().argsort()]
    means = np.broadcast_to(np.bincount(group_of, labels) / np.bincount(group_of), draws.shape)
    return (np.lexsort((draws, means)).argsort() % folds).astype(np.int8)[:, group_of]
