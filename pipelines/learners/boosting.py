"""Gradient-boosted trees, grown by scikit-learn."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from pipelines.data.arrangement import canonical_order
from pipelines.data.training import Labels, Training
from pipelines.errors import EngineError
from pipelines.fitted.form import Values
from pipelines.fitted.tree_building import Branches, boosted
from pipelines.fitted.trees import MAX_DEPTH, BoostedTrees
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.learners.trees import ROWS_CHECKED, minor_allele_filling
from pipelines.runtime import Runtime
from pipelines.threads import blocks

_CELLS_PER_REPORT = 1 << 29
"""Each report means binning the inputs again, so small fits run in one piece."""
_FEWEST_TREES_PER_REPORT = 25


class Boosting(Learner):
    """It has no early stopping, and reads no validation row."""

    kind: Literal["boosting"] = "boosting"
    trees: int = Field(150, ge=1, le=10_000)
    max_depth: int = Field(4, ge=1, le=MAX_DEPTH)
    rate: float = Field(0.05, gt=0, le=1)
    """Each tree's values are multiplied by this."""
    min_leaf: int = Field(20, ge=1, le=1_000_000)
    """The fewest training rows in a leaf."""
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
            form = self._grow(rows, training.labels, training.seed, runtime)
        return [Fitted(self.kind, (filling, form), columns=order.tolist())]

    def _grow(self, rows: Values, labels: Labels, seed: int, runtime: Runtime) -> BoostedTrees:
        from sklearn.ensemble import HistGradientBoostingClassifier
        from threadpoolctl import ThreadpoolController

        estimator = HistGradientBoostingClassifier(
            learning_rate=self.rate,
            max_depth=self.max_depth,
            max_leaf_nodes=None,
            min_samples_leaf=self.min_leaf,
            l2_regularization=self.l2,
            max_features=float(self.input_share),
            # Every node clears and subtracts all bins of all inputs, whether they are used or not.
            max_bins=3 if np.isin(rows, (0, 1, 2)).all() else self.bins,
            early_stopping=False,
            warm_start=True,
            random_state=seed,
        )
        # Fits run side by side, and OpenMP's threads spin while they wait. Its limit holds for this thread alone.
        with ThreadpoolController().select(user_api="openmp").limit(limits=1):
            for batch in blocks(self.trees, max(_FEWEST_TREES_PER_REPORT, _CELLS_PER_REPORT // rows.size)):
                runtime.report(batch.start / self.trees, "Boosting trees")
                estimator.set_params(max_iter=batch.stop).fit(rows, labels)
            form, checked = flatten(estimator, rows), rows[:ROWS_CHECKED]
            if not np.allclose(form.apply(checked), estimator.predict_proba(checked)):
                raise EngineError("The stored boosted trees do not score as scikit-learn does.")
        return form


def flatten(estimator: Any, rows: Values) -> BoostedTrees:
    """From a classifier that was fitted to `rows`. scikit-learn has no public way to its trees."""
    trees = [predictor.nodes for iteration in estimator._predictors for predictor in iteration]
    branches = [
        Branches(
            nodes["feature_idx"],
            nodes["num_threshold"],
            np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
            nodes["right"],
        )
        for nodes in trees
    ]
    start = estimator._baseline_prediction[0]
    return boosted(
        branches, [nodes["value"] for nodes in trees], start if len(start) > 1 else np.append(0, start), rows
    )
