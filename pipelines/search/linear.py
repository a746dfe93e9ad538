"""The routes that give one weight to each feature."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.errors import InputError
from pipelines.fitted.form import Values
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted
from pipelines.learners.logistic import as_network
from pipelines.search.fold import Fold
from pipelines.stats.penalised import fit_penalised, probabilities_of
from pipelines.stats.standardised import Standardised
from pipelines.steps.association import AssociationSelection

_PRIOR_VARIANCES = (0.1, 0.5, 2.5, 12.0, 60.0)
"""Of the log-odds that all of a ridge's features are expected to explain between them."""
_LASSO_SHARES = (0.8, 0.6, 0.45, 0.33, 0.22, 0.13, 0.06)
"""Of the L1 penalty at which the first feature enters."""
_RIDGE_PER_LASSO = (1.0, 10.0)
_TOP_SIZES = (3, 10, 30, 100, 300, 1000, 10_000)
_CLUMPING = AssociationSelection(thresholds=(5e-8, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2), clump_r2=0.1, clump_kb=1000)
_EXPRESSION_PCS = 5
_PC_VARIANCE = 2.0
_LARGEST_SPECTRUM = 4000
_MOST_STEPS = 150
"""Only the weakest penalties on correlated inputs need more, and stopping them early is itself a mild penalty."""


def covariates_only(fold: Fold) -> list[Fitted]:
    """Without covariates, the share of each class."""
    nothing = np.empty((0, fold.targets.shape[1]))
    return _as_fitted(["logistic"], np.empty(0, np.int64), np.empty(0), [nothing], [fold.covariate_model()])


def principal_components(fold: Fold, *, with_covariates: bool) -> list[Fitted]:
    """Ancestry PCs, those that stand out from noise if any do. Of expression data, the first five."""
    pool = fold.pool
    scores: Values
    if pool.training.cohort.features.kind == "expression":
        columns, spectrum = pool.spread_columns(), pool.spectrum()
        scores, means = spectrum.scores[:, :_EXPRESSION_PCS], spectrum.features.means
        loadings = spectrum.weights_of_features(np.eye(scores.shape[1]))
    elif ancestry := pool.training.ancestry:
        count = ancestry.n_structured or len(ancestry.eigenvalues)
        columns, means = ancestry.columns_in(pool.training.cohort.matrix), ancestry.means
        scores, loadings = ancestry.scores[:, :count], ancestry.loadings[:, :count]
    else:
        raise InputError("There are too few common variants or samples to measure ancestry.")
    spreads, count = scores.std(axis=0), scores.shape[1]
    by_covariates, intercepts = fold.covariate_model()
    offsets = fold.offsets()
    if not with_covariates:
        by_covariates, intercepts, offsets = 0 * by_covariates, 0 * intercepts, 0 * offsets
    penalty = np.array([count / _PC_VARIANCE / len(fold.rows)])
    (weights,), (shifts,) = fit_penalised(scores[fold.rows] / spreads, fold.targets, offsets, l2=penalty)
    rest = by_covariates, intercepts + shifts
    return _as_fitted([f"{count} PCs"], columns, means, [loadings / spreads @ weights], [rest])


def polygenic_score(fold: Fold) -> list[Fitted]:
    """Clumping plus thresholding: standardised features weighted by their z, at each p-value threshold."""
    if not fold.training.binary:
        raise InputError("A polygenic score needs a two-class outcome.")
    cohort, result = fold.training.cohort, fold.association()
    leaders = _CLUMPING.strongest(result, cohort)
    if not len(leaders):
        leaders = fold.strongest()[:1]
    means, scales = _moments(fold, leaders)
    share = float(fold.targets.mean())
    z = np.sign(result.beta[leaders]) * np.sqrt(result.chi2[leaders])
    weights = (z / np.sqrt(len(fold.rows) * share * (1 - share)) * scales)[:, None]
    fits = []
    for limit in _CLUMPING.thresholds:
        # The strongest feature always counts, so that each threshold gives a score in every fold.
        count = max(1, int(result.passes(limit, leaders).sum()))
        own = [weights[:count]], [fold.covariate_model()]
        fits += _as_fitted([f"p<{limit:g}"], leaders[:count], means[:count], *own)
    return fits


