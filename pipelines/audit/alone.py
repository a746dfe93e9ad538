"""How well the outcome follows from how samples were handled: their missing values, or their batch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates, model_inputs
from pipelines.data.matrix import DenseMatrix, Indices, PackedMatrix
from pipelines.data.roles import Subjects
from pipelines.data.training import Labels
from pipelines.evaluation.metrics import Scored
from pipelines.fitted.form import Values, apply_all
from pipelines.learners.logistic import Logistic
from pipelines.qc.calls import is_autosomal
from pipelines.runtime import Runtime
from pipelines.split import Rows, Split, groups_of
from pipelines.stats.sample_stats import count_calls
from pipelines.threads import blocks, in_threads

PATTERN_FEATURES = 500
_PRIOR_SAMPLES = 2
"""A batch's shares of the classes are drawn towards the cohort's, as if by this many more samples."""

Outcome = list[Scored] | str
"""The rows of each test set, or why there are none."""


def missingness_alone(subjects: Subjects, splits: Sequence[Split], runtime: Runtime) -> dict[str, Outcome]:
    """From each sample's share of missing values, and from that share with which values they are."""
    cohort, calls = _calls(subjects.cohort)
    rates = count_calls(calls, runtime.part(0, 0.1)).missing / len(cohort.features)
    if not rates.any():
        return dict.fromkeys(("missingness", "missing_rate"), "No value is missing.")
    cohort = replace(cohort, matrix=calls, covariates={"missing": rates})

    def fit(split: Split, part: Runtime) -> tuple[Values, Values]:
        telling = cohort.take_columns(_most_telling(calls.take_rows(split.train), subjects.labels[split.train]))
        pattern = replace(telling, matrix=DenseMatrix.of(np.isnan(telling.matrix.dense())))
        return (
            _ridge(replace(subjects, cohort=pattern), split, part.part(0, 0.9)),
            _ridge(replace(subjects, cohort=pattern.take_columns(slice(0))), split, part.part(0.9, 1)),
        )

    both, rate = zip(*runtime.part(0.1, 1).side_by_side(fit, splits), strict=True)
    return {"missingness": _scored(subjects, splits, both), "missing_rate": _scored(subjects, splits, rate)}


def batch_alone(subjects: Subjects, splits: Sequence[Split], batches: Rows) -> Outcome:
    """A test sample gets the shares of the classes among the other rows of its batch."""
    if not batches.any():
        return "All samples are in one batch."
    if not any(np.isin(batches[split.test], batches[split.inner]).any() for split in splits):
        return "No test sample shares a batch with a training sample."
    probabilities = []
    for split in splits:
        counts = np.zeros((batches.max() + 1, len(subjects.classes)))
        np.add.at(counts, (batches[split.inner], subjects.labels[split.inner]), 1)
        counts += _PRIOR_SAMPLES * counts.sum(axis=0) / len(split.inner)
        probabilities.append((counts / counts.sum(axis=1, keepdims=True))[batches[split.test]])
    return _scored(subjects, splits, probabilities)


def _calls(cohort: Cohort) -> tuple[Cohort, PackedMatrix]:
    """The features that everyone should have, and a packed matrix that lacks the same values."""
    # Women lack the Y chromosome, which is no fault of the assay.
    if cohort.features.kind == "variant" and (autosomal := is_autosomal(cohort.features)).any():
        cohort = cohort.take_columns(autosomal)
    matrix = cohort.matrix
    if isinstance(matrix, PackedMatrix):
        return cohort, matrix
    pieces = in_threads(
        lambda block: PackedMatrix.from_dosages(0 * matrix.take_columns(block).dense()).stored,
        blocks(matrix.shape[1], matrix.block_size),
    )
    return cohort, PackedMatrix.of(np.vstack(list(pieces)), matrix.shape[0])


def _most_telling(calls: PackedMatrix, labels: Labels) -> Indices:
    """The features whose missing values differ most between the classes, by chi-square."""
    missing, sizes = calls.counts(labels)[:, :, 3], np.bincount(labels)
    share = missing.sum(axis=1) / len(labels)
    varying = np.flatnonzero((share > 0) & (share < 1))
    expected = np.outer(share[varying], sizes)
    chi2 = ((missing[varying] - expected) ** 2 / expected).sum(axis=1) / (1 - share[varying])
    return np.sort(varying[np.argsort(-chi2, kind="stable")[:PATTERN_FEATURES]])


def _ridge(subjects: Subjects, split: Split, runtime: Runtime) -> Values:
    training = split.training(subjects, seed=0)
    (fitted,) = Logistic().fit(training, runtime)
    return apply_all(fitted.forms, model_inputs(fit_covariates(training.cohort), subjects.cohort.take_rows(split.test)))


def _scored(subjects: Subjects, splits: Sequence[Split], by_split: Sequence[Values]) -> list[Scored]:
    groups = groups_of(subjects)
    return [
        Scored(subjects.labels[split.test], shares, shares.argmax(axis=1).astype(np.int8), groups[split.test])
        for split, shares in zip(splits, by_split, strict=True)
    ]
