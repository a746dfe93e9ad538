"""Choosing what a stored model remembers of its training cohort."""

import hashlib
from dataclasses import replace

import numpy as np

from pipelines.data.aligned import Aligned, Floats
from pipelines.data.cohort import Cohort
from pipelines.data.features import Inheritance
from pipelines.data.fingerprints import PANEL_SIZE, Fingerprints
from pipelines.data.matching import Match, match_features
from pipelines.data.matrix import Indices, Matrix, PackedMatrix
from pipelines.data.reference import LEAST_FEATURES, Reference, Spread
from pipelines.model import Model
from pipelines.threads import blocks

_SPREAD_FEATURES = 4096
_CANDIDATES = 20_000
_MOST_ROWS = 2000
_MOST_ROWS_FOR_COMPONENTS = 1000
_MOST_COMPONENTS = 4
_COMMON_SD = 0.42
"""Of the dosage, at an allele frequency of 0.1."""


def remember_training(model: Model, seen: Cohort, seed: int) -> Model:
    """`seen` holds the training and validation rows, with all variants."""
    random = np.random.default_rng(seed)
    genotypes = seen.features.kind == "variant"
    rows = random.permutation(len(seen.samples))[:_MOST_ROWS]
    sample = seen.take_rows(np.sort(rows))
    own = match_features(model.features, seen.features).columns

    # The model's own features come first, since they are the ones that new data are sure to hold.
    drawn = random.choice(len(seen.features), min(_CANDIDATES, len(seen.features)), replace=False)
    own_drawn = random.permutation(own[own >= 0])[: 4 * PANEL_SIZE]
    candidates = np.concatenate([own_drawn, drawn[~np.isin(drawn, own_drawn)]])
    means, sds = _moments(sample.matrix.take_columns(candidates))
    informative = sds >= (_COMMON_SD if genotypes else 1e-6)
    identifying = np.argsort(~informative, kind="stable")[: np.clip(informative.sum(), 32, PANEL_SIZE)]
    identifying = identifying[sds[identifying] > 0]
    diploid = np.isin(seen.features.inheritance[candidates], [Inheritance.AUTOSOMAL, Inheritance.UNPLACED])
    placing = np.flatnonzero(informative & diploid & np.isin(candidates, drawn))
    placing = random.permutation(placing)[: _SPREAD_FEATURES if len(placing) >= LEAST_FEATURES else 0]
    placing = placing[seen.features.take(candidates[placing]).genome_order()]

    extra = np.setdiff1d(candidates[np.union1d(identifying, placing)], own)
    sought = np.concatenate([own, extra])
    order = np.argsort(sought, kind="stable")
    fingerprint_columns, spread_columns = (
        order[np.searchsorted(sought[order], candidates[chosen])] for chosen in (identifying, placing)
    )
    # The salt differs between cohorts, so that two archives cannot be compared for the people they share.
    salt = hashlib.sha256(f"{seed} {seen.samples.id.tolist()}".encode() + means.tobytes()).hexdigest()[:32]
    fingerprints = Fingerprints.of(
        _aligned(seen, candidates[identifying]),
        seen.samples.id,
        salt,
        means[identifying],
        sds[identifying],
        genotypes=genotypes,
    )
    loadings = _components(seen.take_rows(np.sort(rows[:_MOST_ROWS_FOR_COMPONENTS])), candidates[placing], seed)
    spread = Spread.of(_aligned(sample, candidates[placing]), means[placing], sds[placing], loadings)
    reference = Reference(seen.features.take(extra), fingerprint_columns, fingerprints, spread_columns, spread)
    return replace(model, reference=reference)


def _aligned(cohort: Cohort, columns: Indices) -> Aligned:
    return Aligned(cohort.matrix, Match.of_columns(columns))


def _moments(matrix: Matrix) -> tuple[Floats, Floats]:
    """Means and standard deviations. A feature that a fifth of the samples lack gets an SD of 0."""
    means = np.nan_to_num(matrix.means())
    if isinstance(matrix, PackedMatrix):
        counts = matrix.counts()[:, 0, :3]
        called, squares = counts.sum(axis=1), (counts * (np.arange(3) - means[:, None]) ** 2).sum(axis=1)
    else:
        called, squares = np.empty((2, len(means)))
        for block in blocks(len(means), 512):
            centred = matrix.take_columns(block).dense() - means[block].astype(np.float32)
            called[block], squares[block] = (~np.isnan(centred)).sum(axis=0), np.nansum(centred**2, axis=0)
    return means, np.where(called >= 0.8 * matrix.shape[0], np.sqrt(squares / np.maximum(called, 1)), 0)


def _components(cohort: Cohort, columns: Indices, seed: int) -> Floats:
    from pipelines.stats.pca import fit_ancestry

    ancestry = fit_ancestry(cohort, components=_MOST_COMPONENTS, seed=seed, columns=columns)
    return np.empty((len(columns), 0)) if ancestry is None else ancestry.loadings[:, : ancestry.n_structured]
