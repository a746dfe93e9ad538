"""Joining linked samples into groups."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined, kernel

Indices = NDArray[np.int64]


@inlined
def _root(parent: Indices, member: int) -> int:
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


@kernel
def join(groups: Indices, weights: Indices, first: Indices, second: Indices, cap: int) -> Indices:
    """Follow the links in order, but none that would make a group weigh more than `cap`.

    `groups` and the result name each sample's group by its first member.
    """
    parent = groups.copy()
    sizes = np.zeros(len(groups), np.int64)
    for member in range(len(groups)):
        sizes[groups[member]] += weights[member]
    for link in range(len(first)):
        one, other = _root(parent, first[link]), _root(parent, second[link])
        if one != other and sizes[one] + sizes[other] <= cap:
            parent[max(one, other)] = min(one, other)
            sizes[min(one, other)] = sizes[one] + sizes[other]
    for member in range(len(groups)):
        parent[member] = _root(parent, member)
    return parent
