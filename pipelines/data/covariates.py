"""Turning covariates into numbers with statistics of the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.errors import InputError


@dataclass(frozen=True)
class CovariateColumn:
    """A numeric covariate, or the indicator of one `level` of a categorical one."""

    covariate: str
    level: str | None
    mean: float
    sd: float
    levels: tuple[str, ...] = ()
    """Every category seen in training."""

    @property
    def name(self) -> str:
        return self.covariate if self.level is None else f"{self.covariate}={self.level}"


def fit_covariates(cohort: Cohort) -> tuple[CovariateColumn, ...]:
    """The commonest category is the reference. A constant covariate yields no column."""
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
            columns.append(CovariateColumn(name, None, float(np.nanmean(values)), float(np.nanstd(values))))
    return tuple(columns)


def code_covariates(columns: tuple[CovariateColumn, ...], cohort: Cohort) -> NDArray[np.float64]:
    """(samples, columns), standardised. A missing value or unseen category gets the training mean."""
    coded = np.empty((len(cohort.samples), len(columns)))
    for index, column in enumerate(columns):
        coded[:, index] = (_raw(column, cohort.covariates) - column.mean) / column.sd
    return np.nan_to_num(coded)


def _raw(column: CovariateColumn, covariates: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
    if column.covariate not in covariates:
        raise InputError(f"The model needs the covariate {column.covariate!r}; give it in the phenotype table.")
    values = covariates[column.covariate]
    if column.level is None:
        return values
    known = set(column.levels)
    return np.array([value == column.level if value in known else np.nan for value in values], np.float64)


def model_inputs(columns: tuple[CovariateColumn, ...], cohort: Cohort) -> NDArray[np.float32]:
    """What a model's first form is given: the features (missing is NaN), then the coded covariates."""
    values = cohort.matrix.dense()
    return np.hstack([values, code_covariates(columns, cohort)], dtype=np.float32) if columns else values
