"""Summing the mutual information, in bits, that the tables of `combinations` have with two classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.combinations import ROW, Panel, Walk, next_tables
from pipelines.kernels.jit import borrowing_kernel, inlined
from pipelines.kernels.lanes import FLOATS, convert, reinterpret
from pipelines.kernels.simd import load, splat, store

Floats = NDArray[np.float64]

ROUGH_ERROR = 4e-6
"""Bound on the error of one float32 term: some 30 roundings of 6e-8, in sums of up to 2 bits a sample."""

# log2(1 + x) / x, for 1 + x from the root of a half to the root of two.
_LOG2 = (
    1.442695004,
    -0.721347468,
    0.480910753,
    -0.360693268,
    0.287903261,
    -0.239169881,
    0.216078226,
    -0.205861880,
    0.123109684,
)
_ROOT_HALF, _ONE = 0x3F3504F3, 0x3F800000
_TINY = 1e-9  # vanishes beside any count, and keeps an empty cell from dividing by zero


@inlined
def _log2(ratio: Any) -> Any:
    """Finite at 0, so that a count of 0 adds nothing."""
    bits = reinterpret(ratio, np.uint32) + (_ONE - _ROOT_HALF)
    x = reinterpret((bits & 0x007FFFFF) + _ROOT_HALF, np.float32) - 1
    high = (((x * _LOG2[8] + _LOG2[7]) * x + _LOG2[6]) * x + _LOG2[5]) * x + _LOG2[4]
    return ((((high * x + _LOG2[3]) * x + _LOG2[2]) * x + _LOG2[1]) * x + _LOG2[0]) * x + convert((bits >> 23) - 127)


@inlined
def _rough_information(counts: NDArray[np.float32], lane: int) -> Any:
    """Of 16 tables of pairs. Logarithms of observed over expected are near 0, so little is lost to cancellation."""
    to_cases = counts.shape[1] * ROW
    all_controls = all_cases = from_controls = from_cases = splat(np.float32(0))
    for cell in range(9):
        all_controls += load(counts, cell * ROW + lane, np.float32)
        all_cases += load(counts, to_cases + cell * ROW + lane, np.float32)
    called = all_controls + all_cases
    per_control, per_case = called / (all_controls + _TINY), called / (all_cases + _TINY)
    for cell in range(9):
        controls = load(counts, cell * ROW + lane, np.float32)
        cases = load(counts, to_cases + cell * ROW + lane, np.float32)
        per_member = splat(np.float32(1)) / (controls + cases + _TINY)
        from_controls += controls * _log2(controls * per_member * per_control)
        from_cases += cases * _log2(cases * per_member * per_case)
    return (from_controls + from_cases) / (called + _TINY)


@borrowing_kernel
def add_rough_information(panel: Panel, walk: Walk, scores: Floats, bars: Floats) -> int:
    """Add each partner's information with one prefix after another to its score.

    Returns the first prefix after which some score is at or above that prefix's bar, or else their number.
    """
    first_reached = len(bars)
    while True:
        prefix, base, _, high = next_tables(panel, walk)
        if prefix < 0:
            return first_reached
        terms, sums, bar, reached = walk.counts[0, -1], scores[base : base + high], bars[prefix], 0
        for lane in range(0, high, FLOATS):
            store(terms, lane, _rough_information(walk.counts, lane))
        for lane in range(high):
            sums[lane] += terms[lane]
            reached += sums[lane] >= bar
        if reached:
            first_reached = min(first_reached, prefix)


@borrowing_kernel
def add_exact_information(panel: Panel, walk: Walk, n_log2_n: Floats, scores: Floats) -> None:
    """Add the information with every prefix to the scores of the first `len(scores)` partners, in float64."""
    counts = walk.counts
    while True:
        prefix, base, _, high = next_tables(panel, walk)
        if prefix < 0:
            return
        for lane in range(min(high, len(scores) - base)):
            loss, all_controls, all_cases = 0.0, np.uint64(0), np.uint64(0)
            for cell in range(counts.shape[1] - 3):
                controls, cases = np.uint64(np.int32(counts[0, cell, lane])), np.uint64(np.int32(counts[1, cell, lane]))
                loss += n_log2_n[controls + cases] - n_log2_n[controls] - n_log2_n[cases]
                all_controls += controls
                all_cases += cases
            called = all_controls + all_cases
            if called:
                scores[base + lane] += (n_log2_n[called] - n_log2_n[all_controls] - n_log2_n[all_cases] - loss) / called
