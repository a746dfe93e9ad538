"""Giving a dataset's columns their roles in a job: outcome, covariates and groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from pipelines.data.cohort import Cohort, as_texts
from pipelines.data.dataset import TABLE_FORMAT, Dataset, Trait
from pipelines.data.outcome import Coding, choose_coding, describe_outcome, outcome_candidates, value_counts
from pipelines.data.outcome_copies import without_outcome_copies
from pipelines.data.pairs import Pairs
from pipelines.data.training import CASE_CONTROL, UNLABELLED, Labels
from pipelines.data.trait_values import covariate_values, group_numbers
from pipelines.data.vocabulary import DONOR_NAMES, FAMILY_NAMES, ID_NAMES, is_missing, name_key
from pipelines.errors import InputError, some_of
from pipelines.schema import Settings, Texts

_FEWEST_DONORS = 5


class Roles(Settings):
    label: str | None = None
    """The outcome column. One called Class, label or phenotype is found without it."""
    case: str | None = Field(None, coerce_numbers_to_str=True)
    """The outcome value that marks a case, where that is not evident."""
    control: str | None = Field(None, coerce_numbers_to_str=True)
    """The outcome value that marks a control. With `case` too, other values are left out."""
    covariates: Texts = ()
    """Columns to adjust for and to give to the model."""
    categorical: Texts = ()
    """Covariates whose numbers are codes, such as a site or batch."""
    groups: str | None = None
    """A column whose equal values keep samples in one partition."""
    groups_pattern: str | None = Field(None, max_length=200)
    """A regular expression that finds the group inside that column's values, such as `_(AN[0-9]+)_`."""

    @model_validator(mode="after")
    def _pattern_has_a_column(self) -> Self:
        if self.groups_pattern is not None and self.groups is None:
            raise ValueError("groups_pattern needs groups, the column to search")
        return self

    def named_columns(self) -> list[str]:
        """Every column that the job names, with the fold column of a task that has one. None may be a feature."""
        names = (self.label, *self.covariates, *self.categorical, self.groups, getattr(self, "fold_column", None))
        return [name for name in names if name]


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
    dataset = _with_traits_for(dataset, roles.named_columns())
    classes: tuple[str, ...]
    try:
        outcome = _outcome_name(dataset, roles)
        coding = choose_coding(outcome, dataset.traits[outcome], roles.case, roles.control, multiclass=multiclass)
    except InputError as error:
        if need_labels or any(value is not None for value in (roles.label, roles.case, roles.control)):
            raise
        labels, classes = np.full(len(dataset.cohort.samples), UNLABELLED, np.int8), CASE_CONTROL
        notes = [f"The outcome was not used. {error}"] if outcome_candidates(dataset.traits) else []
    else:
        labels, classes = coding.labels(dataset.traits[outcome].values), coding.classes
        notes = describe_outcome(outcome, dataset.traits, coding, labels)
        if need_labels:
            _check_classes(outcome, dataset.traits[outcome], coding, labels)
            dataset = without_outcome_copies(dataset, labels)
    covariates, covariate_notes = _covariates(dataset, roles, must_have_values=need_labels)
    groups, group_notes = _groups(dataset, roles)
    all_notes = (*dataset.notes, *notes, *covariate_notes, *group_notes)
    return Subjects(
        replace(dataset.cohort, covariates=covariates), labels, classes, groups, dataset.relatives, all_notes
    )


def find_trait(dataset: Dataset, name: str) -> Trait:
    """A column of the phenotype table or of the data, by its exact name or else regardless of letter case."""
    dataset = _with_traits_for(dataset, [name])
    return dataset.traits[_resolve(dataset, name)]


def _spelled_like(traits: Mapping[str, Trait], name: str) -> list[str]:
    """The phenotype table's columns hide the data's own."""
    alike = [known for known in traits if name_key(known) == name_key(name)]
    alike = [known for known in alike if not traits[known].in_data] or alike
    return [name] if name in alike else alike


def _resolve(dataset: Dataset, name: str) -> str:
    matches = _spelled_like(dataset.traits, name)
    if len(matches) > 1:
        raise InputError(f"The column {name!r} could be {some_of(matches)}; spell it exactly.")
    if not matches:
        known = f"the columns are {some_of(dataset.traits, 20)}" if dataset.traits else "give a table with --phenotypes"
        raise InputError(f"There is no column {name!r}; {known}.")
    return matches[0]


