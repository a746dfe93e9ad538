"""Decision trees, one or a forest, as flat arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Form, Values
from pipelines.threads import for_each_block

MAX_DEPTH = 64
_WALKS_PER_BLOCK = 1 << 16
_STEPS_PER_SWEEP = 4
"""Walks that have reached their leaf are set aside after this many steps. Looking costs as much as a step."""


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Form):
    """The mean over trees of the class probabilities in a sample's leaf. Inputs have no missing values."""

    n_inputs: int
    roots: NDArray[np.int32]
    inputs: NDArray[np.int32]
    """The input that each node tests."""
    thresholds: Values
    children: NDArray[np.int32]
    """(nodes, 2): where a value up to the threshold goes, and where a higher one. A leaf leads to itself."""
    probabilities: Values
    """(nodes, classes)."""

    def __post_init__(self) -> None:
        """These may come from a file, and a trial prediction visits only a few nodes."""
        count = len(self.thresholds)
        ranges = (self.roots, count), (self.children, count), (self.inputs, self.n_inputs)
        if not (
            self.roots.ndim == 1
            and self.inputs.shape == self.thresholds.shape == self.probabilities.shape[:-1] == (count,)
            and self.children.shape == (count, 2)
            and all(array.dtype.kind == "i" and 0 <= array.min() <= array.max() < stop for array, stop in ranges)
            and np.isfinite(self.thresholds).all()
            and (self.probabilities >= 0).all()
            and np.allclose(self.probabilities.sum(axis=1), 1)
        ):
            raise ValueError("the nodes of a TreeEnsemble do not fit each other")
        level = self.roots
        for _ in range(MAX_DEPTH):
            level = np.unique(self.children[level[~self._is_leaf[level]]])
        if not self._is_leaf[level].all():
            raise ValueError(f"a tree has a loop, or more than {MAX_DEPTH} levels")

    def apply(self, values: Values) -> Values:
        if values.shape[1] != self.n_inputs:
            raise ValueError(f"its trees take {self.n_inputs} inputs, not {values.shape[1]}")
        out = np.empty((len(values), self.probabilities.shape[1]))

        def score(rows: slice) -> None:
            out[rows] = self.probabilities.take(self._leaves(values[rows]), axis=0).mean(axis=0)

        for_each_block(score, len(values), _WALKS_PER_BLOCK // len(self.roots) + 1)
        return out

    @cached_property
    def _is_leaf(self) -> NDArray[np.bool_]:
        return (self.children == np.arange(len(self.children))[:, None]).all(axis=1)

    def _leaves(self, values: Values) -> NDArray[np.int64]:
        """(trees, samples). All walks take each step together."""
        # scikit-learn placed the thresholds between single-precision values.
        flat = np.ascontiguousarray(values, np.float32).ravel()
        nodes = np.repeat(self.roots, len(values))
        starts = np.tile(np.arange(len(values)) * self.n_inputs, len(self.roots))
        leaves, walks = np.empty(len(nodes), np.int64), np.arange(len(nodes))
        for _ in range(MAX_DEPTH // _STEPS_PER_SWEEP):
            for _ in range(_STEPS_PER_SWEEP):
                higher = flat.take(starts + self.inputs.take(nodes)) > self.thresholds.take(nodes)
                nodes = self.children.take(2 * nodes + higher)
            leaves[walks] = nodes
            going = np.flatnonzero(~self._is_leaf.take(nodes))
            if not len(going):
                break
            walks, nodes, starts = walks.take(going), nodes.take(going), starts.take(going)
        return leaves.reshape(len(self.roots), len(values))
