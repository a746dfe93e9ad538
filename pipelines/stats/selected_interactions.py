"""How the epistasis step tells later steps and learners which of its variants belong together."""

from dataclasses import dataclass

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.data.training import Training


@dataclass(frozen=True, eq=False)
class EpistaticTraining(Training):
    combinations: tuple[Indices, ...] = ()
    """As stored columns of the matrix, which no later narrowing renumbers."""
    n_significant: int = 0
    """How many distinct interactions were significant: the number of disease models."""


def combinations_in(training: Training) -> tuple[Indices, ...]:
    """The cohort's columns in groups: what is left of each selected combination, and any other column alone."""
    stored = training.cohort.matrix.columns
    selected = training.combinations if isinstance(training, EpistaticTraining) else ()
    groups = [columns for columns in (np.flatnonzero(np.isin(stored, each)) for each in selected) if len(columns)]
    alone = np.setdiff1d(np.arange(len(stored)), [column for group in groups for column in group])
    return (*groups, *alone[:, None])
