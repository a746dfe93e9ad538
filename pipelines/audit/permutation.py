"""Labels that owe nothing to the features, and run in families and donors as the real ones do.

Shuffling single samples would give one donor two outcomes, and would make relatives count as
independent evidence. The null would then be too narrow, and a split that divides them would look sound.
"""

import numpy as np

from pipelines.data.training import Labels
from pipelines.split import Rows


def permute_labels(labels: Labels, groups: Rows, random: np.random.Generator, test_sets: Rows | None = None) -> Labels:
    """Whole groups trade labels, and each deals those that it gets to its members at random.

    A group of another size gets them in the same proportions. `test_sets` are fixed ones, if any.
    """
    _, first_rows, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    markets = np.zeros(len(sizes), np.int64)
    if not _is_constant_in_groups(labels, first_rows[group_of]):
        # One person's label would make a large family all cases, which no real family here need be.
        markets = np.log2(sizes).astype(np.int64)
    if test_sets is not None and _can_trade_within(test_sets, labels, first_rows[group_of]):
        # Fixed folds cannot be stratified again, and unequal shares of cases bias a pooled AUC downwards.
        markets = np.unique(np.column_stack([markets, test_sets[first_rows]]), axis=0, return_inverse=True)[1].ravel()
    giver = np.empty(len(sizes), np.int64)
    giver[np.argsort(markets, kind="stable")] = np.lexsort([random.random(len(sizes)), markets])

    starts = np.cumsum(sizes) - sizes
    takers = np.lexsort([random.random(len(labels)), group_of])
    group = group_of[takers]
    place = (np.arange(len(labels)) - starts[group] + random.random(len(sizes))[group]) / sizes[group]
    given = starts[giver[group]] + (place * sizes[giver[group]]).astype(np.int64)
    permuted = np.empty_like(labels)
    permuted[takers] = labels[np.lexsort([labels, group_of])][given]
    return permuted


def _is_constant_in_groups(values: Labels | Rows, first_of_group: Rows) -> bool:
    return bool((values == values[first_of_group]).all())


def _can_trade_within(test_sets: Rows, labels: Labels, first_of_group: Rows) -> bool:
    """Each set holds whole groups and every class."""
    combinations = len(np.unique(np.column_stack([test_sets, labels]), axis=0))
    complete = combinations == len(np.unique(test_sets)) * len(np.unique(labels))
    return complete and _is_constant_in_groups(test_sets, first_of_group)
