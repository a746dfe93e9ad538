"""How much each input, and each locus, moves the log-odds of the training rows."""

import numpy as np
from numpy.typing import NDArray

from pipelines.data.aligned import Aligned
from pipelines.data.cohort import Cohort
from pipelines.data.covariates import code_covariates
from pipelines.data.features import Features, Inheritance
from pipelines.data.importance import NO_DIRECTION, NO_LOCUS, Importance
from pipelines.data.matching import match_features
from pipelines.data.matrix import Indices
from pipelines.explain.contributions import contributions_by_class, row_blocks
from pipelines.fitted.form import Values
from pipelines.model import Model

_MOST_ROWS, _FEWEST_ROWS = 500, 32
_MOST_CELLS = 1 << 24
_LEAST_CORRELATION = 0.5
"""Between an input and its contribution, for it to have a direction."""
_MOST_CLUMPS = 300
NEAR, FAR, LEAST_R2 = 250_000, 5_000_000, 0.2
"""A variant joins a clump whose lead is near, or not far and in LD with it. LD in bred animals spans megabases."""


def measure_importance(model: Model, training: Cohort) -> Importance:
    """On a bounded sample of the `training` rows, which hold at least the model's features."""
    n_inputs = len(model.features) + len(model.covariates)
    n_targets = 1 if model.binary else len(model.classes)
    most = np.clip(_MOST_CELLS // max(1, n_inputs * n_targets), _FEWEST_ROWS, _MOST_ROWS)
    sample = training.take_rows(np.sort(np.random.default_rng(0).permutation(len(training.samples))[:most]))
    features = Aligned(sample.matrix, match_features(model.features, sample.features)).dense()
    inputs = np.hstack([features, code_covariates(model.covariates, sample)], dtype=np.float32)

    terms = np.empty((n_targets, *inputs.shape), np.float32)
    for rows in row_blocks(model, len(inputs)):
        terms[:, rows] = [found.terms for found in contributions_by_class(model, inputs[rows])]
    inputs[:, : len(model.features)] -= model.means
    centred = np.nan_to_num(inputs, copy=False)
    sizes = np.abs(terms).mean(axis=(0, 1), dtype=np.float64)
    effects, favoured = _directions(terms, centred)
    loci = np.full(n_inputs, NO_LOCUS, np.int32)
    groups = _group_by_locus(model.features, sizes[: len(model.features)], centred)
    locus_sizes = np.array([np.abs(terms[:, :, group].sum(axis=2)).mean(dtype=np.float64) for group in groups])
    order = np.argsort(-locus_sizes, kind="stable")
    for number, index in enumerate(order):
        loci[groups[index]] = number
    return Importance(len(inputs), sizes, effects, favoured, loci, locus_sizes[order])


def _directions(terms: Values, centred: Values) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    """With several classes, the slope and the class are those of the steepest rise."""
    products = np.einsum("csi,si->ci", terms, centred, dtype=np.float64)
    spreads = np.einsum("si,si->i", centred, centred, dtype=np.float64)
    leading = products.argmax(axis=0), np.arange(len(spreads))
    squares = np.einsum("csi,csi->ci", terms, terms, dtype=np.float64)[leading]
    effects = np.divide(products[leading], spreads, out=np.zeros(len(spreads)), where=spreads > 0)
    steady = products[leading] ** 2 > _LEAST_CORRELATION**2 * spreads * squares
    favoured = effects > 0 if len(terms) == 1 else leading[0]
    return effects, np.where(steady, favoured, NO_DIRECTION).astype(np.int8)


def _group_by_locus(features: Features, sizes: Values, centred: Values) -> list[Indices]:
    """Clumps whose spans overlap are one locus, or a signal in long haplotypes would be split by chance.

    Only a locus's first clump draws others in, so they cannot chain along a chromosome.
    """
    places = (features.chromosomes.astype(np.int64) << 42) + features.positions
    loci: dict[tuple[int, int], list[Indices]] = {}
    for clump in _clumps(features, places, sizes, centred):
        start, end = int(places[clump].min()), int(places[clump].max())
        span = next((span for span in loci if span[0] <= end and start <= span[1]), (start, end))
        loci.setdefault(span, []).append(clump)
    return [np.concatenate(clumps) for clumps in loci.values()]


def _clumps(features: Features, places: Indices, sizes: Values, centred: Values) -> list[Indices]:
    """The most important variant not yet in a clump leads the next one. A variant without a place is in none."""
    free = (features.inheritance != Inheritance.UNPLACED) & (features.positions > 0) & (sizes > 0)
    if features.kind != "variant" or not free.any():
        return []
    by_place = np.argsort(places, kind="stable")
    ordered = places[by_place]
    clumps: list[Indices] = []
    while free.any() and len(clumps) < _MOST_CLUMPS:
        lead = np.where(free, sizes, 0).argmax()
        window = by_place[slice(*ordered.searchsorted([places[lead] - FAR, places[lead] + FAR + 1]))]
        window = window[free[window]]
        own, others = centred[:, lead], centred[:, window]
        linked = (own @ others) ** 2 > LEAST_R2 * (own @ own) * np.einsum("si,si->i", others, others)
        clumps.append(window[linked | (np.abs(places[window] - places[lead]) <= NEAR)])
        free[clumps[-1]] = False
    return clumps
