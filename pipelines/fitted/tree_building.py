"""From other programs' trees to the stored forms."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipelines.data.training import Labels
from pipelines.fitted.form import Values
from pipelines.fitted.trees import BoostedTrees, TreeEnsemble, Trees, TreeVotes
from pipelines.threads import blocks

Numbers = NDArray[np.integer[Any]]
AnyTrees = TypeVar("AnyTrees", bound=Trees)
_WALKS_PER_BLOCK = 1 << 20


class Branches(NamedTuple):
    """One tree, by node. The root is node 0, and a leaf's children are negative."""

    inputs: Numbers
    thresholds: Values
    lower: Numbers
    higher: Numbers


def join(trees: Sequence[Branches]) -> tuple[NDArray[np.int32], NDArray[np.int32], Values, NDArray[np.int32]]:
    """The `roots`, `inputs`, `thresholds` and `children` of a `Trees`."""
    sizes = [len(tree.inputs) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    inputs, thresholds, lower, higher = map(np.concatenate, zip(*trees, strict=True))
    is_leaf = lower < 0
    children = np.column_stack([lower, higher]) + np.repeat(roots, sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return (
        roots.astype(np.int32),
        np.where(is_leaf, 0, inputs).astype(np.int32),
        np.where(is_leaf, 0.0, thresholds),
        children.astype(np.int32),
    )


def by_class(values: Sequence[Values], n_classes: int) -> Values:
    """(nodes, classes) from each tree's values, where trees take the classes in turn. Of two, all take the second."""
    columns = np.arange(len(values)) % n_classes if n_classes > 2 else np.ones(len(values), np.int64)
    return np.concatenate(values)[:, None] * np.eye(n_classes)[np.repeat(columns, list(map(len, values)))]


def boosted(trees: Sequence[Branches], leaf_values: Sequence[Values], intercepts: Values, rows: Values) -> BoostedTrees:
    """`rows` are the training inputs."""
    form = BoostedTrees(rows.shape[1], *join(trees), by_class(leaf_values, len(intercepts)), intercepts)
    return with_node_means(form, rows_in_leaves(form, rows))


def rows_in_leaves(trees: Trees, rows: Values) -> Values:
    counts = np.zeros(len(trees.thresholds))
    for block in blocks(len(rows), _WALKS_PER_BLOCK // len(trees.roots) + 1):
        counts += np.bincount(trees.leaves(rows[block]).ravel(), minlength=len(counts))
    return counts


def softened(forest: TreeEnsemble | TreeVotes, sizes: Values, labels: Labels) -> Trees:
    """With one more row of average risk in each node of these `sizes`: a pure leaf would claim certainty."""
    n_classes = forest.node_values.shape[1]
    average = np.bincount(labels, minlength=n_classes) / len(labels)
    if isinstance(forest, TreeVotes):
        nodes_of_trees = np.split(np.ones(len(sizes)), forest.roots[1:])
        average = average * by_class(nodes_of_trees, n_classes)
    return forest.with_node_values((sizes[:, None] * forest.node_values + average) / (sizes[:, None] + 1))


def with_node_means(trees: AnyTrees, leaf_sizes: Values) -> AnyTrees:
    """With the values of the inner nodes worked out from the leaves."""
    levels = [trees.roots[~trees.is_leaf[trees.roots]]]
    while len(levels[-1]):
        below = trees.children[levels[-1]].ravel()
        levels.append(below[~trees.is_leaf[below]])
    values, sizes = trees.node_values.copy(), np.maximum(leaf_sizes, 1e-9)
    for level in reversed(levels):
        children = trees.children[level]
        sizes[level] = sizes[children].sum(axis=1)
        values[level] = (values[children] * sizes[children, None]).sum(axis=1) / sizes[level, None]
    return trees.with_node_values(values)
