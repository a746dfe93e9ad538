"""Ancestry principal components: eigenvectors of the relationship matrix, as in `plink1.9 --pca`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from pipelines.data.ancestry import Ancestry
from pipelines.data.cohort import Cohort
from pipelines.data.features import Inheritance
from pipelines.data.matrix import Indices, Matrix
from pipelines.data.training import Training
from pipelines.kernels.standardise import standardise
from pipelines.stats.ld import prune
from pipelines.stats.sample_stats import evenly_spaced
from pipelines.threads import blocks

Floats = NDArray[np.float64]

MIN_VARIANTS = 200
MIN_SAMPLES = 20
MAX_VARIANTS = 10_000
"""Enough to see groups with Fst 0.001 among a thousand people."""
MAX_EXACT_SAMPLES = 2500

_CANDIDATES = 3 * MAX_VARIANTS
_MIN_FREQUENCY = 0.05
_MIN_CALL_RATE = 0.9
_BLOCK_VALUES = 1 << 22
_KRYLOV_PASSES = 8
_SPARE_DIRECTIONS = 14
_NOISE_MARGIN = 1.2
_LD_SPIKE = 4.0  # the top eigenvalue of eight variants that only just survive pruning together


def fit_ancestry(
    cohort: Cohort, *, components: int = 10, seed: int = 0, columns: Indices | None = None
) -> Ancestry | None:
    """None for expression data, or with too few samples or variants.

    Without `columns`, it uses common, well-called autosomal variants, thinned by LD and spread over the genome.
    """
    if cohort.features.kind != "variant" or len(cohort.samples) < MIN_SAMPLES:
        return None
    fewest = MIN_VARIANTS if columns is None else 2
    columns = _informative_columns(cohort) if columns is None else np.asarray(columns)
    if len(columns) < fewest:
        return None
    genotypes = _Standardised(cohort.matrix.take_columns(columns))
    count = min(components, len(cohort.samples) - 2, np.count_nonzero(genotypes.scales) - 1)
    if count < 1:
        return None
    exact = len(cohort.samples) <= MAX_EXACT_SAMPLES
    eigenvalues, scores, squares = _exact(genotypes, count) if exact else _randomised(genotypes, count, seed)
    real = eigenvalues > 1e-5 * eigenvalues[0]
    eigenvalues, scores = eigenvalues[real], scores[:, real]
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])])
    weighted = (scores * genotypes.weights[:, None]).astype(np.float32)
    correlations = np.vstack([block @ weighted for block in genotypes.blocks()])
    loadings = correlations * genotypes.scales[:, None] / (len(columns) * eigenvalues)
    standing_out = eigenvalues > _noise_ceiling(genotypes.diagonal, eigenvalues, squares, len(columns))
    structured = np.flatnonzero(standing_out & ~_local(correlations))
    n_structured = int(structured.max(initial=-1)) + 1
    return Ancestry(cohort.matrix.columns[columns], genotypes.means, loadings, eigenvalues, scores, n_structured)


def with_ancestry(training: Training) -> Training:
    """With PCs of its own variants, if it can have any. An earlier step's serve unless one of theirs has gone."""
    if training.ancestry and (training.ancestry.columns_in(training.cohort.matrix) >= 0).all():
        return training
    return replace(training, ancestry=fit_ancestry(training.cohort, seed=training.seed))


def _informative_columns(cohort: Cohort) -> Indices:
    order = cohort.features.genome_order()
    inheritance = cohort.features.inheritance[order]
    autosomal = inheritance == Inheritance.AUTOSOMAL
    order = order[autosomal if autosomal.any() else inheritance == Inheritance.UNPLACED]
    # Most variants of a sequenced cohort are rare, so it takes more candidates to find the common ones.
    for candidates in (_CANDIDATES, 10 * _CANDIDATES):
        common = _common(cohort, evenly_spaced(order, candidates))
        if len(common) >= MAX_VARIANTS or len(order) <= candidates:
            break
    common = evenly_spaced(common, _CANDIDATES)
    return evenly_spaced(common[prune(cohort.take_columns(common))], MAX_VARIANTS)


def _common(cohort: Cohort, columns: Indices) -> Indices:
    counts = cohort.take_columns(columns).genotypes().counts()[:, 0]
    called = counts[:, :3].sum(axis=1)
    minor = counts[:, 1] + 2 * np.minimum(counts[:, 0], counts[:, 2])
    # Relative to the typical variant, since uncertain dosages and failed samples lower every call rate.
    well_called = called >= _MIN_CALL_RATE * (np.median(called) if len(called) else 0)
    return columns[well_called & (minor >= 2 * _MIN_FREQUENCY * called)]


