"""The two binary formats of the trees in a MOJO. Asking H2O for trees as JSON takes a request for each."""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pipelines.fitted.form import Values
from pipelines.fitted.tree_building import Branches

_ONLY_A_LEAF = 0xFFFF
_LOWER_IS_LEAF, _HIGHER_IS_LEAF, _SIZE_BYTES = 0x10, 0x40, 0x03
_XGBOOST_NODE = np.dtype([("parent", "<i4"), ("lower", "<i4"), ("higher", "<i4"), ("input", "<u4"), ("value", "<f4")])
_XGBOOST_STATISTICS_BYTES = 16


def read_h2o_tree(content: bytes) -> tuple[Branches, Values]:
    """A tree of GBM or DRF on numeric inputs without gaps, and its leaves' values.

    Nodes come depth first. A split has flags, its input, a byte for missing values and its threshold, and then the
    length of its lower side unless that is a leaf. A leaf is only its value.
    """
    nodes: list[list[float]] = []

    def read(at: int, is_leaf: int) -> int:
        if is_leaf:
            nodes.append([0, *struct.unpack_from("<f", content, at), -1, -1])
            return at + 4
        flags, column, _, threshold = struct.unpack_from("<BHBf", content, at)
        node = [column, threshold, len(nodes) + 1]
        nodes.append(node)
        at += 8 if flags & _LOWER_IS_LEAF else 9 + (flags & _SIZE_BYTES)
        at = read(at, flags & _LOWER_IS_LEAF)
        node.append(len(nodes))
        return read(at, flags & _HIGHER_IS_LEAF)

    only_a_leaf = struct.unpack_from("<H", content, 1)[0] == _ONLY_A_LEAF
    read(3 if only_a_leaf else 0, only_a_leaf)
    inputs, values, lower, higher = np.array(nodes).T
    return Branches(inputs.astype(int), _up_to(values), lower.astype(int), higher.astype(int)), values


def read_xgboost(content: bytes) -> tuple[list[tuple[Branches, Values]], float]:
    """The trees of a booster in XGBoost's first binary format with their leaves' values, and its `base_score`."""
    stream = io.BytesIO(content.removeprefix(b"binf"))

    def take(dtype: DTypeLike, count: int) -> NDArray[Any]:
        return np.frombuffer(stream.read(np.dtype(dtype).itemsize * int(count)), dtype)

    # The learner, the booster and each tree have a header of 34, 40 and 37 numbers.
    base_score = float(take("<f4", 34)[0])
    _objective, booster = (stream.read(int(take("<u8", 1)[0])) for _ in range(2))
    trees = []
    for _ in range(take("<i4", 40)[0]):
        trees.append(take(_XGBOOST_NODE, take("<i4", 37)[1]))
        stream.read(_XGBOOST_STATISTICS_BYTES * len(trees[-1]))
    take("<i4", len(trees))  # each tree's class, which they take in turn
    weights = take("<f4", take("<u8", 1)[0]) if booster == b"dart" else np.ones(len(trees))
    return [
        (
            # The top bit of `input` is for missing values.
            Branches(nodes["input"] & 0x7FFFFFFF, _up_to(nodes["value"]), nodes["lower"], nodes["higher"]),
            nodes["value"].astype(np.float64) * weight,
        )
        for nodes, weight in zip(trees, weights, strict=True)
    ], base_score


def _up_to(thresholds: Values) -> Values:
    """Both programs send a value at the threshold to the higher side, and the stored forms to the lower."""
    return np.nextafter(thresholds.astype(np.float32), np.float32("-inf")).astype(np.float64)
