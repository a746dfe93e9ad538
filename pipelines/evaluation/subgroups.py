"""How well the model serves each kind of person among the test rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort, Texts, as_texts
from pipelines.data.dataset import Dataset
from pipelines.data.roles import find_trait
from pipelines.data.trait_values import covariate_values
from pipelines.data.vocabulary import name_key
from pipelines.evaluation.auc_tests import FEWEST_OF_A_CLASS, Ranking
from pipelines.evaluation.metrics import Scored, point_metrics
from pipelines.evaluation.shares import share_interval, wilson_interval

Columns = Mapping[str, NDArray[Any]]
"""By name, a value per sample: floats with NaN for missing, or texts with None."""

SMALLEST_SUBGROUP = 10
"""Smaller ones are pooled: their figures would be noise, and would give away the outcome of single people."""
_MOST_SUBGROUPS = 30
_MOST_NUMBERS_AS_CATEGORIES = 6
_BANDS = 4
_POOLED, _MISSING = "(small subgroups)", "(missing)"
_SEX_COLUMNS = ("sex", "gender")
_SEXES = as_texts([None, "male", "female"])


def subgroup_columns(dataset: Dataset, cohort: Cohort, names: Sequence[str] = ()) -> Columns:
    """For the samples of `cohort`, a view of the dataset's. Without names, sex and the categorical covariates."""
    place = np.zeros(dataset.cohort.matrix.rows.max() + 1, np.int64)
    place[dataset.cohort.matrix.rows] = np.arange(len(dataset.cohort.samples))
    covariates = {name_key(name): values for name, values in cohort.covariates.items()}
    in_table = {name_key(name): name for name in dataset.traits}

    def column(name: str, *, categorical: bool = False) -> NDArray[Any]:
        if name_key(name) == "sex" and "sex" not in in_table and cohort.samples.sex.any():
            return _SEXES[cohort.samples.sex]
        if name_key(name) in covariates:
            return covariates[name_key(name)]
        values, _ = covariate_values(
            name, find_trait(dataset, name), dataset.cohort.samples.id, categorical=categorical
        )
        return values[place[cohort.matrix.rows]]

    if names:
        return {name: column(name) for name in names}
    columns = {name: values for name, values in cohort.covariates.items() if values.dtype == object}
    if any(name_key(name) in _SEX_COLUMNS for name in columns):
        return columns
    if cohort.samples.sex.any():
        return {"sex": _SEXES[cohort.samples.sex], **columns}
    for name in (in_table[key] for key in _SEX_COLUMNS if key in in_table):
        if len(set(dataset.traits[name].values)) <= _MOST_NUMBERS_AS_CATEGORIES:
            return {name: column(name, categorical=True), **columns}
    return columns


def subgroup_table(tests: Sequence[Scored], columns: Columns) -> list[dict[str, Any]]:
    """`columns` holds the values of the test sets' rows, one set after another."""
    ends = np.cumsum([len(test.labels) for test in tests])[:-1]
    table = []
    for name, values in columns.items():
        levels, order = _levels(values)
        for level in order if len(order) > 1 else ():
            parts = [test.take(rows) for test, rows in zip(tests, np.split(levels == level, ends), strict=True)]
            table.append({"column": name, "subgroup": level, **_figures(parts)})
    return table


def _levels(values: NDArray[Any]) -> tuple[Texts, list[str]]:
    """Each row's subgroup, and the subgroups in the order to show them."""
    texts, order = (values, sorted(set(values) - {None})) if values.dtype == object else _banded(values)
    counts = Counter(_MISSING if text is None else text for text in texts)
    large = {level for level, count in counts.most_common(_MOST_SUBGROUPS) if count >= SMALLEST_SUBGROUP}
    shown = {level: level for level in large} | ({None: _MISSING} if _MISSING in large else {})
    levels = as_texts([shown.get(text, _POOLED) for text in texts])
    return levels, [level for level in (*order, _MISSING) if level in large] + [_POOLED] * (len(large) < len(counts))


def _banded(values: NDArray[np.float64]) -> tuple[Texts, list[str]]:
    known = values[~np.isnan(values)]
    cuts = np.unique(known)
    if len(cuts) <= _MOST_NUMBERS_AS_CATEGORIES:
        names, cuts = [f"{value:.10g}" for value in cuts], cuts[:-1]
    else:
        count = min(_BANDS, max(2, len(known) // (3 * SMALLEST_SUBGROUP)))
        quantiles = np.quantile(known, np.arange(1, count) / count, method="lower")
        cuts = np.unique(np.minimum(quantiles, cuts[-2]))
        middle = (f"over {low:.10g} to {high:.10g}" for low, high in pairwise(cuts))
        names = [f"up to {cuts[0]:.10g}", *middle, f"over {cuts[-1]:.10g}"]
    return as_texts([*names, None])[np.where(np.isnan(values), -1, np.searchsorted(cuts, values))], names


def _figures(parts: Sequence[Scored]) -> dict[str, Any]:
    """A figure that would rest on fewer than `FEWEST_OF_A_CLASS` people is null."""
    pooled = Scored.pooled(list(parts))
    count, right = len(pooled.labels), pooled.predicted == pooled.labels
    enough = count >= SMALLEST_SUBGROUP
    figures: dict[str, Any] = {"n": count}
    judged_on = {"accuracy": np.ones(count, np.bool_)}
    if pooled.probabilities.shape[1] == 2:
        is_case = pooled.labels == 1
        figures["cases"] = int(is_case.sum()) if enough else None
        figures["mean_risk"] = float(pooled.probabilities[:, 1].mean()) if enough else None
        figures["brier"] = point_metrics(pooled)["mse"] if enough else None
        judged_on = {"sensitivity": is_case, "specificity": ~is_case}
    intervals: dict[str, list[float] | None] = dict.fromkeys(("auc", *judged_on))
    figures |= intervals
    if (ranking := Ranking.of(parts)) and ranking.fewest >= FEWEST_OF_A_CLASS:
        spread = ranking.auc * (1 - ranking.auc)
        effective = spread / ranking.variance if spread > 0 and ranking.variance > 0 else ranking.fewest
        figures["auc"], intervals["auc"] = ranking.auc, wilson_interval(ranking.auc, effective)
    for name, rows in judged_on.items():
        if enough and rows.sum() >= FEWEST_OF_A_CLASS:
            figures[name], intervals[name] = float(right[rows].mean()), share_interval(right[rows], pooled.groups[rows])
    return {**figures, "intervals": intervals}
