"""Finding related pairs: KING-robust kinship and PLINK's PI_HAT, from the same counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.data.pairs import Pairs
from pipelines.kernels import kinship
from pipelines.kernels.kinship import VECTOR_VARIANTS, Counts, Words
from pipelines.kernels.vector_math import aligned_zeros
from pipelines.runtime import Runtime
from pipelines.stats.sample_stats import evenly_spaced
from pipelines.threads import blocks, for_each_block, in_threads

SCREEN_VARIANTS = 8192
_SCREEN_MARGIN = 0.04
"""About five standard errors of kinship on `SCREEN_VARIANTS` common variants."""
_BLOCK_FIRSTS, _BLOCK_SECONDS = 64, 2048
_NOISE_SAMPLES = 200
_NOISE_BIAS = 0.55
"""In SD: dividing by the smaller of two counts of heterozygous calls lowers the estimates. From simulated pairs."""
_NORMAL = NormalDist()

_Found = tuple[Indices, Indices, Counts]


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
    by_block = _by_kinship(planes, threshold) if measure == "kinship" else _by_pi_hat(planes, threshold, expected)

    def search(block: tuple[slice, slice]) -> _Found:
        runtime.report(1 - (1 - block[0].start / len(planes)) ** 2, "Comparing pairs of samples")
        first, second, counts = by_block(*block)
        return first[first < second], second[first < second], counts[first < second]

    upper_triangle = (
        (firsts, slice(start, min(start + _BLOCK_SECONDS, len(planes))))
        for firsts in blocks(len(planes), _BLOCK_FIRSTS)
        for start in range(firsts.start, len(planes), _BLOCK_SECONDS)
    )
    first, second, counts = map(np.concatenate, zip(*in_threads(search, upper_triangle), strict=True))
    return _estimates(first, second, counts, expected).take(np.lexsort((second, first)))


def _by_kinship(planes: Words, threshold: float) -> Callable[[slice, slice], _Found]:
    """A sample's heterozygous calls bound the denominator of its kinships, which rules out most pairs cheaply."""
    everyone = np.arange(len(planes))
    reach = np.ceil((2 - 4 * threshold) * kinship.count_listed(planes, everyone, everyone)[:, 2]).astype(np.int64)

    def find(firsts: slice, seconds: slice) -> _Found:
        within = np.empty((firsts.stop - firsts.start, seconds.stop - seconds.start), np.bool_)
        kinship.mark_within(planes[firsts], planes[seconds], (reach[firsts], reach[seconds]), within)
        first, second = _numbered(np.flatnonzero(within), firsts, seconds)
        counts = kinship.count_listed(planes, first, second)
        found = kinship.king_robust(counts) >= threshold
        return first[found], second[found], counts[found]

    return find


def _by_pi_hat(planes: Words, threshold: float, expected: NDArray[np.float64]) -> Callable[[slice, slice], _Found]:
    def find(firsts: slice, seconds: slice) -> _Found:
        counts = kinship.count_block(planes[firsts], planes[seconds])
        found = np.flatnonzero(kinship.pi_hat(counts, expected) >= threshold)
        return *_numbered(found, firsts, seconds), counts[found]

    return find


def _numbered(places: Indices, firsts: slice, seconds: slice) -> tuple[Indices, Indices]:
    first, second = np.divmod(places, seconds.stop - seconds.start)
    return first + firsts.start, second + seconds.start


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


@dataclass(frozen=True)
class KinshipNoise:
    """How the estimates of unrelated pairs scatter. log(1 - 2 kinship) is close to normal, even on few variants."""

    spread: float

    @classmethod
    def of(cls, genotypes: PackedMatrix) -> "KinshipNoise":
        """From how the two halves of the genome disagree: LD shows in that, but ancestry and relatives hardly do."""
        n_samples, n_variants = genotypes.shape
        some = genotypes.take_rows(evenly_spaced(np.arange(n_samples), _NOISE_SAMPLES))
        first, second = map(np.ascontiguousarray, np.triu_indices(some.shape[0], 1))
        one, other = (
            1 - 2 * kinship.king_robust(kinship.count_listed(_planes(some.take_columns(half)), first, second))
            for half in (slice(n_variants // 2), slice(n_variants // 2, None))
        )
        known = (one > 0) & (other > 0)
        # The difference of two halves scatters twice as much as the whole.
        gap = np.median(np.abs(np.log(one[known] / other[known]))) if known.any() else 0.0
        return cls(max(1e-9, float(gap) / _NORMAL.inv_cdf(0.75) / 2))

    def share_reaching(self, level: float) -> float:
        return _NORMAL.cdf(math.log(1 - 2 * level) / self.spread - _NOISE_BIAS)

    def level_reached_by(self, share: float) -> float:
        return (1 - math.exp((_NORMAL.inv_cdf(share) + _NOISE_BIAS) * self.spread)) / 2


def _estimates(first: Indices, second: Indices, counts: Counts, expected: NDArray[np.float64]) -> RelatedPairs:
    ibs0 = counts[:, 0] / np.maximum(1, counts[:, 1:].sum(axis=1))
    return RelatedPairs(first, second, kinship.king_robust(counts), kinship.pi_hat(counts, expected), ibs0)


def _planes(genotypes: PackedMatrix) -> Words:
    n_samples, n_variants = genotypes.shape
    planes = aligned_zeros((n_samples, -(-n_variants // VECTOR_VARIANTS), 3, 8), np.uint64)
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
