"""Multifactor dimensionality reduction on the tables of `combinations`."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.combinations import Panel, Walk, next_tables
from pipelines.kernels.jit import borrowing_kernel, inlined

Floats = NDArray[np.float64]


@inlined
def _precedes(walk: Walk, prefix: int, partner: np.int64, variants: NDArray[np.int64]) -> bool:
    for position in range(walk.prefixes.shape[1]):
        if walk.prefixes[prefix, position] != variants[position]:
            return walk.prefixes[prefix, position] < variants[position]
    return partner < variants[-1]


@borrowing_kernel
def best_in_folds(
    panel: Panel, walk: Walk, sizes: Floats, sums: Floats, separations: Floats, winners: NDArray[np.int64]
) -> None:
    """For each fold, the combination whose high- and low-risk cells best separate the samples outside it.

    Class `2 * fold + label` holds a fold's controls or cases, and `sizes` is (folds, 2): those outside it.
    A separation is the sum over cells of |cases * all controls - controls * all cases|, a whole number that
    rises with balanced accuracy, so ties are exact; the first combination wins them. `separations` starts
    at -1, and `sums` is (folds + 2, TILE) of working space.
    """
    folds, counts = len(sizes), walk.counts
    while True:
        prefix, base, low, high = next_tables(panel, walk)
        if prefix < 0:
            return
        lanes = range(np.uint64(low), np.uint64(high))
        controls, cases = sums[folds], sums[folds + 1]
        for fold in range(folds):
            for lane in lanes:
                sums[fold, lane] = 0
        for cell in range(counts.shape[1] - 3):
            for lane in lanes:
                controls[lane], cases[lane] = counts[0, cell, lane], counts[1, cell, lane]
            for fold in range(1, folds):
                for lane in lanes:
                    controls[lane] += counts[2 * fold, cell, lane]
                    cases[lane] += counts[2 * fold + 1, cell, lane]
            for fold in range(folds):
                all_controls, all_cases, separation = sizes[fold, 0], sizes[fold, 1], sums[fold]
                held_controls, held_cases = counts[2 * fold, cell], counts[2 * fold + 1, cell]
                for lane in lanes:
                    separation[lane] += abs(
                        (cases[lane] - held_cases[lane]) * all_controls
                        - (controls[lane] - held_controls[lane]) * all_cases
                    )
        for fold in range(folds):
            for lane in lanes:
                if sums[fold, lane] < separations[fold]:
                    continue
                partner = base + np.int64(lane)
                if sums[fold, lane] > separations[fold] or _precedes(walk, prefix, partner, winners[fold]):
                    separations[fold] = sums[fold, lane]
                    for position in range(walk.prefixes.shape[1]):
                        winners[fold, position] = walk.prefixes[prefix, position]
                    winners[fold, -1] = partner