def _with_traits_for(dataset: Dataset, names: list[str]) -> Dataset:
    """Make traits of the named sample fields, and of the named columns that a table's reader took for features."""
    cohort, traits = dataset.cohort, dict(dataset.traits)
    if names and dataset.format == TABLE_FORMAT:
        wanted, ids = set(map(name_key, names)), cohort.features.texts("id")
        named = np.array([name_key(name) in wanted for name in ids])
        for column in np.flatnonzero(named):
            values = cohort.matrix.take_columns(slice(column, column + 1)).dense()[:, 0]
            texts = as_texts([np.format_float_positional(value, trim="-") for value in values])
            traits.setdefault(ids[column], Trait(texts, "the data", in_data=True))
        if named.all():
            raise InputError(f"No feature is left once {some_of(ids)} are set aside as outcome, covariates or groups.")
        if named.any():
            cohort = cohort.take_columns(~named)
            dataset = dataset.noting(f"Not used as features: {some_of(np.array(ids)[named], 20)}.")
    samples = cohort.samples
    fields = {
        # A VCF has no sex, and a model that needs one must not get an empty column.
        **({"sex": as_texts([str(sex or "") for sex in samples.sex])} if samples.sex.any() else {}),
        **dict.fromkeys((*FAMILY_NAMES, "family"), samples.family),
        **dict.fromkeys(ID_NAMES, samples.id),
    }
    for name in names:
        if name_key(name) in fields and not _spelled_like(traits, name):
            traits[name] = Trait(fields[name_key(name)], "the data", in_data=True)
    return replace(dataset, cohort=cohort, traits=traits)


def _outcome_name(dataset: Dataset, roles: Roles) -> str:
    covariates = [
        known for name in (*roles.covariates, *roles.categorical) for known in _spelled_like(dataset.traits, name)
    ]
    if roles.label is not None:
        name = _resolve(dataset, roles.label)
        if name in covariates:
            raise InputError(f"The column {name!r} is the outcome, so it cannot also be a covariate.")
        return name
    candidates = outcome_candidates(dataset.traits, covariates)
    if len(candidates) > 1:
        raise InputError(f"The outcome could be {some_of(candidates)}; name it with --label.")
    if not candidates:
        columns = f"; the columns are {some_of(dataset.traits, 20)}" if dataset.traits else ""
        raise InputError(
            "No outcome was found: no column called Class, label or phenotype has values and no other role. "
            f"Give a table with --phenotypes, or name the column with --label{columns}."
        )
    return candidates[0]


def _check_classes(name: str, trait: Trait, coding: Coding, labels: Labels) -> None:
    if len(np.unique(labels[labels >= 0])) < 2:
        raise InputError(
            f"{trait.file}, column {name!r}: the outcome needs both cases and controls, but has "
            f"{coding.counts(labels)}. It holds {value_counts(trait)}; see --label and --case."
        )


def _covariates(dataset: Dataset, roles: Roles, *, must_have_values: bool) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """Keyed as the job spells them, which is how a stored model will ask for them."""
    names: dict[str, str] = {}
    for name in (*roles.covariates, *roles.categorical):
        names.setdefault(_resolve(dataset, name), name)
    codes = {_resolve(dataset, name) for name in roles.categorical}
    covariates, notes = {}, []
    for column, name in names.items():
        trait = dataset.traits[column]
        if must_have_values and all(map(is_missing, trait.values)):
            raise InputError(f"{trait.file}, column {column!r} has no values, so it cannot be a covariate.")
        covariates[name], more = covariate_values(name, trait, dataset.cohort.samples.id, categorical=column in codes)
        notes += more
    return covariates, notes


def _groups(dataset: Dataset, roles: Roles) -> tuple[NDArray[np.int64] | None, list[str]]:
    """Without a named column, one that is called like a donor and has repeats is used: ignoring it would leak."""
    if roles.groups is not None:
        return group_numbers(roles.groups, dataset.traits[_resolve(dataset, roles.groups)], roles.groups_pattern)
    for name, trait in dataset.traits.items():
        if name_key(name) in DONOR_NAMES:
            groups, notes = group_numbers(name, trait, None)
            # With only a few values, "patient" is a status rather than a person.
            if len({value for value in trait.values if value}) >= _FEWEST_DONORS and groups.max() + 1 < len(groups):
                return groups, notes
    return None, []
