"""Finding related pairs: KING-robust kinship and PLINK's PI_HAT, from the same counts."""

from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.data.pairs import Pairs
from pipelines.kernels import kinship
from pipelines.kernels.kinship import VECTOR_VARIANTS, Counts, Words
from pipelines.runtime import Runtime
from pipelines.stats.sample_stats import evenly_spaced
from pipelines.threads import blocks, for_each_block, in_threads

SCREEN_VARIANTS = 8192
_SCREEN_MARGIN = 0.04
"""About five standard errors of kinship on `SCREEN_VARIANTS` common variants."""
_BLOCK_FIRSTS, _BLOCK_SECONDS = 64, 1024


@dataclass(frozen=True, eq=False)
class RelatedPairs:
    """Ordered by `first`, then `second`, which is the larger."""

    first: Indices
    second: Indices
    kinship: NDArray[np.float64]
    pi_hat: NDArray[np.float64]
    ibs0: NDArray[np.float64]
    """The share of variants at which the two are opposite homozygotes: near 0 for parent and child."""

    def __len__(self) -> int:
        return len(self.first)

    def take(self, pairs: NDArray[Any]) -> "RelatedPairs":
        return RelatedPairs(*(getattr(self, column.name)[pairs] for column in fields(self)))

    def as_links(self) -> Pairs:
        return Pairs(self.first, self.second, self.kinship)


def related_pairs(
    genotypes: PackedMatrix, measure: Literal["kinship", "pi_hat"], threshold: float, runtime: Runtime
) -> RelatedPairs:
    """The pairs whose `measure` on all these variants reaches `threshold`. No samples x samples array is made."""
    expected = _expected_sharing(genotypes)
    planes = _planes(genotypes)

    def search(block: tuple[slice, slice]) -> tuple[Indices, Indices, Counts]:
        firsts, seconds = block
        runtime.report(1 - (1 - firsts.start / len(planes)) ** 2, "Comparing pairs of samples")
        counts = kinship.count_block(planes[firsts], planes[seconds])
        values = kinship.king_robust(counts) if measure == "kinship" else kinship.pi_hat(counts, expected)
        found = np.flatnonzero(values >= threshold)
        first, second = np.divmod(found, seconds.stop - seconds.start)
        first, second = first + firsts.start, second + seconds.start
        return first[first < second], second[first < second], counts[found[first < second]]

    upper_triangle = (
        (firsts, slice(start, min(start + _BLOCK_SECONDS, len(planes))))
        for firsts in blocks(len(planes), _BLOCK_FIRSTS)
        for start in range(firsts.start, len(planes), _BLOCK_SECONDS)
    )
    first, second, counts = map(np.concatenate, zip(*in_threads(search, upper_triangle), strict=True))
    return _estimates(first, second, counts, expected).take(np.lexsort((second, first)))


def screened_pairs(genotypes: PackedMatrix, min_kinship: float, runtime: Runtime) -> RelatedPairs:
    """As `related_pairs` by kinship, but only pairs that come close on a spread of the variants get all of them."""
    n_variants = genotypes.shape[1]
    if n_variants <= 2 * SCREEN_VARIANTS:
        return related_pairs(genotypes, "kinship", min_kinship, runtime)
    spread = genotypes.take_columns(evenly_spaced(np.arange(n_variants), SCREEN_VARIANTS))
    candidates = related_pairs(spread, "kinship", min_kinship - _SCREEN_MARGIN, runtime.part(0, 0.9))
    if not len(candidates):
        return candidates
    involved, places = np.unique(np.concatenate([candidates.first, candidates.second]), return_inverse=True)
    first, second = np.split(places, 2)
    planes = _planes(genotypes.take_rows(involved))

    def refine(block: slice) -> Counts:
        runtime.report(0.9 + 0.1 * block.start / len(first), "Comparing likely relatives")
        return kinship.count_listed(planes, first[block], second[block])

    counts = np.concatenate(list(in_threads(refine, blocks(len(first), 1 << 13))))
    pairs = _estimates(candidates.first, candidates.second, counts, _expected_sharing(genotypes))
    return pairs.take(pairs.kinship >= min_kinship)


def _estimates(first: Indices, second: Indices, counts: Counts, expected: NDArray[np.float64]) -> RelatedPairs:
    ibs0 = counts[:, 0] / np.maximum(1, counts[:, 1:].sum(axis=1))
    return RelatedPairs(first, second, kinship.king_robust(counts), kinship.pi_hat(counts, expected), ibs0)


def _planes(genotypes: PackedMatrix) -> Words:
    n_samples, n_variants = genotypes.shape
    shape = (n_samples, -(-n_variants // VECTOR_VARIANTS), 3, 8)
    # A load that straddles two cache lines costs twice as much.
    memory = np.empty(int(np.prod(shape)) + 8, np.uint64)
    planes = memory[-memory.ctypes.data % 64 // 8 :][: len(memory) - 8].reshape(shape)
    for_each_block(
        lambda block: kinship.transpose(
            genotypes.stored, genotypes.columns[block], genotypes.rows, block.start // VECTOR_VARIANTS, planes
        ),
        n_variants,
        8 * VECTOR_VARIANTS,
    )
    return planes


def _expected_sharing(genotypes: PackedMatrix) -> NDArray[np.float64]:
    """What `kinship.pi_hat` needs, averaged over variants: alleles drawn without replacement, as in PLINK."""
    none, one, two, _ = genotypes.counts()[:, 0].T.astype(np.float64)
    x, y = 2 * two + one, 2 * none + one
    usable = (x > 0) & (y > 0) & (x + y > 3)
    x, y = x[usable], y[usable]
    x2, y2 = x * (x - 1), y * (y - 1)
    x3, y3 = x2 * (x - 2), y2 * (y - 2)
    three = (x + y) * (x + y - 1) * (x + y - 2)
    four = three * (x + y - 3)
    chances = [
        2 * x2 * y2 / four,
        4 * (x3 * y + x * y3) / four,
        (x3 * (x - 3) + y3 * (y - 3) + 4 * x2 * y2) / four,
        2 * (x2 * y + x * y2) / three,
        (x3 + y3 + x2 * y + x * y2) / three,
    ]
    return np.array([chance.sum() for chance in chances]) / max(1, len(x))
