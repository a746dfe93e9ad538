"""Scoring the tables of `combinations`: float32 bounds discard nearly all, and the rest get exact scores.

A table is (cells, 2) counts of controls and cases. A model's loss is its negative log-likelihood of the
labels, and the loss of some variants is that of giving each of their cells its own case rate.
"""

from math import exp, log, log1p, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.combinations import ROW, Panel, Walk, next_tables
from pipelines.kernels.jit import borrowing_kernel, inlined
from pipelines.kernels.lanes import FLOATS, at_least, convert, reinterpret
from pipelines.kernels.simd import load, splat
from pipelines.kernels.words import lowest_bit

Floats = NDArray[np.float64]

STATISTIC, INFORMATION, K2, K2_GAIN = range(4)
"""Columns of scores: the interaction statistic, mutual information in bits, K2, and its fall from no variants."""
TIE = 1e-6
"""Statistics and K2 gains closer than this are equal; mutual information is a thousand times finer."""

_LN2 = log(2)
_LOG2 = (-2.79416059, 5.06977785, -3.52024491, 1.61019286, -0.40947993, 0.04392910)  # within 1.5e-5 of log2 from 1 to 2
_ERROR_PER_SAMPLE = 1e-4  # bits; four sums of n log2 n, each with that error and float32's rounding
_MOST_SPARSE_EXCESS = 2 * _LN2 - 1  # the mean deviance of a cell with one or two samples, less 1
_MOST_INFLATION = 1.2  # sparser tables lose degrees of freedom faster than they inflate, in simulated null data


class Scorer(NamedTuple):
    """Constants of a search, and one thread's working space."""

    n_log_n: Floats
    log_factorial: Floats
    terms: NDArray[np.int64]
    """Per cell, ascending: the parameters of the model without the interaction that apply to it; then -1."""
    hessian: Floats
    step: Floats
    logits: Floats
    """(2, cells): the current fit and the direction of its next step."""


class Found(NamedTuple):
    variants: NDArray[np.int64]
    tables: NDArray[np.int64]
    scores: Floats

    def take(self, rows: Any) -> "Found":
        return Found(self.variants[rows], self.tables[rows], self.scores[rows])


@inlined
def _n_log2_n(count: Any) -> Any:
    bits = reinterpret(count, np.uint32)
    x = reinterpret((bits & 0x007FFFFF) | 0x3F800000, np.float32)
    mantissa = ((((x * _LOG2[5] + _LOG2[4]) * x + _LOG2[3]) * x + _LOG2[2]) * x + _LOG2[1]) * x + _LOG2[0]
    return count * (convert((bits >> 23) - 127) + mantissa)


@inlined
def _cell_loss(controls: Any, cases: Any) -> Any:
    return _n_log2_n(controls + cases) - _n_log2_n(controls) - _n_log2_n(cases)


@inlined
def _merged(counts: NDArray[np.float32], at: int, stride: int) -> Any:
    first, second = load(counts, at, np.float32), load(counts, at + stride * ROW, np.float32)
    return first + second + load(counts, at + 2 * stride * ROW, np.float32)


@inlined
def _screen(counts: NDArray[np.float32], lane: int, limits: tuple[float, float, float, float]) -> tuple[int, int]:
    """Masks of the 16 tables from `lane` on that may reach the top list, and that may be on the front.

    `limits` are in bits: the least fall in loss, the information and gain that dominate, and the error allowed for.
    """
    least_fall, information, gain, slack = limits
    cells, to_cases = counts.shape[1] - 3, counts.shape[1] * ROW
    loss = all_controls = all_cases = splat(np.float32(0))
    logs = splat(np.uint32(0))
    for at in range(lane, cells * ROW, ROW):
        controls, cases = load(counts, at, np.float32), load(counts, to_cases + at, np.float32)
        loss += _cell_loss(controls, cases)
        all_controls += controls
        all_cases += cases
        # A cell's K2 exceeds its loss by at least log(1 + n / 2) / 2, and a float's bits underrate its logarithm.
        logs += (reinterpret((controls + cases) * 0.5 + 1, np.uint32) - 0x3F800000) >> 8
    fall = _cell_loss(all_controls, all_cases) - loss + slack
    front = at_least(fall, (all_controls + all_cases) * information) | at_least(fall, convert(logs) * 2.0**-16 + gain)
    # The model without the interaction fits at least as well as the variants do with any one left out.
    top = at_least(fall, splat(np.float32(least_fall)))
    stride = 1
    while top and stride < cells:
        reduced = splat(np.float32(slack))
        for outer in range(0, cells, 3 * stride):
            for at in range(outer * ROW + lane, (outer + stride) * ROW, ROW):
                reduced += _cell_loss(_merged(counts, at, stride), _merged(counts, to_cases + at, stride))
        top &= at_least(reduced, loss + least_fall)
        stride *= 3
    return top, front


