"""Training rows made in memory."""

from dataclasses import replace

import numpy as np

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.training import Training
from pipelines.fitted.form import apply_all
from pipelines.learners.learner import inputs_of
from pipelines.runtime import Runtime


def random_dosages(n_samples, n_variants):
    random = np.random.default_rng(0)
    dosages = random.binomial(2, random.uniform(0.2, 0.8, n_variants), (n_samples, n_variants)).astype(np.float32)
    return np.where(random.random(dosages.shape) < 0.02, np.float32("nan"), dosages)


def training_of(dosages, labels, chromosomes=None, covariates=None):
    """The last quarter are validation rows."""
    n_samples, n_variants = dosages.shape
    chromosomes = chromosomes or ["1"] * n_variants
    features = Features.of(
        [f"v{index}" for index in range(n_variants)],
        chrom=chromosomes,
        pos=[0 if name == "0" else index + 1 for index, name in enumerate(chromosomes)],
        counted_allele=["A"] * n_variants,
        other_allele=["G"] * n_variants,
    )
    samples = Samples.of(list(map(str, range(n_samples))))
    cohort = Cohort(samples, features, PackedMatrix.from_dosages(dosages), covariates or {})
    labels, fitting, held = labels.astype(np.int8), slice(3 * n_samples // 4), slice(3 * n_samples // 4, None)
    groups = np.arange(n_samples)[fitting]
    return Training(cohort.take_rows(fitting), labels[fitting], groups, cohort.take_rows(held), labels[held], seed=0)


def rewritten(training):
    """The same data from a file that lists its variants in another order and counts their other allele."""

    def turned(cohort):
        columns = cohort.features.table.to_pydict()
        columns["counted_allele"], columns["other_allele"] = columns["other_allele"], columns["counted_allele"]
        features = Features.of(columns.pop("id"), **columns)
        return replace(cohort, features=features, matrix=PackedMatrix.from_dosages(2 - cohort.matrix.dense()))

    training = replace(training, cohort=turned(training.cohort), validation=turned(training.validation))
    return training.take_columns(np.random.default_rng(0).permutation(len(training.cohort.features)))


def risks(learner, training):
    """Of the validation rows."""
    (fitted,) = learner.fit(training, Runtime())
    return apply_all(fitted.forms, inputs_of(training.take_columns(np.array(fitted.columns)))[1])[:, 1]
