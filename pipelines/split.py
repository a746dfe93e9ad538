"""Stratified partitions that keep groups together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from pipelines.data.roles import Subjects
from pipelines.data.training import Labels, Training
from pipelines.errors import InputError
from pipelines.schema import Settings

Rows = NDArray[np.int64]


class Shares(Settings):
    validation: float = Field(0.1, gt=0, lt=1)
    """Share of samples that choose the epoch, the candidate and the threshold."""
    test: float = Field(0.1, gt=0, lt=1)
    """Share of samples that are scored once. Folds take its place."""

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave no training rows")
        return self


@dataclass(frozen=True, eq=False)
class Split:
    train: Rows
    validation: Rows
    test: Rows

    @property
    def inner(self) -> Rows:
        """The rows that inner folds divide."""
        return np.concatenate([self.train, self.validation])

    def training(self, subjects: Subjects, seed: int, *, pooled: bool = False) -> Training:
        """All that fitting may see."""
        rows = self.inner if pooled else self.train
        return Training(
            subjects.cohort.take_rows(rows),
            subjects.labels[rows],
            groups_of(subjects)[rows],
            subjects.cohort.take_rows(self.validation),
            subjects.labels[self.validation],
            seed,
            subjects.classes,
            subjects.binary,
            pooled=pooled,
        )


def groups_of(subjects: Subjects) -> Rows:
    return np.arange(len(subjects.labels)) if subjects.groups is None else subjects.groups


def draw_partitions(labels: Labels, groups: Rows, shares: Sequence[float], seed: int) -> Rows:
    """Each sample's partition, so that each class is shared out as nearly as whole groups allow.

    Groups go, largest first and otherwise at random, to the partition that they leave least full.
    """
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    counts = np.zeros((len(first_rows), labels.max() + 1))
    np.add.at(counts, (group_of, labels), 1)
    targets = np.outer(shares, np.maximum(counts.sum(axis=0), 1))
    # By first row, so that how the groups happen to be numbered plays no part.
    order = np.random.default_rng(seed).permutation(np.argsort(first_rows))
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    filled = np.zeros_like(targets)
    partition_of = np.empty(len(counts), np.int64)
    for group in order:
        partition_of[group] = (((filled + counts[group] / 2) / targets) @ counts[group]).argmin()
        filled[partition_of[group]] += counts[group]
    _give_every_partition_every_class(counts, partition_of, filled)
    return partition_of[group_of]


def _give_every_partition_every_class(
    counts: NDArray[np.float64], partition_of: Rows, filled: NDArray[np.float64]
) -> None:
    """A small share of a rare class rounds to nobody: move over the smallest group that can be spared."""
    for partition, label in np.argwhere(filled == 0):
        can_be_spared = ((filled[partition_of] > counts) | (counts == 0)).all(axis=1) & (counts[:, label] > 0)
        if filled[partition, label] == 0 and can_be_spared.any():
            group = np.where(can_be_spared, counts.sum(axis=1), np.inf).argmin()
            filled[partition_of[group]] -= counts[group]
            filled[partition] += counts[group]
            partition_of[group] = partition


def draw_test_sets(
    subjects: Subjects, shares: Shares, folds: int | None, seed: int, given: Rows | None = None
) -> list[Rows]:
    """One held-out set, or `folds` of them that cover every sample.

    `given` takes the place of the draw: per sample, the number of its test set, or -1 for none.
    """
    if given is not None:
        if not (given >= 0).any():
            raise InputError("None of the fold column's test samples has an outcome and passes the sample checks.")
        return [np.flatnonzero(given == number) for number in np.unique(given[given >= 0])]
    sizes = [1 / folds] * folds if folds else [shares.test, 1 - shares.test]
    partition = draw_partitions(subjects.labels, groups_of(subjects), sizes, seed)
    tests = [np.flatnonzero(partition == index) for index in range(folds or 1)]
    # Pooled folds need both classes between them, not in each.
    fewest_of_a_class = np.bincount(subjects.labels, minlength=len(subjects.classes)).min()
    if folds and (fewest_of_a_class < folds or not all(map(len, tests))):
        raise _too_few(subjects, f"{folds} folds")
    if not folds and not _has_every_class(subjects, tests[0]):
        raise _too_few(subjects, "training, validation and test rows")
    return tests


def split_around(subjects: Subjects, test: Rows, shares: Shares, seed: int) -> Split:
    """Divide the rows outside `test` between training and validation; `test` has no say in how."""
    rest = np.setdiff1d(np.arange(len(subjects.labels)), test)
    if len(rest):
        validation_share = shares.validation / (1 - shares.test)
        sizes = [1 - validation_share, validation_share]
        partition = draw_partitions(subjects.labels[rest], groups_of(subjects)[rest], sizes, seed + 1)
        split = Split(rest[partition == 0], rest[partition == 1], test)
        if _has_every_class(subjects, split.train) and _has_every_class(subjects, split.validation):
            return split
    raise _too_few(subjects, "training, validation and test rows")


def _has_every_class(subjects: Subjects, rows: Rows) -> bool:
    return len(np.unique(subjects.labels[rows])) == len(subjects.classes)


def _too_few(subjects: Subjects, wanted: str) -> InputError:
    groups = groups_of(subjects)
    counts = "; ".join(
        f"{name}: {(subjects.labels == label).sum()} samples in {len(set(groups[subjects.labels == label]))} groups"
        for label, name in enumerate(subjects.classes)
    )
    return InputError(
        f"There are too few independent samples for {wanted} ({counts}). Use fewer folds, finer groups or more samples."
    )
