"""The logistic model of the outcome on covariates and ancestry alone, against which features are tested."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import code_covariates, fit_covariates
from pipelines.data.matrix import Indices
from pipelines.errors import InputError, some_of
from pipelines.stats.logistic import fit_logistic

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_TERMS = 500
_CERTAIN = 1e-8  # a fitted probability this near to the label arises only on the way to infinity
_DEPENDENT = 1e-6


@dataclass(frozen=True, eq=False)
class NullModel:
    rows: Indices
    """The samples whose outcome the covariates leave in doubt. The rest carry no information."""
    design: Floats
    """(rows, 1 + terms): the intercept, then independent columns."""
    log_odds: Floats
    terms: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def missing_covariates(cohort: Cohort) -> dict[str, Mask]:
    """The samples without a value, for each covariate that has any."""
    missing = {
        name: np.array([value is None for value in values], np.bool_) if values.dtype == object else np.isnan(values)
        for name, values in cohort.covariates.items()
    }
    return {name: mask for name, mask in missing.items() if mask.any()}


def check_terms(cohort: Cohort, pcs: int = 0) -> None:
    """Refuse more terms than a model can be fitted with, such as a column of ids given as a covariate."""
    sizes = {
        name: len(set(values) - {None}) - 1 if values.dtype == object else 1
        for name, values in cohort.covariates.items()
    }
    limit = min(MAX_TERMS, len(cohort.samples) // 2)
    if sum(sizes.values()) + pcs > limit:
        largest, size = max({**sizes, "pcs": pcs}.items(), key=lambda item: item[1])
        raise InputError(
            f"The covariates and PCs make {sum(sizes.values()) + pcs:,} terms ({size:,} from {largest!r}), and the "
            f"limit for {len(cohort.samples):,} samples is {limit:,}. Use fewer, or merge rare categories."
        )


def fit_null(cohort: Cohort, cases: Mask, pcs: Floats | None = None) -> NullModel:
    """Missing covariates get the mean. What cannot be adjusted for is left out and named in the notes."""
    pcs = np.empty((len(cases), 0)) if pcs is None else pcs
    check_terms(cohort, pcs.shape[1])
    coded = fit_covariates(cohort)
    pc_names = [f"PC{number + 1}" for number in range(pcs.shape[1])]
    names, sources = [column.name for column in coded] + pc_names, [column.covariate for column in coded] + pc_names
    values = np.hstack([code_covariates(coded, cohort), pcs / pcs.std(axis=0)])
    used = _independent(values, range(len(names)))
    notes = [
        f"{int(mask.sum()):,} missing values of {name!r} were replaced by the mean."
        for name, mask in missing_covariates(cohort).items()
        if name in sources
    ]
    if constant := [name for name in cohort.covariates if name not in sources]:
        notes.append(f"Left out as constant: {some_of(constant, 20)}.")
    if collinear := [name for index, name in enumerate(names) if index not in used]:
        notes.append(f"Left out as collinear with earlier covariates: {some_of(collinear, 20)}.")

    while True:
        coefficients, log_odds = _fit(values[:, used], cases)
        doubtful = np.where(cases, log_odds, -log_odds) < -np.log(_CERTAIN)
        if cases[doubtful].any() and not cases[doubtful].all() and ((log_odds > 0) != cases)[doubtful].any():
            break
        if not used:
            break
        culprit = sources[used[int(np.abs(coefficients).argmax())]]
        used = [index for index in used if sources[index] != culprit]
        notes.append(
            f"{culprit!r} separates cases from controls completely, so nothing can be adjusted for it. "
            "It was left out, and the results are confounded by it."
        )

    rows = np.flatnonzero(doubtful)
    kept = _independent(values[rows], used)
    if len(rows) < len(cases):
        spent = dict.fromkeys(sources[index] for index in used if index not in kept) or dict.fromkeys(sources)
        notes.append(
            f"{', '.join(_with_levels(cohort, name, doubtful) for name in spent)} separates the outcome: it alone "
            f"decides {len(cases) - len(rows):,} samples, which carry no information and were left out of the tests."
        )
    design = np.column_stack([np.ones(len(rows)), values[rows][:, kept]])
    return NullModel(rows, design, log_odds[rows], tuple(names[index] for index in kept), tuple(notes))


def _independent(values: Floats, candidates: Sequence[int]) -> list[int]:
    """The standardised columns that the intercept and earlier columns do not explain."""
    basis = np.empty((len(candidates) + 1, len(values)))
    basis[0] = len(values) ** -0.5
    kept: list[int] = []
    for index in candidates:
        earlier, rest = basis[: len(kept) + 1], values[:, index]
        for _ in range(2):  # the second pass removes the rounding errors of the first
            rest = rest - (earlier @ rest) @ earlier
        if np.mean(rest**2) > _DEPENDENT:
            kept.append(index)
            basis[len(kept)] = rest / np.linalg.norm(rest)
    return kept


def _fit(values: Floats, cases: Mask) -> tuple[Floats, Floats]:
    """The coefficients of `values`, and each sample's log odds."""
    design = np.column_stack([np.ones(len(cases)), values])
    coefficients = fit_logistic(design, cases)
    return coefficients[1:], design @ coefficients


def _with_levels(cohort: Cohort, name: str, doubtful: Mask) -> str:
    values = cohort.covariates.get(name)
    if values is None or values.dtype != object:
        return repr(name)
    return f"{name!r} ({some_of(sorted(set(values) - set(values[doubtful]) - {None}), 20)})"
