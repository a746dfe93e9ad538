"""A cohort's values: 2-bit genotypes or floats. Subsets are views; nothing is copied until asked."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.threads import for_each_block

Indices = NDArray[np.int64]
Selector = NDArray[Any] | slice
"""Positions, a boolean mask or a slice."""

HARD_CALL_TOLERANCE = 0.1
"""A dosage further than this from 0, 1 or 2 is a missing hard call, as in PLINK 2."""

_BLOCK_BYTES = 1 << 23


def _counts_up(indices: Indices) -> bool:
    return np.array_equal(indices, np.arange(len(indices)))


@dataclass(frozen=True, eq=False)
class _View:
    stored: NDArray[Any]
    """One row per stored feature, contiguous, usually a mapped file."""
    rows: Indices
    """The stored samples in view."""
    columns: Indices
    """The stored features in view."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def take_rows(self, rows: Selector) -> Self:
        return replace(self, rows=np.ascontiguousarray(self.rows[rows]))

    def take_columns(self, columns: Selector) -> Self:
        return replace(self, columns=np.ascontiguousarray(self.columns[columns]))

    def is_in_stored_order(self) -> bool:
        return _counts_up(self.rows) and _counts_up(self.columns)

    @property
    def block_size(self) -> int:
        """How many features make a convenient piece of work."""
        return max(1, _BLOCK_BYTES // max(1, self.stored.shape[1] * self.stored.itemsize))


class PackedMatrix(_View):
    """Hard calls in PLINK 1's variant-major layout (see `pipelines.kernels.genotypes`)."""

    @classmethod
    def of(cls, packed: NDArray[np.uint8], n_samples: int) -> Self:
        # Read-only whatever its origin, or numba would compile each kernel twice.
        stored = np.ascontiguousarray(packed).view(np.ndarray)
        stored.flags.writeable = False
        return cls(stored, np.arange(n_samples), np.arange(len(packed)))

    @classmethod
    def from_dosages(cls, dosages: NDArray[Any]) -> "PackedMatrix":
        """Pack (samples, variants) values of 0, 1, 2 and NaN."""
        return DenseMatrix.of(dosages).hard_calls()

    def dense(self) -> NDArray[np.float32]:
        """(samples, variants) copies of the counted allele; missing is NaN."""
        from pipelines.kernels.genotypes import decode

        out = np.empty(self.shape[::-1], np.float32)
        for_each_block(
            lambda block: decode(self.stored, self.columns[block], self.rows, out[block]),
            len(out),
            self.block_size // 16 + 1,
        )
        return out.T

    def hard_calls(self) -> "PackedMatrix":
        return self

    def counts(self, groups: NDArray[Any] | None = None, n_groups: int | None = None) -> NDArray[np.int32]:
        """(variants, groups, 4) counts of dosages 0, 1, 2 and of missing calls.

        `groups` numbers each sample's group from 0; a negative number leaves the sample out.
        """
        from pipelines.kernels.genotypes import count_genotypes

        masks = self.group_masks(np.zeros(len(self.rows), np.int64) if groups is None else groups, n_groups)
        out = np.empty((len(self.columns), len(masks), 4), np.int32)
        for_each_block(
            lambda block: count_genotypes(self.stored, self.columns[block], masks, out[block]),
            len(out),
            self.block_size,
        )
        return out

    def group_masks(self, groups: NDArray[Any], n_groups: int | None = None) -> NDArray[np.uint8]:
        """Per group, a stored row padded to 64 bytes, with the low bit of each member set."""
        groups = np.asarray(groups, np.int64)
        padded_bits = -(-self.stored.shape[1] // 64) * 512
        bits = np.zeros((n_groups or int(groups.max(initial=0)) + 1, padded_bits), np.uint8)
        bits[groups[groups >= 0], 2 * self.rows[groups >= 0]] = 1
        return np.packbits(bits, axis=1, bitorder="little")

    def means(self) -> NDArray[np.float64]:
        """Each variant's mean dosage; NaN if it has no calls."""
        counts = self.counts()[:, 0]
        with np.errstate(invalid="ignore"):
            return (counts[:, 1] + 2.0 * counts[:, 2]) / (len(self.rows) - counts[:, 3])

    def compact(self) -> "PackedMatrix":
        """A copy that stores exactly the samples and variants in view, with zero padding."""
        n_samples, width = len(self.rows), (len(self.rows) + 3) // 4
        if width == self.stored.shape[1] and _counts_up(self.rows):
            # No bits move, so numba need not be loaded.
            out = self.stored.take(self.columns, axis=0)
            out[:, -1:] &= 0xFF >> 2 * (-n_samples % 4)
            return self.of(out, n_samples)
        from pipelines.kernels.genotypes import repack

        out = np.empty((len(self.columns), width), np.uint8)
        for_each_block(
            lambda block: repack(self.stored, self.columns[block], self.rows, out[block]), len(out), self.block_size
        )
        return self.of(out, n_samples)

    def bit_planes(self, word_multiple: int = 1) -> NDArray[np.uint64]:
        """(variants, 3, words): a sample's bit is set in the plane of its dosage, in none if missing."""
        from pipelines.kernels.genotypes import split_planes

        words = -(-len(self.rows) // (64 * word_multiple)) * word_multiple
        out = np.zeros((len(self.columns), 3, words), np.uint64)
        for_each_block(
            lambda block: split_planes(
                self.take_columns(block).compact().stored, len(self.rows), out[block].view(np.uint32)
            ),
            len(out),
            self.block_size,
        )
        return out


class DenseMatrix(_View):
    """Dosages or expression levels as float32, stored feature by feature; missing is NaN."""

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        """Wrap (samples, features) values. A transposed float32 map is not copied."""
        stored = np.ascontiguousarray(values.T, np.float32)
        return cls(stored, np.arange(stored.shape[1]), np.arange(len(stored)))

    def dense(self) -> NDArray[np.float32]:
        if len(self.rows) == self.stored.shape[1] and _counts_up(self.rows):
            return self.stored.take(self.columns, axis=0).T
        return self.stored[np.ix_(self.columns, self.rows)].T

    def hard_calls(self) -> PackedMatrix:
        from pipelines.kernels.genotypes import encode

        out = np.empty((len(self.columns), (len(self.rows) + 3) // 4), np.uint8)
        for_each_block(
            lambda block: encode(self.take_columns(block).dense().T, HARD_CALL_TOLERANCE, out[block]),
            len(out),
            self.block_size,
        )
        return PackedMatrix.of(out, len(self.rows))

    def means(self) -> NDArray[np.float64]:
        """Each feature's mean; NaN if it has no values."""
        out = np.empty(len(self.columns))

        def average(block: slice) -> None:
            values = self.take_columns(block).dense()
            with np.errstate(invalid="ignore"):
                out[block] = np.nansum(values, axis=0, dtype=np.float64) / (~np.isnan(values)).sum(axis=0)

        for_each_block(average, len(out), self.block_size)
        return out


Matrix = PackedMatrix | DenseMatrix