def ridge(fold: Fold) -> list[Fitted]:
    """Every feature at once, as in a mixed model's best linear predictor."""
    pool = fold.pool
    columns = pool.spread_columns()
    if min(len(columns), len(pool.covariates)) > _LARGEST_SPECTRUM:
        raise InputError(f"With over {_LARGEST_SPECTRUM:,} samples and features, top-ridge takes its place.")
    spectrum = pool.spectrum()
    l2 = len(columns) / np.array(_PRIOR_VARIANCES) / len(fold.rows)
    weights, rest = _fit(fold, spectrum.scores[fold.rows], l2, spreads=spectrum.squares / len(fold.rows))
    by_feature = np.hsplit(spectrum.weights_of_features(np.hstack(weights)), len(weights))
    names = [f"prior variance {variance:g}" for variance in _PRIOR_VARIANCES]
    return _as_fitted(names, columns, spectrum.features.means, by_feature, rest)


def top_ridge(fold: Fold) -> list[Fitted]:
    """The features with the lowest p-values, with jointly fitted weights."""
    columns, selected = fold.strongest(), fold.selected()
    fits = []
    for size, smaller in zip(_TOP_SIZES, (0, *_TOP_SIZES), strict=False):
        if smaller >= len(columns):
            break
        top, variances = slice(size), np.array(_PRIOR_VARIANCES[::2])
        l2 = len(columns[top]) / variances / len(fold.rows)
        weights, rest = _fit(fold, selected.values[:, top], l2)
        names = [f"top {size:,}, prior variance {variance:g}" for variance in variances]
        raw = [each * selected.scales[top, None] for each in weights]
        fits += _as_fitted(names, columns[top], selected.means[top], raw, rest)
    return fits


def elastic_net(fold: Fold) -> list[Fitted]:
    columns, selected = fold.strongest(), fold.selected()
    errors = (fold.targets - probabilities_of(fold.offsets())).astype(np.float32)
    first = np.abs(selected.values.T @ errors).max(axis=0).min() / len(fold.rows)
    grid = [(share, ratio) for ratio in _RIDGE_PER_LASSO for share in _LASSO_SHARES]
    l1, ratios = np.array(grid).T * [[first], [1]]
    weights, rest = _fit(fold, selected.values, l1 * ratios, l1)
    fits = []
    for (share, ratio), each, others in zip(grid, weights, rest, strict=True):
        used = each.any(axis=1)
        raw = [each[used] * selected.scales[used, None]]
        name = f"L1 at {share:g} of the largest, L2 {ratio:g} times that"
        fits += _as_fitted([name], columns[used], selected.means[used], raw, [others])
    return fits


def _moments(fold: Fold, columns: Indices) -> tuple[Values, Values]:
    """`Standardised` means and scales, without holding the values."""

    def parts() -> Iterator[tuple[Values, Values]]:
        for block in np.array_split(columns, len(columns) // 1000 + 1):
            part = Standardised.of(fold.training.cohort.matrix.take_columns(block))
            yield part.means, part.scales

    means, scales = zip(*parts(), strict=True)
    return np.concatenate(means), np.concatenate(scales)


def _fit(
    fold: Fold, inputs: Values, l2: Values, l1: Values | float = 0, spreads: Values | None = None
) -> tuple[list[Values], list[tuple[Values, Values]]]:
    """For each pair of penalties, the (inputs, targets) weights; and the covariates' weights with the intercepts."""
    weights, shifts = fit_penalised(
        inputs, fold.targets, fold.offsets(), l2=l2, l1=l1, spreads=spreads, most_steps=_MOST_STEPS
    )
    by_covariates, intercepts = fold.covariate_model()
    return list(weights), [(by_covariates, intercepts + shift) for shift in shifts]


def _as_fitted(
    names: Sequence[str],
    columns: Indices,
    means: Values,
    weights: Sequence[Values],
    rest: Sequence[tuple[Values, Values]],
) -> list[Fitted]:
    """`weights` are those of the values less `means`. The fits share one first form, which is then applied once."""
    centring = centred_on(np.append(means, np.zeros(len(rest[0][0]))))
    return [
        Fitted(name, (centring, as_network(np.vstack([own, by_covariates]).T, intercepts)), columns=columns)
        for name, own, (by_covariates, intercepts) in zip(names, weights, rest, strict=True)
    ]


def centred_on(means: Values) -> Scaling:
    return Scaling(means, means, np.ones(len(means)))
