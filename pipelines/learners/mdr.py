"""Multifactor dimensionality reduction: one combination, whose genotype cells are high or low risk."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates
from pipelines.data.features import Features
from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.errors import InputError
from pipelines.findings import Finding
from pipelines.fitted.genotype_cells import GenotypeCells, cell_numbers
from pipelines.fitted.network import Layer
from pipelines.inner_folds import deal_folds
from pipelines.learners.genotype_table import with_log_odds
from pipelines.learners.learner import Fitted, Learner
from pipelines.runtime import Runtime
from pipelines.stats.search_plan import SearchScope


@dataclass(frozen=True, eq=False)
class MdrTable:
    features: Features
    table: NDArray[np.int64]
    """(cells, 2) controls and cases of the training rows."""


class Mdr(Learner, SearchScope):
    """Gives two candidates: `mdr` pools the cells into high and low risk, `mdr-cells` keeps each one's own risk."""

    kind: Literal["mdr"] = "mdr"
    multiclass = False
    inner_folds: int = Field(5, ge=2, le=20)
    """Folds of the training rows; consistency is the number of them that choose the same combination."""

    def check(self, cohort: Cohort) -> None:
        self.check_search(cohort, self.inner_folds)

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        from pipelines.stats.mdr import cell_table, risk_groups, search_mdr

        plan = self.plan(training.cohort, self.inner_folds)
        if not len(plan.columns):
            raise InputError("mdr: no variant in scope varies in the training rows. Lower min_maf or widen the scope.")
        searched, is_case = training.cohort.take_columns(plan.columns), (training.labels > 0).astype(np.int64)
        folds = _folds(training.groups, is_case, self.inner_folds, training.seed)
        orders = plan.orders if self.order and plan.orders else (1, *plan.orders)
        with runtime.timed("mdr"):
            models = search_mdr(searched.genotypes(), is_case, folds, orders, runtime)
        # A combination with an idle variant added is about as accurate, so a higher order has to be clearly better.
        error = np.sqrt((1 / np.bincount(is_case)).sum()) / 4
        best = next(model for model in models if model.accuracy >= max(each.accuracy for each in models) - error)

        columns = plan.columns[list(best.columns)]
        chosen, order = training.take_columns(columns), len(columns)
        numbers = cell_numbers(chosen.cohort.genotypes().dense())
        cells = GenotypeCells.fit((np.arange(order),), chosen.cohort.matrix.dense())
        n_covariates = len(fit_covariates(chosen.cohort))
        pooling = np.eye(1 + n_covariates, 3**order + n_covariates, 3**order - 1)
        pooling[0, : 3**order] = risk_groups(numbers, is_case, order)
        table = [
            {
                "variants": ",".join(searched.features.take(np.array(model.columns)).texts("id")),
                "order": len(model.columns),
                "consistency": f"{model.consistency}/{folds.max() + 1}",
                "balanced_accuracy": model.accuracy,
                "chosen": model is best,
            }
            for model in models
        ]
        text = f"{plan.text}\nThe lowest order within a standard error of the best cross-validated accuracy is chosen."
        finding = Finding("MDR", text, table, MdrTable(chosen.cohort.features, cell_table(numbers, is_case, order)))
        candidates = {"mdr": (cells, Layer(pooling, np.zeros(len(pooling)))), "mdr-cells": (cells,)}
        return [
            Fitted(name, with_log_odds(forms, chosen), findings=(finding,), columns=columns.tolist())
            for name, forms in candidates.items()
        ]


def _folds(groups: Indices, is_case: Indices, count: int, seed: int) -> Indices:
    """A fold is searched on the rows outside it, so groups are broken up if one holds all of a class."""
    if any(len(np.unique(groups[is_case == label])) < 2 for label in (0, 1)):
        groups = np.arange(len(groups))
    return deal_folds(is_case.astype(np.int8), groups, count, 1, np.random.default_rng(seed))[0].astype(np.int64)
