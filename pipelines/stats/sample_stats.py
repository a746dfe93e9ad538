"""Per-sample statistics: missing calls, heterozygosity and X-chromosome inbreeding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.kernels.sample_counts import count_by_sample, sum_where_missing
from pipelines.runtime import Runtime
from pipelines.threads import blocks, in_threads


@dataclass(frozen=True, eq=False)
class SampleCounts:
    variants: int
    missing: Indices
    heterozygous: Indices

    @property
    def heterozygosity(self) -> NDArray[np.float64]:
        """The heterozygous share of each sample's calls; NaN if it has none."""
        with np.errstate(invalid="ignore"):
            return self.heterozygous / (self.variants - self.missing)


def count_calls(genotypes: PackedMatrix, runtime: Runtime, max_missing: float = 1.0) -> SampleCounts:
    """Counts over the variants that lack no more than the share `max_missing` of their calls."""
    n_samples, n_variants = genotypes.shape

    def count(block: slice) -> tuple[int, NDArray[np.int32]]:
        runtime.report(block.start / n_variants, "Counting each sample's calls")
        piece = genotypes.take_columns(block)
        if max_missing < 1:
            # The second look at the block finds it in the cache.
            piece = piece.take_columns(piece.counts()[:, 0, 3] <= max_missing * n_samples)
        return len(piece.columns), count_by_sample(piece.stored, piece.columns)[:, piece.rows]

    variants, totals = 0, np.zeros((2, n_samples), np.int64)
    for used, counts in in_threads(count, blocks(n_variants, genotypes.block_size)):
        variants += used
        totals += counts
    return SampleCounts(variants, totals[0], totals[1])


def allele_frequencies(diploid: NDArray[np.int32], haploid: NDArray[np.int32] | None = None) -> NDArray[np.float64]:
    """The counted allele's share, from (variants, 4) counts; 0 without calls. A haploid heterozygote is no call."""
    counted, other = 2 * diploid[:, 2] + diploid[:, 1], 2 * diploid[:, 0] + diploid[:, 1]
    if haploid is not None:
        counted, other = counted + haploid[:, 2], other + haploid[:, 0]
    return counted / np.maximum(1, counted + other)


def is_common(frequencies: NDArray[np.float64], min_maf: float) -> NDArray[np.bool_]:
    # 1 - 0.99 is not quite 0.01.
    return np.abs(frequencies - 0.5) <= 0.5 - min_maf + 1e-12


def inbreeding(genotypes: PackedMatrix, frequencies: NDArray[np.float64], runtime: Runtime) -> NDArray[np.float64]:
    """F = 1 - observed / expected heterozygous calls, as PLINK's --check-sex; NaN if none are expected."""
    expected = 2 * frequencies * (1 - frequencies)
    unseen = sum(
        in_threads(
            lambda block: sum_where_missing(genotypes.stored, genotypes.columns[block], expected[block]),
            blocks(len(expected), genotypes.block_size),
        )
    )
    seen = expected.sum() - np.asarray(unseen)[genotypes.rows]
    return 1 - count_calls(genotypes, runtime).heterozygous / np.where(seen > 1e-6, seen, np.nan)


def deviations_from_ancestry(values: NDArray[np.float64], scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each value less what the other samples predict for it from (samples, components) ancestry scores.

    Leaving the sample out matters: a bad one can have a component to itself, which would explain it away.
    """
    basis = np.linalg.qr(np.column_stack([np.ones(len(values)), scores]))[0]
    residuals = (values - basis @ (basis.T @ values)) / np.maximum(1e-9, 1 - (basis**2).sum(axis=1))
    return residuals - np.median(residuals)


def evenly_spaced(columns: Indices, most: int) -> Indices:
    return columns if len(columns) <= most else columns[np.arange(most) * len(columns) // most]
