"""Columns of a table that are the outcome under another name or coding."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pipelines.data.dataset import TABLE_FORMAT, Dataset
from pipelines.data.features import UNKNOWN
from pipelines.data.matrix import Matrix
from pipelines.data.training import Labels
from pipelines.errors import InputError, some_of
from pipelines.threads import blocks

_FEWEST_PER_CLASS = 10
"""With fewer, one of many real variants could follow the outcome by chance."""
_SCREENED_PER_CLASS = 16
_BLOCK_CELLS = 1 << 22


def without_outcome_copies(dataset: Dataset, labels: Labels) -> Dataset:
    """Drop the columns that hold one value per class. A column that names its allele is a variant, and stays."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    if dataset.format != TABLE_FORMAT or sum(len(rows) >= _FEWEST_PER_CLASS for rows in classes) < 2:
        return dataset
    cohort = dataset.cohort
    # A few rows of each class clear nearly every column.
    screened = [rows[:_SCREENED_PER_CLASS] for rows in classes]
    suspects = np.flatnonzero(_count_values(cohort.matrix, screened) > 0)
    copies = suspects[_count_values(cohort.matrix.take_columns(suspects), classes) > 1]
    copies = copies[np.array(cohort.features.take(copies).texts("counted_allele"), object) == UNKNOWN]
    if not len(copies):
        return dataset
    names = some_of(cohort.features.take(copies).texts("id"), 20)
    if len(copies) == len(cohort.features):
        raise InputError(f"No feature is left once {names} are set aside as copies of the outcome.")
    kept = cohort.take_columns(np.delete(np.arange(len(cohort.features)), copies))
    return replace(dataset, cohort=kept).noting(f"Not used as features, because they repeat the outcome: {names}.")


def _count_values(matrix: Matrix, classes: list[NDArray[np.intp]]) -> NDArray[np.int8]:
    """Per column: 0 if it varies within a class, else 2 if it differs between classes, else 1."""
    counts = np.zeros(matrix.shape[1], np.int8)
    for block in blocks(len(counts), _BLOCK_CELLS // sum(map(len, classes)) + 1):
        parts = [matrix.take_columns(block).take_rows(rows).dense() for rows in classes]
        low, high = (np.array([bound.reduce(part) for part in parts]) for bound in (np.fmin, np.fmax))
        called = sum((~np.isnan(part)).sum(axis=0) >= _FEWEST_PER_CLASS for part in parts)
        differs = (np.fmin.reduce(low) < np.fmax.reduce(high)) & (called >= 2)
        counts[block] = np.where((low < high).any(axis=0), 0, 1 + differs)
    return counts
