"""Some of the training rows, with what several routes need to know of them. Each thing is worked out once."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from pipelines.data.covariates import code_covariates, fit_covariates
from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.errors import InputError
from pipelines.fitted.form import Values
from pipelines.inner_folds import inner_folds
from pipelines.learners.logistic import COVARIATE_VARIANCE
from pipelines.search.settings import Search
from pipelines.stats.association import Association, scan
from pipelines.stats.differential_expression import analyse_variance
from pipelines.stats.penalised import fit_penalised, logits_of, targets_of
from pipelines.stats.sample_stats import evenly_spaced
from pipelines.stats.spectrum import Spectrum
from pipelines.stats.standardised import Standardised
from pipelines.steps.association import AssociationSelection

T = TypeVar("T")

MOST_VALUES = 1 << 27
"""Of a dense matrix that a route holds: half a gigabyte."""
_FEWEST_SELECTED = 1000
_SELECTED_VALUES = 1 << 25
"""Were more rows always given more features, time would grow with the square of the rows."""
_NEARLY_THE_SAME = AssociationSelection(thresholds=(1.0,), clump_r2=0.9)
_STOPPING_FOLDS = 8


class _Remembering:
    def __init__(self) -> None:
        self.known: dict[str, Any] = {}
        self.working = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Another worker is quicker to work out what it needs than to be sent all that is known."""
        return vars(self) | {"known": {}}


def _once(work: Callable[[Any], T]) -> Callable[[Any], T]:
    """`cached_property` has one lock for all instances before Python 3.12, and none from then on."""

    @wraps(work)
    def remembered(self: _Remembering) -> T:
        with self.working:
            if work.__name__ not in self.known:
                self.known[work.__name__] = work(self)
            return self.known[work.__name__]

    return remembered


class Pool(_Remembering):
    """All the training rows. What is kept here reads no label, so every inner fold may share it.

    Ancestry is adjusted for if `training` has it.
    """

    def __init__(self, training: Training, search: Search) -> None:
        super().__init__()
        self.training = training
        self.coding = fit_covariates(training.cohort)
        self.covariates = code_covariates(self.coding, training.cohort)
        self.selected_features = search.selected_features
        self._ridge_features = min(search.ridge_features, MOST_VALUES // len(training.labels))

    def whole(self) -> "Fold":
        return Fold(self, np.arange(len(self.training.labels)))

    @_once
    def spread_columns(self) -> Indices:
        return np.sort(evenly_spaced(self.training.cohort.features.genome_order(), self._ridge_features))

    @_once
    def spectrum(self) -> Spectrum:
        """Of `spread_columns`."""
        return Spectrum.of(self.training.cohort.matrix.take_columns(self.spread_columns()))


class Fold(_Remembering):
    """The rows of a pool that one fit may learn from."""

    def __init__(self, pool: Pool, rows: Indices, stopping: Indices | None = None) -> None:
        super().__init__()
        self.pool, self.rows = pool, rows
        whole, cohort = pool.training, replace(pool.training.cohort, coding=pool.coding)
        # Without stopping rows, a learner that checks itself on validation rows gets a few of its own.
        stopping = rows[:8] if stopping is None else stopping
        self.training = Training(
            cohort.take_rows(rows),
            whole.labels[rows],
            whole.groups[rows],
            cohort.take_rows(stopping),
            whole.labels[stopping],
            whole.seed,
            whole.classes,
            whole.binary,
        )
        self.targets = targets_of(self.training.labels, len(whole.classes))
        self.covariates = pool.covariates[rows]

    @_once
    def covariate_model(self) -> tuple[Values, Values]:
        """(covariates, targets) weights, and the intercepts."""
        centre, start = self.covariates.mean(axis=0), logits_of(self.targets.mean(axis=0))
        penalty = np.array([self.covariates.shape[1] / COVARIATE_VARIANCE / len(self.rows)])
        offsets = np.broadcast_to(start, self.targets.shape)
        (weights,), (intercepts,) = fit_penalised(self.covariates - centre, self.targets, offsets, l2=penalty)
        return weights, start + intercepts - centre @ weights

    @_once
    def offsets(self) -> Values:
        """(rows, targets) log-odds from the covariates. Features are fitted to what these leave unexplained."""
        weights, intercepts = self.covariate_model()
        return self.covariates @ weights + intercepts

    @_once
    def association(self) -> Association:
        structure = self.pool.training.structure[self.rows]
        return scan(self.training.cohort, self.training.labels, pcs=structure if structure.size else None)

    @_once
    def strongest(self) -> Indices:
        """The columns most associated with the outcome, strongest first. More rows can support more of them."""
        cohort, count = self.training.cohort, len(self.pool.covariates)
        usual = max(_FEWEST_SELECTED, min(count // 2, _SELECTED_VALUES // count))
        most = self.pool.selected_features or max(1, min(usual, MOST_VALUES // count))
        if self.training.binary:
            ranked = _NEARLY_THE_SAME.model_copy(update={"max_variants": most}).strongest(self.association(), cohort)
        else:
            f, p = analyse_variance(cohort.matrix, self.training.labels)
            # Variants in full LD tie, and go by place, not by how the file was written.
            order = cohort.features.genome_order()
            ranked = order[np.lexsort([-f[order], p[order]])][: min(most, int(np.isfinite(f).sum()))]
        if not len(ranked):
            raise InputError("No feature could be tested for association.")
        return ranked

    @_once
    def selected(self) -> Standardised:
        """The values of `strongest`."""
        return Standardised.of(self.training.cohort.matrix.take_columns(self.strongest()))

    @_once
    def with_stopping_rows(self) -> "Fold":
        """A smaller fold whose validation rows had no part in its selection, or they would never say stop."""
        training = self.training
        rows, stopping = inner_folds(training.labels, training.groups, _STOPPING_FOLDS, training.seed)[-1]
        if any(len(set(training.labels[part])) < len(training.classes) for part in (rows, stopping)):
            raise InputError("Too few independent samples to set some aside for stopping.")
        return Fold(self.pool, self.rows[rows], self.rows[stopping])
