"""Gradient-boosted trees, grown by XGBoost."""

import json
from functools import cache
from typing import Any, Literal

import numpy as np
from pydantic import Field

from pipelines.data.arrangement import canonical_order
from pipelines.data.training import Training
from pipelines.errors import EngineError
from pipelines.fitted.form import Values
from pipelines.fitted.tree_building import Branches, boosted
from pipelines.fitted.trees import MAX_DEPTH, BoostedTrees
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.learners.trees import ROWS_CHECKED, minor_allele_filling
from pipelines.runtime import Runtime

_TREES_PER_REPORT = 25


class Boosting(Learner):
    """It has no early stopping, and reads no validation row."""

    kind: Literal["boosting"] = "boosting"
    trees: int = Field(150, ge=1, le=10_000)
    max_depth: int = Field(4, ge=1, le=MAX_DEPTH)
    rate: float = Field(0.05, gt=0, le=1)
    """Each tree's values are multiplied by this."""
    min_leaf: int = Field(20, ge=1, le=1_000_000)
    """The fewest training rows of average risk in a leaf. Rows that are already well predicted count for less."""
    l2: float = Field(1, ge=0)
    """Shrinks the values of small leaves."""
    input_share: float = Field(1, gt=0, le=1)
    """The share of the inputs that each split chooses from."""
    bins: int = Field(32, ge=3, le=255)
    """An input with more distinct values is cut at its quantiles. Time grows with this."""

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        order = canonical_order(training.cohort.features)
        training = training.take_columns(order)
        inputs, _ = inputs_of(training)
        filling = minor_allele_filling(inputs, training.cohort.features)
        # The stored form compares in single precision.
        rows = filling.apply(inputs).astype(np.float32)
        with runtime.timed(self.kind):
            form = self._grow(rows, training, runtime)
        return [Fitted(self.kind, (filling, form), columns=order.tolist())]

    def _grow(self, rows: Values, training: Training, runtime: Runtime) -> BoostedTrees:
        import xgboost

        shares = np.bincount(training.labels, minlength=len(training.classes)) / len(rows)
        two = len(shares) == 2
        intercepts = np.log(shares / shares[0])
        start = np.tile(intercepts[int(two) :], (len(rows), 1))
        # Fits run side by side, and OpenMP's threads spin while they wait.
        shared = {"nthread": 1, "max_bin": self.bins}
        matrix = xgboost.QuantileDMatrix(rows, training.labels, base_margin=start, **shared)
        settings = {
            **({"objective": "binary:logistic"} if two else {"objective": "multi:softprob", "num_class": len(shares)}),
            "eta": self.rate,
            "max_depth": self.max_depth,
            "min_child_weight": self.min_leaf * shares.min() * (1 - shares.min()),
            "lambda": self.l2,
            "colsample_bynode": self.input_share,
            "seed": training.seed,
        }
        booster = xgboost.Booster(settings | shared, [matrix])
        for number in range(self.trees):
            if number % _TREES_PER_REPORT == 0:
                runtime.report(number / self.trees, "Boosting trees")
            booster.update(matrix, number)
        trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        form = _stored(trees, intercepts, rows)
        own = form.apply(rows[:ROWS_CHECKED])[:, int(two) :]
        if not np.allclose(own, booster.predict(matrix)[:ROWS_CHECKED].reshape(own.shape), atol=1e-4):
            raise EngineError("The stored boosted trees do not score as XGBoost does.")
        return form


def _stored(trees: list[dict[str, Any]], intercepts: Values, rows: Values) -> BoostedTrees:
    """From XGBoost's JSON, where a leaf's value stands in the place of a split's."""
    levels = [np.unique(column) for column in rows.T]

    @cache
    def threshold(column: int, first_higher: float) -> float:
        """Midway between two training values, so that a dosage of 0.98 goes with the heterozygotes."""
        at = np.searchsorted(levels[column], np.float32(first_higher))
        return float(levels[column][max(0, at - 1) : at + 1].mean(dtype=np.float64))

    branches = []
    for tree in trees:
        inputs, lower = tree["split_indices"], tree["left_children"]
        splits = zip(inputs, tree["split_conditions"], lower, strict=True)
        thresholds = [threshold(column, value) if child >= 0 else 0.0 for column, value, child in splits]
        branches.append(Branches(*map(np.array, (inputs, thresholds, lower, tree["right_children"]))))
    return boosted(branches, [np.array(tree["split_conditions"]) for tree in trees], intercepts, rows)