@inlined
def _rough_loss(table: NDArray[np.int64], odds: Floats, overall: float) -> float:
    """A quick upper bound of the reduced model's loss: one member of it, from scaling the odds to each margin once."""
    odds[:] = overall
    stride = 1
    while stride < len(table):
        for outer in range(0, len(table), 3 * stride):
            for first in range(outer, outer + stride):
                # Half a sample on either side keeps the odds finite.
                size, cases, expected = 1.0, 0.5, 0.5
                for cell in (first, first + stride, first + 2 * stride):
                    size += table[cell, 0] + table[cell, 1]
                    cases += table[cell, 1]
                    expected += (table[cell, 0] + table[cell, 1]) * odds[cell] / (1 + odds[cell])
                factor = cases * (size - expected) / (expected * (size - cases))
                for cell in (first, first + stride, first + 2 * stride):
                    odds[cell] *= factor
        stride *= 3
    loss = 0.0
    for cell in range(len(table)):
        loss += (table[cell, 0] + table[cell, 1]) * log(1 + odds[cell]) - table[cell, 1] * log(odds[cell])
    return loss


@inlined
def _loss_at(table: NDArray[np.int64], logits: Floats, length: float) -> float:
    loss = 0.0
    for cell in range(len(table)):
        size = table[cell, 0] + table[cell, 1]
        if size:
            logit = logits[0, cell] + length * logits[1, cell]
            loss += size * (max(logit, 0.0) + log1p(exp(-abs(logit)))) - table[cell, 1] * logit
    return loss


@inlined
def _solve(matrix: Floats, vector: Floats) -> None:
    """Cholesky, in place, on the lower triangle. Parameters that empty cells leave undetermined stay put."""
    for row in range(len(vector)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner]
            if column < row:
                matrix[row, column] = rest * matrix[column, column]
                vector[row] -= matrix[row, column] * vector[column]
            else:
                matrix[row, row] = 1 / sqrt(rest) if rest > 1e-13 * matrix[row, row] + 1e-20 else 0.0
                vector[row] *= matrix[row, row]
    for row in range(len(vector) - 1, -1, -1):
        vector[row] *= matrix[row, row]
        for column in range(row):
            vector[column] -= matrix[row, column] * vector[row]


@inlined
def _find_direction(table: NDArray[np.int64], scorer: Scorer) -> float:
    """Set the Newton step of each cell's logit, and return the longest."""
    terms, hessian, step, logits = scorer.terms, scorer.hessian, scorer.step, scorer.logits
    hessian[:] = 0.0
    step[:] = 0.0
    for cell in range(len(table)):
        size = table[cell, 0] + table[cell, 1]
        if size:
            rate = 1 / (1 + exp(-logits[0, cell]))
            index = 0
            while terms[cell, index] >= 0:
                step[terms[cell, index]] += table[cell, 1] - size * rate
                for other in range(index + 1):
                    hessian[terms[cell, index], terms[cell, other]] += size * rate * (1 - rate) + 1e-11
                index += 1
    _solve(hessian, step)
    longest = 0.0
    for cell in range(len(table)):
        change, index = 0.0, 0
        while table[cell, 0] + table[cell, 1] and terms[cell, index] >= 0:
            change += step[terms[cell, index]]
            index += 1
        logits[1, cell] = change
        longest = max(longest, abs(change))
    return longest


@inlined
def _reduced_loss(table: NDArray[np.int64], scorer: Scorer, logit: float, loss: float, floor: float) -> float:
    """The loss of the logistic model with all lower-order terms, or any value below `floor` if it is below.

    Starts from the same `logit` in all cells, which has `loss`.
    """
    logits = scorer.logits
    logits[0, :] = logit
    for _ in range(200):
        length = min(1.0, 8 / _find_direction(table, scorer))
        trial = _loss_at(table, logits, length)
        while trial > loss + 1e-10 and length > 1e-9:
            length /= 2
            trial = _loss_at(table, logits, length)
        if trial < floor or loss - trial < 1e-9:
            return trial
        loss = trial
        for cell in range(len(table)):
            logits[0, cell] += length * logits[1, cell]
    return loss


