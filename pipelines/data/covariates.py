"""Turning covariates into numbers with statistics of the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.errors import InputError, some_of

Covariates = Mapping[str, NDArray[Any]]
_LARGEST_VALUE = 1e20


@dataclass(frozen=True)
class CovariateColumn:
    """A numeric covariate, or the indicator of one `level` of a categorical one."""

    covariate: str
    level: str | None
    mean: float
    sd: float
    levels: tuple[str, ...] = ()
    """Every category seen in training."""
    signed: bool = False
    """Training had negative values, so -9 is a value and not the code for a missing one."""

    @property
    def name(self) -> str:
        return self.covariate if self.level is None else f"{self.covariate}={self.level}"


def fit_covariates(cohort: Cohort) -> tuple[CovariateColumn, ...]:
    """The commonest category is the reference. A constant covariate yields no column."""
    if cohort.coding is not None:
        return tuple(column for column in cohort.coding if column.covariate in cohort.covariates)
    columns = []
    for name, values in cohort.covariates.items():
        if values.dtype == object:
            levels, counts = np.unique([value for value in values if value is not None], return_counts=True)
            shares = counts / max(1, counts.sum())
            columns += [
                CovariateColumn(name, str(levels[index]), share, (share * (1 - share)) ** 0.5, tuple(levels.tolist()))
                for index, share in enumerate(shares.tolist())
                if index != counts.argmax()
            ]
        elif len(np.unique(values[~np.isnan(values)])) > 1:
            mean, sd = float(np.nanmean(values)), float(np.nanstd(values))
            columns.append(CovariateColumn(name, None, mean, sd, signed=bool(np.nanmin(values) < 0)))
    return tuple(columns)


def code_covariates(columns: tuple[CovariateColumn, ...], cohort: Cohort) -> NDArray[np.float64]:
    """(samples, columns), standardised. A missing value or unseen category gets the training mean."""
    return code_values(columns, cohort.covariates, len(cohort.samples))


def code_values(columns: tuple[CovariateColumn, ...], covariates: Covariates, n_samples: int) -> NDArray[np.float64]:
    numbers = _as_numbers(columns, covariates)
    coded = np.empty((n_samples, len(columns)))
    for index, column in enumerate(columns):
        values = numbers[column.covariate]
        raw = values if column.level is None else values == column.levels.index(column.level)
        coded[:, index] = np.where(np.isnan(values), 0, (raw - column.mean) / column.sd)
    return coded


def covariate_gaps(
    columns: tuple[CovariateColumn, ...], covariates: Covariates
) -> tuple[dict[str, NDArray[np.bool_]], list[str]]:
    """Which samples got a training mean in place of a covariate, by flag, and the same in sentences."""
    flags: dict[str, NDArray[np.bool_]] = {}
    notes = []
    for name, numbers in _as_numbers(columns, covariates).items():
        lacking = np.isnan(numbers)
        if not lacking.any():
            continue
        values = _find(name, covariates)
        missing = np.array([_is_missing(value) for value in values])
        unseen = lacking & ~missing
        for flag, rows, what in (
            ("missing_covariate", missing, "no value"),
            ("unseen_category", unseen, f"a category unseen in training ({some_of(dict.fromkeys(values[unseen]))})"),
        ):
            if rows.any():
                flags[flag] = rows | flags.get(flag, False)
                notes.append(f"Covariate {name!r}: {rows.sum():,} samples have {what} and got the training mean.")
    return flags, notes


def _as_numbers(columns: tuple[CovariateColumn, ...], covariates: Covariates) -> dict[str, NDArray[np.float64]]:
    """By covariate, its value or the index of its category; NaN if missing or unseen."""
    kinds = {column.covariate: column.levels for column in columns}
    return {
        name: _categories(_find(name, covariates), levels) if levels else _quantities(name, _find(name, covariates))
        for name, levels in kinds.items()
    }


def _find(name: str, covariates: Covariates) -> NDArray[Any]:
    spelled = [name] if name in covariates else [other for other in covariates if other.casefold() == name.casefold()]
    if len(spelled) != 1:
        raise InputError(f"The model needs the covariate {name!r}; give it with the samples or in the phenotype table.")
    return covariates[spelled[0]]


def _is_missing(value: Any) -> bool:
    return value is None or value != value


def _quantities(name: str, values: NDArray[Any]) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(values, np.float64)
    except ValueError as error:
        raise InputError(f"The covariate {name!r} was numeric in training, but here: {error}.") from None
    if (np.abs(numbers) > _LARGEST_VALUE).any():
        raise InputError(f"The covariate {name!r} has a value beyond {_LARGEST_VALUE:g}; correct it or leave it empty.")
    return numbers


def _categories(values: NDArray[Any], levels: tuple[str, ...]) -> NDArray[np.float64]:
    exact = {level: index for index, level in enumerate(levels)}
    loose = {_loosely(level): index for level, index in exact.items()}
    texts = [None if _is_missing(value) else str(value) for value in values]
    known = {text: exact.get(text, loose.get(_loosely(text))) for text in set(texts) if text is not None}
    return np.array([None if text is None else known[text] for text in texts], np.float64)


def _loosely(category: str) -> str:
    """Another file may spell "Male" as "male", and site 2 as 2.0."""
    return category.strip().casefold().removesuffix(".0")


def model_inputs(columns: tuple[CovariateColumn, ...], cohort: Cohort) -> NDArray[np.float32]:
    """What a model's first form is given: the features (missing is NaN), then the coded covariates."""
    values = cohort.matrix.dense()
    return np.hstack([values, code_covariates(columns, cohort)], dtype=np.float32) if columns else values
