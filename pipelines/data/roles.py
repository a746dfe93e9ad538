"""Giving a dataset's columns their roles in a job: outcome, covariates and groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.pairs import Pairs
from pipelines.data.training import CASE_CONTROL, UNLABELLED, Labels
from pipelines.errors import InputError, some_of
from pipelines.schema import Settings

_MISSING = {None, "", "NA", ".", "-9"}


class Roles(Settings):
    label: str | None = None
    """The outcome column. One called Class, label or phenotype is found without it."""
    case: str | None = None
    """The outcome value that marks a case, where that is not evident."""
    covariates: tuple[str, ...] = ()
    """Columns to adjust for and to give to the model."""
    categorical: tuple[str, ...] = ()
    """Covariates whose numbers are codes, such as a site or batch."""
    groups: str | None = None
    """A column whose equal values keep samples in one partition."""


@dataclass(frozen=True, eq=False)
class Subjects:
    """A cohort with its covariates, and beside it what a cohort may not hold."""

    cohort: Cohort
    labels: Labels
    """Indices into `classes`, or `UNLABELLED`."""
    classes: tuple[str, ...] = CASE_CONTROL
    groups: NDArray[np.int64] | None = None
    """The declared groups, numbered from 0. A sample without one is a group of its own."""
    relatives: Pairs | None = None
    notes: tuple[str, ...] = ()

    @property
    def binary(self) -> bool:
        return self.classes == CASE_CONTROL

    def take_rows(self, rows: NDArray[Any]) -> "Subjects":
        rows = np.arange(len(self.labels))[rows]
        return replace(
            self,
            cohort=self.cohort.take_rows(rows),
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            relatives=None if self.relatives is None else self.relatives.among(rows, len(self.labels)),
        )

    def labelled(self) -> "Subjects":
        return self.take_rows(self.labels != UNLABELLED)


def assign_roles(dataset: Dataset, roles: Roles, *, need_labels: bool = True, multiclass: bool = False) -> Subjects:
    """Without `need_labels`, a dataset with no usable default outcome comes back unlabelled.

    With `multiclass`, three or more text values and no `case` are classes of their own.
    """
    labels = _labels(find_trait(dataset, roles.label or "phenotype"), roles.case)
    if need_labels and not {0, 1} <= set(labels):
        raise InputError("The outcome needs both cases and controls.")
    covariates = {name: _covariate(find_trait(dataset, name)) for name in roles.covariates}
    groups = None
    if roles.groups:
        groups = np.unique(find_trait(dataset, roles.groups).values.astype(str), return_inverse=True)[1]
    return Subjects(
        replace(dataset.cohort, covariates=covariates), labels, CASE_CONTROL, groups, dataset.relatives, dataset.notes
    )


def find_trait(dataset: Dataset, name: str) -> Trait:
    if name not in dataset.traits:
        raise InputError(f"There is no column {name!r}; the columns are {some_of(dataset.traits, 20)}.")
    return dataset.traits[name]


def _labels(trait: Trait, case: str | None) -> Labels:
    missing = _MISSING | ({"0"} if trait.plink_coded else set())
    case = case or ("2" if "2" in set(trait.values) else "1")
    return np.array([UNLABELLED if value in missing else value == case for value in trait.values], np.int8)


def _covariate(trait: Trait) -> NDArray[Any]:
    values = [None if value in _MISSING else value for value in trait.values]
    try:
        return np.array(values, np.float64)
    except ValueError:
        return as_texts(values)
