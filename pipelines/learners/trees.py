"""A decision tree and a random forest, grown by scikit-learn."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from pipelines.data.arrangement import canonical_order, counts_major_allele
from pipelines.data.features import Features
from pipelines.data.training import Labels, Training
from pipelines.errors import EngineError
from pipelines.fitted.form import Values
from pipelines.fitted.scaling import Scaling
from pipelines.fitted.tree_building import Branches, join, softened
from pipelines.fitted.trees import MAX_DEPTH, TreeEnsemble
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime
from pipelines.threads import blocks, thread_count

_TREES_PER_REPORT = 100
ROWS_CHECKED = 256


class _Trees(Learner):
    min_leaf: int = Field(3, ge=1, le=1_000_000)
    """The fewest training rows in a leaf."""
    max_leaves: int = Field(1024, ge=2, le=1_000_000)
    """The most leaves in a tree; the best splits are made first."""
    max_depth: int = Field(MAX_DEPTH, ge=1, le=MAX_DEPTH)

    @abstractmethod
    def _grow(self, inputs: Values, labels: Labels, options: dict[str, int], runtime: Runtime) -> Any:
        """The fitted estimator, given the `options` that trees and forests share."""

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        order = canonical_order(training.cohort.features)
        training = training.take_columns(order)
        inputs, validation = inputs_of(training)
        filling = minor_allele_filling(inputs, training.cohort.features)
        options = {
            "min_samples_leaf": self.min_leaf,
            "max_leaf_nodes": self.max_leaves,
            "max_depth": self.max_depth,
            "random_state": training.seed,
        }
        with runtime.timed(self.kind):
            estimator = self._grow(filling.apply(inputs), training.labels, options, runtime)
        trees = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
        ensemble, checked = flatten(trees), filling.apply(validation[:ROWS_CHECKED])
        if not np.allclose(ensemble.apply(checked), estimator.predict_proba(checked)):
            raise EngineError(f"The stored {self.kind} does not score as scikit-learn does.")
        sizes = np.concatenate([tree.weighted_n_node_samples for tree in trees])
        return [Fitted(self.kind, (filling, softened(ensemble, sizes, training.labels)), columns=order.tolist())]


class DecisionTree(_Trees):
    kind: Literal["decision_tree"] = "decision_tree"
    min_leaf: int = Field(20, ge=1, le=1_000_000)
    """The fewest training rows in a leaf."""

    def _grow(self, inputs: Values, labels: Labels, options: dict[str, int], runtime: Runtime) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        runtime.report(0, "Growing a decision tree")
        return DecisionTreeClassifier(**options).fit(inputs, labels)


class RandomForest(_Trees):
    kind: Literal["random_forest"] = "random_forest"
    trees: int = Field(300, ge=1, le=10_000)

    def _grow(self, inputs: Values, labels: Labels, options: dict[str, int], runtime: Runtime) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(warm_start=True, n_jobs=thread_count(), **options)
        for batch in blocks(self.trees, _TREES_PER_REPORT):
            runtime.report(batch.start / self.trees, "Growing a random forest")
            forest.set_params(n_estimators=batch.stop).fit(inputs, labels)
        return forest


def flatten(trees: Sequence[Any]) -> TreeEnsemble:
    """From the `tree_` of fitted scikit-learn classifiers."""
    branches = [Branches(tree.feature, tree.threshold, tree.children_left, tree.children_right) for tree in trees]
    return TreeEnsemble(int(trees[0].n_features), *join(branches), np.vstack([tree.value[:, 0] for tree in trees]))


def minor_allele_filling(inputs: Values, features: Features) -> Scaling:
    """Counts minor alleles, and fills a gap with the training median.

    A mean would lie between two genotypes, where a split could single out the missing calls.
    """
    turned = np.zeros(inputs.shape[1], np.bool_)
    if features.kind == "variant":
        turned[: len(features)] = counts_major_allele(inputs[:, : len(features)])
    offset, factor = 2.0 * turned, 1.0 - 2.0 * turned
    middle = np.maximum(0, (~np.isnan(inputs)).sum(axis=0) - 1) // 2
    medians = np.sort((inputs - offset) * factor, axis=0)[middle, np.arange(len(middle))]
    return Scaling(np.nan_to_num(medians) * factor + offset, offset, factor)