class _Standardised:
    """Genotypes as z-scores, a block at a time.

    PLINK averages each pair of samples over the variants called in both. Dividing by the two
    call rates (`weights`) does the same off the diagonal, and leaves a product of matrices.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.means = np.nan_to_num(matrix.means())
        variances = self.means * (1 - self.means / 2)
        self.scales = np.divide(1, np.sqrt(variances), out=np.zeros_like(variances), where=variances > 0)
        called, squares = np.zeros(matrix.shape[0], np.float32), np.zeros(matrix.shape[0])
        for block in self.blocks(called):
            squares += np.einsum("vs,vs->s", block, block)
        self.weights = matrix.shape[1] / np.maximum(called, 1, dtype=np.float64)
        self.diagonal = squares * self.weights / matrix.shape[1]

    def blocks(self, called: NDArray[np.float32] | None = None) -> Iterator[NDArray[np.float32]]:
        """(variants, samples) pieces."""
        n_samples, n_variants = self.matrix.shape
        called = np.zeros(n_samples, np.float32) if called is None else called
        for block in blocks(n_variants, max(_BLOCK_VALUES // n_samples, 64)):
            values = np.ascontiguousarray(self.matrix.take_columns(block).dense().T)
            standardise(values, self.means[block].astype(np.float32), self.scales[block].astype(np.float32), called)
            yield values

    def relationships_times(self, vectors: Floats) -> Floats:
        weights = self.weights[:, None]
        weighted, product = (vectors * weights).astype(np.float32), np.zeros_like(vectors)
        for block in self.blocks():
            product += block.T @ (block @ weighted)
        return product * weights / self.matrix.shape[1] - self.diagonal[:, None] * (weights - 1) * vectors


def _exact(genotypes: _Standardised, count: int) -> tuple[Floats, Floats, float]:
    """Leading eigenvalues and eigenvectors, and the sum of the squares of all eigenvalues."""
    n_samples, n_variants = genotypes.matrix.shape
    upper = np.zeros((n_samples, n_samples), np.float32, order="F")
    for block in genotypes.blocks():
        upper = linalg.blas.ssyrk(1 / n_variants, block.T, beta=1, c=upper, overwrite_c=True)
    upper *= genotypes.weights
    upper *= genotypes.weights[:, None]
    np.fill_diagonal(upper, genotypes.diagonal)
    squares = 2 * np.einsum("ij,ij->", upper, upper, dtype=np.float64) - np.sum(genotypes.diagonal**2)
    values, vectors = linalg.eigh(
        upper, lower=False, subset_by_index=(n_samples - count, n_samples - 1), overwrite_a=True, check_finite=False
    )
    return values[::-1].astype(np.float64), vectors[:, ::-1].astype(np.float64), float(squares)


def _randomised(genotypes: _Standardised, count: int, seed: int) -> tuple[Floats, Floats, float]:
    """As `_exact`, by block Krylov iteration (Musco and Musco 2015), in a few passes over the variants."""
    n_samples, width = genotypes.matrix.shape[0], count + _SPARE_DIRECTIONS
    basis = images = np.empty((n_samples, 0))
    directions = np.random.default_rng(seed).standard_normal((n_samples, width))
    for _ in range(min(_KRYLOV_PASSES, n_samples // width)):
        for _ in range(2):  # once is not enough where the directions are nearly spanned already
            directions = np.linalg.qr(directions - basis @ (basis.T @ directions))[0]
        basis = np.hstack([basis, directions])
        directions = genotypes.relationships_times(directions)
        images = np.hstack([images, directions])
    values, rotation = np.linalg.eigh(basis.T @ images)
    values, vectors = values[: -count - 1 : -1], basis @ rotation[:, : -count - 1 : -1]
    # The first directions were random, so their images sample the rest of the spectrum.
    rest = images[:, :width] - vectors @ (vectors.T @ images[:, :width])
    return values, vectors, float(np.sum(values**2) + np.sum(rest**2) * n_samples / width)


def _noise_ceiling(diagonal: Floats, eigenvalues: Floats, squares: float, n_variants: int) -> Floats:
    """For each eigenvalue, the Marchenko-Pastur edge of the spectrum that follows it, with a margin.

    The spread of that spectrum gives the effective number of variants (Patterson, Price and Reich 2006).
    With many samples, a block of LD can rise above that edge (Baik and Silverstein 2006), and is allowed for.
    """
    remaining = len(diagonal) - 2 - np.arange(len(eigenvalues))
    mean = np.maximum((diagonal.sum() - np.cumsum(eigenvalues)) / remaining, 1e-9)
    spread = np.maximum((squares - np.cumsum(eigenvalues**2)) / remaining / mean**2 - 1, 0)
    ratio = len(diagonal) / n_variants
    spike = _LD_SPIKE * (ratio + 1 / (_LD_SPIKE - 1)) if ratio * (_LD_SPIKE - 1) ** 2 > 1 else 0
    return mean * np.maximum(_NOISE_MARGIN * (1 + np.sqrt(spread)) ** 2, spike)


def _local(correlations: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Whether a twentieth of the variants, side by side, makes a third of a component: long-range LD, not ancestry."""
    running = np.cumsum(correlations.astype(np.float64) ** 2, axis=0)
    span = len(running) // 20 + 1
    return (running[span:] - running[:-span]).max(axis=0) > running[-1] / 3
