"""A cohort's values as a model wants them: in its order, counting its alleles, NaN where there are none."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matching import Match, Status
from pipelines.data.matrix import Indices, Matrix, PackedMatrix, Selector
from pipelines.threads import blocks, in_threads

Floats = NDArray[np.float64]
Terms = Callable[[NDArray[Any], slice], NDArray[Any]]
"""From (samples, a run of features) values, and that run, to one term for each value."""

_DOSAGE_OF_CODE = np.array([2, np.nan, 1, 0], np.float32)
_DOSAGES_OF_BYTE = _DOSAGE_OF_CODE[(np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3]
_VARIANTS_PER_BLOCK = 252
"""A multiple of 4 whose missing calls can be counted in a byte."""
_CELLS_PER_BLOCK = 1 << 20
_KERNEL_CALLS = 400_000_000
"""Below this many calls NumPy is done before numba would have been imported."""
_NUMPY_OVERHEAD = 4000
"""What NumPy spends on a variant whatever its length, in calls."""


@dataclass(frozen=True, eq=False)
class Aligned:
    matrix: Matrix
    match: Match

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], len(self.match.columns)

    def take_rows(self, rows: Selector) -> "Aligned":
        return Aligned(self.matrix.take_rows(rows), self.match)

    def take_columns(self, features: Selector) -> "Aligned":
        return Aligned(self.matrix, self.match.take(features))

    def dense(self) -> NDArray[np.float32]:
        found = self.match.columns >= 0
        values = _by_feature(self.matrix.take_columns(self.match.columns[found]))
        if not found.all():
            present, values = values, np.repeat(self._unlisted()[:, None], self.shape[0], axis=1)
            values[found] = present
        values[self.match.swapped] = 2 - values[self.match.swapped]
        return values.T

    def sum_terms(self, terms: Terms) -> tuple[Floats, Indices]:
        """Per sample, the sum of its terms and its number of values. Hard calls are never unpacked."""
        n_samples, n_features = self.shape
        sums, called = np.zeros(n_samples), np.full(n_samples, n_features)
        if isinstance(self.matrix, PackedMatrix) and n_samples:
            found = self.match.columns >= 0
            values = np.where(found, _DOSAGE_OF_CODE[:, None], self._unlisted())
            values = np.where(self.match.swapped, 2 - values, values)
            by_code = terms(values, slice(0, n_features)).T.astype(np.float64)
            sums, missing = _sum_packed(self.matrix.take_columns(self.match.columns[found]), by_code[found])
            return sums + by_code[~found, 0].sum(), called - missing - np.isnan(values[0]).sum()

        def of_block(features: slice) -> tuple[Floats, Indices]:
            values = self.take_columns(features).dense()
            return terms(values, features).sum(axis=1, dtype=np.float64), np.isnan(values).sum(axis=1)

        for part, missing in in_threads(of_block, blocks(n_features, _CELLS_PER_BLOCK // (n_samples + 1) + 1)):
            sums += part
            called -= missing
        return sums, called

    def _unlisted(self) -> NDArray[np.float32]:
        """Everyone's value, before swapping, for a feature that has no column."""
        return np.where(self.match.status == Status.ASSUMED_REFERENCE, np.float32(0), np.float32(np.nan))


