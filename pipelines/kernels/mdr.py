"""Multifactor dimensionality reduction on the tables of `combinations`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.combinations import ROW, Panel, Walk, next_tables
from pipelines.kernels.jit import borrowing_kernel, inlined
from pipelines.kernels.lanes import FLOATS, at_least, reinterpret
from pipelines.kernels.simd import load, splat, store
from pipelines.kernels.words import lowest_bit

Floats = NDArray[np.float64]

_ROUGH_ERROR = 1e-5
"""Of a float32 separation, per pair of a case and a control: some 30 roundings of 6e-8, in sums of up to two."""


@inlined
def _precedes(walk: Walk, prefix: int, partner: int, variants: NDArray[np.int64]) -> bool:
    for position in range(walk.prefixes.shape[1]):
        if walk.prefixes[prefix, position] != variants[position]:
            return walk.prefixes[prefix, position] < variants[position]
    return partner < variants[-1]


@inlined
def _add_folds(counts: NDArray[np.float32], lane: int) -> None:
    """Write each cell's controls and cases in all folds, for 16 tables, into the spare rows of classes 0 and 1."""
    cells, per_class = counts.shape[1] - 3, counts.shape[1] * ROW
    for cell in range(cells):
        controls = cases = splat(np.float32(0))
        for fold in range(len(counts) // 2):
            at = 2 * fold * per_class + cell * ROW + lane
            controls += load(counts, at, np.float32)
            cases += load(counts, at + per_class, np.float32)
        store(counts, cells * ROW + cell * FLOATS, controls)
        store(counts, per_class + cells * ROW + cell * FLOATS, cases)


@inlined
def _rough_separations(counts: NDArray[np.float32], lane: int, fold: int, sizes: Floats) -> Any:
    """Of the 16 tables that `_add_folds` last saw."""
    cells, per_class = counts.shape[1] - 3, counts.shape[1] * ROW
    all_controls, all_cases, sums = sizes[fold, 0], sizes[fold, 1], splat(np.float32(0))
    for cell in range(cells):
        whole, held = cells * ROW + cell * FLOATS, 2 * fold * per_class + cell * ROW + lane
        controls = load(counts, whole, np.float32) - load(counts, held, np.float32)
        cases = load(counts, per_class + whole, np.float32) - load(counts, per_class + held, np.float32)
        difference = cases * all_controls - controls * all_cases
        sums += reinterpret(reinterpret(difference, np.uint32) & 0x7FFFFFFF, np.float32)
    return sums


@inlined
def _separation(counts: NDArray[np.float32], lane: int, fold: int, sizes: Floats) -> float:
    separation = 0.0
    for cell in range(counts.shape[1] - 3):
        controls = cases = 0.0
        for other in range(len(sizes)):
            if other != fold:
                controls += counts[2 * other, cell, lane]
                cases += counts[2 * other + 1, cell, lane]
        separation += abs(cases * sizes[fold, 0] - controls * sizes[fold, 1])
    return separation


@borrowing_kernel
def best_in_folds(panel: Panel, walk: Walk, sizes: Floats, separations: Floats, winners: NDArray[np.int64]) -> None:
    """For each fold, the combination whose high- and low-risk cells best separate the samples outside it.

    Class `2 * fold + label` holds a fold's controls or cases, and `sizes` is (folds, 2): those outside it.
    A separation is the sum over cells of |cases * all controls - controls * all cases|, a whole number that
    rises with balanced accuracy, so ties are exact; the first combination wins them. `separations` starts
    at -1. Only the few tables that come near the best in float32 are scored exactly.
    """
    while True:
        prefix, base, low, high = next_tables(panel, walk)
        if prefix < 0:
            return
        for start in range(low - low % FLOATS, high, FLOATS):
            _add_folds(walk.counts, start)
            for fold in range(len(sizes)):
                bar = splat(np.float32(separations[fold] - _ROUGH_ERROR * sizes[fold, 0] * sizes[fold, 1]))
                near = at_least(_rough_separations(walk.counts, start, fold, sizes), bar)
                while near:
                    lane = start + lowest_bit(near)
                    near &= near - 1
                    if not low <= lane < high:
                        continue
                    lead = _separation(walk.counts, lane, fold, sizes) - separations[fold]
                    if lead > 0 or (lead == 0 and _precedes(walk, prefix, base + lane, winners[fold])):
                        separations[fold] += lead
                        for position in range(walk.prefixes.shape[1]):
                            winners[fold, position] = walk.prefixes[prefix, position]
                        winners[fold, -1] = base + lane
