"""The top list and the Pareto front of one order of combinations."""

import threading
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.combinations import TILE, Panel, Walk
from pipelines.kernels.interactions import INFORMATION, K2_GAIN, STATISTIC, Found, Scorer, find_interactions
from pipelines.runtime import Runtime
from pipelines.stats.exhaustive import walk_all

_FOUND_PER_MERGE = 256


def lower_order_design(order: int) -> NDArray[np.bool_]:
    """(cells, parameters): the genotypic model with every term but the interaction of all `order` variants."""
    cells = np.array(list(product(range(3), repeat=order)))
    return np.column_stack(
        [
            (cells[:, list(variants)] == dosages).all(axis=1)
            for size in range(order)
            for variants in combinations(range(order), size)
            for dosages in product((1, 2), repeat=size)
        ]
    )


def search_order(
    panel: Panel, order: int, n_samples: int, top: int, runtime: Runtime
) -> tuple[Found, NDArray[np.bool_]]:
    """The `top` combinations by interaction statistic and those of the Pareto front, and which are on the front."""
    design = lower_order_design(order)
    cells, n_parameters = design.shape
    terms = np.full((cells, 2**order), -1)
    for cell, row in enumerate(design):
        terms[cell, : row.sum()] = np.flatnonzero(row)
    counts = np.arange(n_samples + 2.0)
    logs = np.log(np.maximum(counts, 1))
    constants = (counts * logs)[:-1], np.cumsum(logs, dtype=np.longdouble).astype(np.float64), terms
    leaders = _Leaders(order, top)

    def work(walk: Walk) -> None:
        scorer = Scorer(
            *constants, np.empty((n_parameters, n_parameters)), np.empty(n_parameters), np.empty((2, cells))
        )
        found, over = _room_for(_FOUND_PER_MERGE + TILE, order), False
        while not over:
            count, over = find_interactions(panel, walk, scorer, *leaders.limits, _FOUND_PER_MERGE, found)
            if count:
                leaders.merge(found.take(slice(count)))

    for _ in walk_all(panel, order, work, runtime):
        pass
    return leaders.found, leaders.on_front


def _room_for(count: int, order: int) -> Found:
    return Found(np.empty((count, order), np.int64), np.empty((count, 3**order, 2), np.int64), np.empty((count, 4)))


class _Leaders:
    """The best so far. Ties go to the first combination, so the order in which threads report does not matter."""

    def __init__(self, order: int, top: int) -> None:
        self.found = _room_for(0, order)
        self.on_front = np.empty(0, bool)
        self.limits = 0.0, np.empty((0, 2))
        """The statistic that a newcomer needs for the top list, and the front that it must not be dominated by."""
        self._top = top
        self._lock = threading.Lock()

    def merge(self, new: Found) -> None:
        # Rounding makes equal what differs only by the order of a sum.
        information = new.scores[:, INFORMATION].round(10)
        new.scores[:] = new.scores.round(6)
        new.scores[:, INFORMATION] = information
        with self._lock:
            found = Found._make(map(np.concatenate, zip(self.found, new, strict=True)))
            scores, ties = found.scores, found.variants.T[::-1]
            best = np.lexsort((*ties, -scores[:, STATISTIC]))[: self._top]
            by_gain = np.lexsort((*ties, -scores[:, INFORMATION], -scores[:, K2_GAIN]))
            record = np.maximum.accumulate(scores[by_gain, INFORMATION])
            front = by_gain[np.diff(record, prepend=-1) > 0]
            kept = np.union1d(best, front)
            self.found, self.on_front = found.take(kept), np.isin(kept, front)
            cut_off = float(scores[best[-1], STATISTIC]) if len(best) == self._top else 0.0
            self.limits = cut_off, np.ascontiguousarray(scores[front][:, [INFORMATION, K2_GAIN]])
