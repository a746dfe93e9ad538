import numpy as np
from sklearn.svm import LinearSVC

from pipelines.runtime import Runtime
from pipelines.steps.l1 import L1Selection
from tests.learners.small_training import random_dosages, rewritten, training_of


def planted():
    dosages = random_dosages(600, 120)
    liability = np.nan_to_num(dosages[:, [7, 50, 90]], nan=1) @ [1, -1, 1] + np.random.default_rng(1).normal(
        0, 0.7, 600
    )
    dosages[:, 8] = dosages[:, 7]
    return dosages, liability > np.median(liability)


def selected(training, **settings):
    (branch,) = L1Selection(**settings).fit(training, Runtime())
    return set(branch.training.cohort.features.texts("id"))


def test_it_finds_the_causal_variants_among_few_others_whatever_the_order_and_alleles():
    training = training_of(*planted())
    found = selected(training)
    assert {"v50", "v90"} <= found and {"v7", "v8"} & found
    assert len(found) < 40
    assert selected(rewritten(training)) == found


def test_a_fixed_c_selects_what_scikit_learn_does():
    dosages, labels = planted()
    dosages = np.nan_to_num(dosages[:, 9:], nan=1)
    rows = dosages[:450]
    reference = LinearSVC(penalty="l1", dual=False, C=0.015, intercept_scaling=10, tol=1e-6, random_state=0)
    reference.fit((rows - rows.mean(axis=0)) / rows.std(axis=0), labels[:450])
    expected = {f"v{index}" for index in np.flatnonzero(reference.coef_[0])}
    assert selected(training_of(dosages, labels), c=0.015, tune=False) == expected


def test_the_limit_keeps_the_largest_weights():
    dosages, labels = planted()
    assert selected(training_of(dosages[:, 9:], labels), c=0.1, tune=False, max_variants=2) == {"v41", "v81"}


def test_a_variant_that_a_covariate_explains_is_not_selected():
    dosages, labels = planted()
    noise = np.random.default_rng(2).normal(0, 0.05, 600)
    found = selected(training_of(dosages, labels, covariates={"score": np.nan_to_num(dosages[:, 50], nan=1) + noise}))
    assert "v90" in found and "v50" not in found


def test_something_is_kept_unless_nothing_varies():
    dosages, labels = planted()
    assert len(selected(training_of(dosages, labels), c=1e-9)) == 1
    assert not selected(training_of(np.zeros((40, 3)), np.arange(40) % 2))
