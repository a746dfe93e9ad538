"""Decision trees as flat arrays: a forest that averages, or boosted trees that add up."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Form, Values, softmax
from pipelines.threads import for_each_block

MAX_DEPTH = 64
_WALKS_PER_BLOCK = 1 << 16
_STEPS_PER_SWEEP = 4
"""Walks that have reached their leaf are set aside after this many steps. Looking costs as much as a step."""


@dataclass(frozen=True, eq=False)
class Trees(Form):
    """Probabilities from the sum of `node_values` over a sample's leaves. Inputs have no missing values."""

    n_inputs: int
    roots: NDArray[np.int32]
    inputs: NDArray[np.int32]
    """The input that each node tests."""
    thresholds: Values
    children: NDArray[np.int32]
    """(nodes, 2): where a value up to the threshold goes, and where a higher one. A leaf leads to itself."""

    _values_field: ClassVar[str]

    @property
    def node_values(self) -> Values:
        """(nodes, classes). An inner node has the mean, over its training rows, of the leaves below it."""
        return getattr(self, self._values_field)

    def with_node_values(self, values: Values) -> Self:
        changes: dict[str, Any] = {self._values_field: values}
        return replace(self, **changes)

    @abstractmethod
    def link(self, sums: Values) -> Values:
        """From (samples, classes) sums over the trees to probabilities."""

    def __post_init__(self) -> None:
        """These may come from a file, and a trial prediction visits only a few nodes."""
        count = len(self.thresholds)
        ranges = (self.roots, count), (self.children, count), (self.inputs, self.n_inputs)
        self._require(
            self.roots.ndim == 1
            and self.inputs.shape == self.thresholds.shape == self.node_values.shape[:-1] == (count,)
            and self.children.shape == (count, 2)
            and all(array.dtype.kind == "i" and 0 <= array.min() <= array.max() < stop for array, stop in ranges)
            and np.isfinite(self.thresholds).all()
            and np.isfinite(self.node_values).all()
        )
        level = self.roots
        for _ in range(MAX_DEPTH):
            level = np.unique(self.children[level[~self.is_leaf[level]]])
        if not self.is_leaf[level].all():
            raise ValueError(f"a tree has a loop, or more than {MAX_DEPTH} levels")

    def _require(self, condition: object) -> None:
        if not condition:
            raise ValueError(f"the nodes of a {type(self).__name__} do not fit each other")

    def apply(self, values: Values) -> Values:
        if values.shape[1] != self.n_inputs:
            raise ValueError(f"its trees take {self.n_inputs} inputs, not {values.shape[1]}")
        sums = np.empty((len(values), self.node_values.shape[1]))

        def score(rows: slice) -> None:
            sums[rows] = self.node_values.take(self.leaves(values[rows]), axis=0).sum(axis=0)

        for_each_block(score, len(values), _WALKS_PER_BLOCK // len(self.roots) + 1)
        return self.link(sums)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return (self.children == np.arange(len(self.children))[:, None]).all(axis=1)

    def leaves(self, values: Values) -> NDArray[np.int64]:
        """(trees, samples). All walks take each step together."""
        # The thresholds were placed between single-precision values.
        flat = np.ascontiguousarray(values, np.float32).ravel()
        nodes = np.repeat(self.roots, len(values))
        starts = np.tile(np.arange(len(values)) * self.n_inputs, len(self.roots))
        leaves, walks = np.empty(len(nodes), np.int64), np.arange(len(nodes))
        for _ in range(MAX_DEPTH // _STEPS_PER_SWEEP):
            for _ in range(_STEPS_PER_SWEEP):
                higher = flat.take(starts + self.inputs.take(nodes)) > self.thresholds.take(nodes)
                nodes = self.children.take(2 * nodes + higher)
            leaves[walks] = nodes
            going = np.flatnonzero(~self.is_leaf.take(nodes))
            if not len(going):
                break
            walks, nodes, starts = walks.take(going), nodes.take(going), starts.take(going)
        return leaves.reshape(len(self.roots), len(values))


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Trees):
    """The mean over trees of the class probabilities in a sample's leaf."""

    probabilities: Values
    _values_field = "probabilities"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require((self.probabilities >= 0).all() and np.allclose(self.probabilities.sum(axis=1), 1))

    def link(self, sums: Values) -> Values:
        return sums / len(self.roots)


@dataclass(frozen=True, eq=False)
class TreeVotes(Trees):
    """Each class's share of the votes in a sample's leaves. A tree votes for one class only."""

    votes: Values
    _values_field = "votes"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require((self.votes >= 0).all())

    def link(self, sums: Values) -> Values:
        sums = np.maximum(sums, 1e-300)
        return sums / sums.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class BoostedTrees(Trees):
    """The softmax of `intercepts` plus the logits in a sample's leaves."""

    logits: Values
    intercepts: Values
    _values_field = "logits"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.intercepts.shape == self.logits.shape[1:] and np.isfinite(self.intercepts).all())

    def link(self, sums: Values) -> Values:
        return softmax(sums + self.intercepts)