def _byte_span(rows: Indices) -> slice:
    return slice(int(rows.min()) // 4, int(rows.max()) // 4 + 1)


def _by_feature(matrix: Matrix) -> NDArray[np.float32]:
    """`matrix.dense().T` without importing numba."""
    if not isinstance(matrix, PackedMatrix):
        return matrix.dense().T
    rows, first = matrix.rows, int(matrix.rows[0]) if len(matrix.rows) else 0
    if len(rows) and (np.diff(rows) == 1).all():
        packed = matrix.stored[matrix.columns, _byte_span(rows)]
        values = _DOSAGES_OF_BYTE.take(packed, axis=0).reshape(len(packed), 4 * packed.shape[1])
        return values[:, first % 4 : first % 4 + len(rows)]
    packed = matrix.stored[np.ix_(matrix.columns, rows // 4)]
    return _DOSAGE_OF_CODE.take((packed >> (2 * (rows % 4)).astype(np.uint8)) & 3)


def _sum_packed(matrix: PackedMatrix, terms: Floats) -> tuple[Floats, Indices]:
    """Per sample, the sum of `terms[variant, code]` and the number of missing calls."""
    span = _byte_span(matrix.rows)
    shape = (4, span.stop - span.start)
    # Variants go in fours: the last is repeated with no weight, and its surplus missing calls are taken off.
    surplus = -len(terms) % 4
    columns = np.append(matrix.columns, np.repeat(matrix.columns[-1:], surplus))
    terms = np.vstack([terms, np.zeros((surplus, 4))])
    compiled = len(columns) * (4 * shape[1] + _NUMPY_OVERHEAD) > _KERNEL_CALLS
    if compiled:
        from pipelines.kernels.scores import sum_by_fours

    def of_block(block: slice) -> tuple[Floats, NDArray[Any]]:
        if not compiled:
            return _sum_by_fours(matrix.stored[columns[block], span], terms[block])
        sums, missing = np.zeros(shape), np.zeros(shape, np.int32)
        sum_by_fours(matrix.stored, columns[block], span.start, np.ascontiguousarray(terms[block]), sums, missing)
        return sums, missing

    sums, missing = np.zeros(shape), np.zeros(shape, np.int64)
    for part, lacking in in_threads(of_block, blocks(len(columns), _VARIANTS_PER_BLOCK * (16 if compiled else 1))):
        sums += part
        missing += lacking
    places = matrix.rows % 4, matrix.rows // 4 - span.start
    repeated = np.isnan(_by_feature(matrix.take_columns(slice(-1, None)))).sum(axis=0)
    return sums[places], missing[places] - surplus * repeated


def _sum_by_fours(packed: NDArray[np.uint8], terms: Floats) -> tuple[Floats, NDArray[np.uint8]]:
    """What `pipelines.kernels.scores.sum_by_fours` does, in NumPy, whose shifts are quick only on whole words."""
    count, width = packed.shape
    # All in place, as fresh memory for each step would cost more than the step.
    words, spare = np.zeros((2, count // 4, 2, 2, -(-width // 8)), np.uint64)
    words.view(np.uint8).reshape(count, -1)[:, :width] = packed
    # Two exchanges transpose each square of four variants by four samples.
    for upper, lower, shift, mask in ((words[:, 0], words[:, 1], 4, 0x0F), (words[:, :, 0], words[:, :, 1], 2, 0x33)):
        differing = np.right_shift(upper, shift, out=spare[:, 0])
        differing ^= lower
        differing &= _in_each_byte(mask)
        lower ^= differing
        differing <<= shift
        upper ^= differing
    low, high = (terms[first + 1 :: 4, :, None] + terms[first::4, None] for first in (0, 2))
    tables = (high.reshape(-1, 16, 1) + low.reshape(-1, 1, 16)).reshape(-1, 256)
    words, spare = words.reshape(len(tables), 4, -1), spare.reshape(len(tables), 4, -1)
    sums = np.zeros((4, 8 * words.shape[2]))
    for table, codes in zip(tables, words.view(np.uint8), strict=True):
        sums += table.take(codes, mode="wrap")  # the quickest mode; no code is out of range
    # A missing call has its low bit set, and not its high one. Those of a byte are then added up.
    words &= np.invert(np.right_shift(words, 1, out=spare), out=spare)
    words &= _in_each_byte(0x55)
    for shift, mask in ((2, 0x33), (4, 0x0F)):
        words += np.right_shift(words, shift, out=spare)
        words &= _in_each_byte(mask)
    return sums[:, :width], words.sum(axis=0).view(np.uint8)[:, :width]


def _in_each_byte(bits: int) -> np.uint64:
    return np.uint64(bits * 0x0101010101010101)
