"""Additive logistic regression of the outcome on each variant or gene in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.features import Features
from pipelines.data.matrix import Indices, Matrix, PackedMatrix
from pipelines.data.training import Labels
from pipelines.errors import InputError
from pipelines.kernels.fit_codes import STATUSES
from pipelines.kernels.newton_logistic import LANES, TILE
from pipelines.kernels.sample_logistic import Null, Results, fit_features
from pipelines.kernels.table_logistic import fit_tables, tail_probabilities
from pipelines.kernels.vector_math import aligned_zeros
from pipelines.runtime import Runtime
from pipelines.stats.null_model import NullModel, fit_null
from pipelines.threads import blocks, for_each_block, in_threads

Floats = NDArray[np.float64]

MAX_EXACT_VALUES = 50_000_000
"""A cohort with no more values than this is fitted exactly throughout."""

_TIE = 1e-9  # chi-squares this close differ only by rounding


@dataclass(frozen=True, eq=False)
class Association:
    """One entry per feature. The floats are NaN where there is no test."""

    n: NDArray[np.int32]
    beta: Floats
    """Log odds ratio per copy of the counted allele, or per unit of expression."""
    se: Floats
    chi2: Floats
    code: NDArray[np.uint8]
    """Indexes `TESTS` and `STATUSES` of `pipelines.kernels.fit_codes`."""
    terms: tuple[str, ...] = ()
    """What was adjusted for."""
    notes: tuple[str, ...] = ()

    @property
    def p(self) -> Floats:
        return self._tails[0]

    @property
    def neg_log10_p(self) -> Floats:
        return self._tails[1]

    @cached_property
    def _tails(self) -> tuple[Floats, Floats]:
        return tails(self.chi2)

    @cached_property
    def tested(self) -> int:
        return len(self.chi2) - int(np.count_nonzero(np.isnan(self.chi2)))

    @cached_property
    def lambda_gc(self) -> float | None:
        """The median chi-square over its expectation without association."""
        if not self.tested:
            return None
        # NaN goes last, so the tested features come first.
        ordered = np.partition(self.chi2.astype(np.float32), self.tested // 2)
        middle = float(ordered[: (self.tested + 1) // 2].max()) + float(ordered[self.tested // 2])
        return middle / 2 / _chi2_at(0.5)

    def status_counts(self) -> dict[str, int]:
        counts = dict.fromkeys(STATUSES, 0)
        for code, status in enumerate(STATUSES):
            counts[status] += int(np.count_nonzero(self.code == code))
        return counts

    def passes(self, threshold: float, columns: Indices | slice = slice(None)) -> NDArray[np.bool_]:
        """Whether p is at most `threshold`."""
        return self.chi2[columns] >= _chi2_at(threshold)

    def ranked(self, features: Features, threshold: float = 1.0, most: int | None = None) -> Indices:
        """The `most` strongest columns with p up to `threshold`, strongest first.

        Ties, as in perfect LD, go by place and id, so that neither column order nor the counted allele matters.
        """
        floor, sample = _chi2_at(threshold), self.chi2[::16]
        if most is not None and len(sample) > most:
            # The whole has at least as many above any level as a part of it has.
            floor = max(floor, np.partition(np.nan_to_num(sample), -most)[-most] * (1 - _TIE))
        columns = np.flatnonzero(self.chi2 >= floor)
        if most is not None and len(columns) > most:
            columns = columns[self.chi2[columns] >= np.partition(self.chi2[columns], -most)[-most] * (1 - _TIE)]
        columns = columns[np.argsort(-self.chi2[columns])]
        chi2 = self.chi2[columns]
        apart = np.diff(chi2, prepend=np.inf) < -_TIE * chi2
        tied = np.flatnonzero(~(apart & np.append(apart[1:], True)))
        if len(tied):
            rivals = features.take(columns[tied])
            keys = np.array(rivals.texts("id"), object), rivals.positions, rivals.chromosomes, np.cumsum(apart)[tied]
            columns[tied] = columns[tied[np.lexsort(keys)]]
        return columns[:most]

    def q_values(self, level: float) -> Floats:
        """Benjamini-Hochberg adjusted p-values up to `level`, NaN above. Only those need sorting."""
        columns = np.flatnonzero(self.p <= level)
        columns = columns[self.p[columns] <= level * len(columns) / max(self.tested, 1)]
        columns = columns[np.argsort(self.p[columns])]
        adjusted = np.minimum.accumulate((self.p[columns] * self.tested / np.arange(1, len(columns) + 1))[::-1])[::-1]
        q = np.full(len(self.p), np.nan)
        q[columns] = np.where(adjusted <= level, adjusted, np.nan)
        return q


def _chi2_at(p: float) -> float:
    return NormalDist().inv_cdf(max(p / 2, 1e-320)) ** 2


def tails(chi2: Floats) -> tuple[Floats, Floats]:
    """p and -log10 p of chi-squares with one degree of freedom."""
    p, neg_log10_p = np.empty(len(chi2)), np.empty(len(chi2))
    for_each_block(lambda block: tail_probabilities(chi2[block], p[block], neg_log10_p[block]), len(chi2), 1 << 16)
    return p, neg_log10_p


def scan(cohort: Cohort, labels: Labels, *, pcs: Floats | None = None, runtime: Runtime | None = None) -> Association:
    """Test each feature, adjusted for the cohort's covariates and for the (samples, components) `pcs`.

    Labels above 0 are cases; unlabelled samples, and those with a feature missing, are left out of its test.
    """
    runtime = runtime or Runtime()
    labelled = labels >= 0
    cohort, cases = cohort.take_rows(labelled), labels[labelled] > 0
    if cases.all() or not cases.any():
        raise InputError("Association tests need both cases and controls.")
    with runtime.timed("null model"):
        null = fit_null(cohort, cases, None if pcs is None else pcs[labelled])
    matrix, cases, count = cohort.matrix.take_rows(null.rows), cases[null.rows], len(cohort.features)
    n, code = np.empty(count, np.int32), np.empty(count, np.uint8)
    beta, se, chi2 = np.empty((3, count))
    fit = _fitter(matrix, cases, null)

    def fit_block(block: slice) -> int:
        fit(matrix.take_columns(block), (n[block], beta[block], se[block], chi2[block], code[block]))
        return block.stop

    size = matrix.block_size // 4 + 1 if null.terms else matrix.block_size
    with runtime.timed("scan"):
        for done in in_threads(fit_block, blocks(count, size)):
            runtime.report(done / count, "Testing association")
    return Association(n, beta, se, chi2, code, null.terms, null.notes)


def _fitter(matrix: Matrix, cases: NDArray[np.bool_], null: NullModel) -> Callable[[Any, Results], None]:
    """A function of a block of `matrix` and of that block's result arrays."""
    if isinstance(matrix, PackedMatrix) and not null.terms:
        return lambda block, results: fit_tables(block.counts(cases, 2), *results)
    prepared = _prepared(null, cases)
    always_exact = not null.terms or matrix.shape[0] * matrix.shape[1] <= MAX_EXACT_VALUES
    no_genotypes, no_values = PackedMatrix.of(np.empty((0, 0), np.uint8), 0).stored, np.empty((0, 0), np.float32)

    def fit(block: Matrix, results: Results) -> None:
        if isinstance(block, PackedMatrix):
            fit_features(block.compact().stored, no_values, prepared, always_exact, results)
        else:
            fit_features(no_genotypes, np.ascontiguousarray(block.dense().T), prepared, always_exact, results)

    return fit


def _prepared(null: NullModel, cases: NDArray[np.bool_]) -> Null:
    risk = 1 / (1 + np.exp(-null.log_odds))
    weights, residuals = risk * (1 - risk), cases - risk
    design = null.design @ np.linalg.inv(np.linalg.qr(null.design * np.sqrt(weights)[:, None], mode="r"))

    def padded(values: Floats, row_multiple: int = 1) -> NDArray[np.float32]:
        rows, columns = values.shape
        out = aligned_zeros((rows + -rows % row_multiple, columns + -columns % LANES), np.float32)
        out[:rows, :columns] = values
        return out

    projections = padded(np.vstack([design.T * weights, residuals]), TILE)
    lines = padded(np.vstack([2.0 * cases - 1, null.log_odds, weights, residuals]))
    return Null(len(cases), int(cases.sum()), padded(design.T), padded(design), projections, *lines)
