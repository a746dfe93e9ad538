"""The description of a committee of small networks, and the folds on which its members stop."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.training import Labels
from pipelines.schema import Settings


class CommitteeSettings(Settings):
    repeats: int = Field(100, ge=1, le=1000)
    """How often the training rows are dealt into folds."""
    stopping_folds: int = Field(10, ge=2, le=100)
    """Each fold is the stopping set of one network, which learns from the others."""
    hidden: int = Field(5, ge=1, le=100)
    """Units in each network's one hidden layer."""
    patience: int = Field(6, ge=1)
    """A network stops after this many epochs without improvement on its fold, and keeps its best."""
    epochs: int = Field(100, ge=1, le=100_000)
    """The most that any network trains."""


def deal_folds(
    labels: Labels, groups: NDArray[np.int64], folds: int, repeats: int, random: np.random.Generator
) -> NDArray[np.int8]:
    """(repeats, rows) fold numbers. Whole groups are shuffled and dealt like cards, one class after another.

    No fold is empty: with fewer groups than folds, each group is one.
    """
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    # By first row, so that how the groups happen to be numbered plays no part.
    draws = random.random((repeats, len(first_rows)))[:, first_rows.argsort().argsort()]
    places = (labels[first_rows] + draws).argsort(axis=1).argsort(axis=1)
    return (places % folds).astype(np.int8)[:, group_of]
