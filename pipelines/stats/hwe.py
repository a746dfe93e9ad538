"""Hardy-Weinberg proportions in a cohort that is not one randomly mating population."""

import warnings
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.threads import blocks

_MEDIAN_CHI_SQUARE = 0.4549
_FEWEST_VARIANTS_FOR_INFLATION = 30
_SAMPLES_PER_STRATUM, _MOST_STRATA = 20, 16
_BLOCK = 1 << 14


def ancestry_strata(scores: NDArray[np.float64] | None, n_samples: int) -> Indices:
    """K-means clusters of (samples, components) scores: more than there are populations, to follow admixture."""
    count = 0 if scores is None else min(4 * scores.shape[1], n_samples // _SAMPLES_PER_STRATUM, _MOST_STRATA)
    if scores is None or count < 2:
        return np.zeros(n_samples, np.int64)
    from scipy.cluster.vq import kmeans2

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        return kmeans2(scores, count, minit="++", seed=0)[1].astype(np.int64)


def stratified_chi_square(genotypes: PackedMatrix, strata: Indices) -> NDArray[np.float64]:
    """Heterozygotes against their number expected within strata, with the moments of Levene (1949).

    One degree of freedom; NaN where no stratum has two copies of both alleles. A negative stratum is left out.
    """
    out = np.empty(genotypes.shape[1])
    for block in blocks(len(out), _BLOCK):
        none, one, two, _ = genotypes.take_columns(block).counts(strata).T.astype(np.float64)
        counted, other = 2 * two + one, 2 * none + one
        mean = counted * other / (counted + other - 1)
        variance = mean * ((counted - 1) * (other - 1) / (counted + other - 3) + 1 - mean)
        spread = variance.sum(axis=0)
        out[block] = (one - mean).sum(axis=0) ** 2 / np.where(spread > 1e-9, spread, np.nan)
    return out


def inflation(chi_squares: NDArray[np.float64]) -> float:
    """Genomic control: how far relatives and inbreeding raise the statistic of a typical variant."""
    known = chi_squares[~np.isnan(chi_squares)]
    if len(known) < _FEWEST_VARIANTS_FOR_INFLATION:
        return 1.0
    return max(1.0, float(np.median(known)) / _MEDIAN_CHI_SQUARE)


def critical_chi_square(p: float) -> float:
    return NormalDist().inv_cdf(p / 2) ** 2