@borrowing_kernel
def sparse_inflation(table: NDArray[np.int64]) -> float:
    """The factor by which small cells raise the deviance above its chi-square distribution, after Williams (1976)."""
    controls, cases = 0.0, 0.0
    for cell in range(len(table)):
        controls += table[cell, 0]
        cases += table[cell, 1]
    per_sample = ((controls + cases) ** 2 / max(1, controls * cases) - 1) / 6
    excess = 0.0
    for cell in range(len(table)):
        size = table[cell, 0] + table[cell, 1]
        if size:
            excess += min(_MOST_SPARSE_EXCESS, per_sample / size)
    return min(_MOST_INFLATION, 1 + excess / (4 if len(table) == 9 else 8))


@inlined
def _score(table: NDArray[np.int64], scorer: Scorer, cut_off: float, front: Floats, out: Floats) -> bool:
    """Whether a table reaches `cut_off` or is not dominated by `front`. If so, `out` holds its scores."""
    n_log_n, log_factorial = scorer.n_log_n, scorer.log_factorial
    loss = k2 = 0.0
    all_controls, all_cases = 0, 0
    for cell in range(len(table)):
        controls, cases = table[cell, 0], table[cell, 1]
        loss += n_log_n[controls + cases] - n_log_n[controls] - n_log_n[cases]
        k2 += log_factorial[controls + cases + 1] - log_factorial[controls] - log_factorial[cases]
        all_controls += controls
        all_cases += cases
    if not (all_controls and all_cases):
        return False
    size = all_controls + all_cases
    null_loss = n_log_n[size] - n_log_n[all_controls] - n_log_n[all_cases]
    out[INFORMATION] = max(0.0, null_loss - loss) / (size * _LN2)
    out[K2] = k2
    out[K2_GAIN] = log_factorial[size + 1] - log_factorial[all_controls] - log_factorial[all_cases] - k2
    dominated = False
    for point in range(len(front)):
        dominated |= front[point, 0] > out[INFORMATION] + TIE / 1000 and front[point, 1] > out[K2_GAIN] + TIE
    if dominated and cut_off == np.inf:
        return False
    inflation = sparse_inflation(table)
    floor = loss + inflation * cut_off / 2 if dominated and cut_off > 0 else -np.inf
    if _rough_loss(table, scorer.logits[0], all_cases / all_controls) < floor:
        return False
    reduced = _reduced_loss(table, scorer, log(all_cases / all_controls), null_loss, floor)
    out[STATISTIC] = max(0.0, 2 * (reduced - loss) / inflation)
    return reduced >= floor


@borrowing_kernel
def find_interactions(
    panel: Panel, walk: Walk, scorer: Scorer, cut_off: float, front: Floats, enough: int, found: Found
) -> tuple[int, bool]:
    """Walk on until `enough` combinations are found or none is left; returns their number and whether it is over.

    Found are those whose statistic reaches `cut_off`, and those that no (information, K2 gain) row of `front`
    dominates. Its first row has the highest gain. `found` needs room for a tile more than `enough`.
    """
    n_samples = len(scorer.n_log_n) - 1
    cut_off -= TIE
    # K2 without variants exceeds the loss without variants by at most log(n + 1).
    information, gain = (front[0, 0], (front[0, 1] - log(n_samples + 1)) / _LN2) if len(front) else (0.0, 0.0)
    limits = cut_off / (2 * _LN2), information, gain, 1e-3 + _ERROR_PER_SAMPLE * n_samples
    count = 0
    while count < enough:
        prefix, base, low, high = next_tables(panel, walk)
        if prefix < 0:
            return count, True
        for start in range(low - low % FLOATS, high, FLOATS):
            top, on_front = _screen(walk.counts, start, limits)
            lanes = top | on_front
            while lanes:
                bit = lowest_bit(lanes)
                lanes &= lanes - 1
                if not low <= start + bit < high:
                    continue
                table = found.tables[count]
                for cell in range(len(table)):
                    table[cell, 0], table[cell, 1] = (
                        walk.counts[0, cell, start + bit],
                        walk.counts[1, cell, start + bit],
                    )
                if _score(table, scorer, cut_off if top >> bit & 1 else np.inf, front, found.scores[count]):
                    for position in range(walk.prefixes.shape[1]):
                        found.variants[count, position] = walk.prefixes[prefix, position]
                    found.variants[count, -1] = base + start + bit
                    count += 1
    return count, False
