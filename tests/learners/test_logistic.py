from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pipelines.data.covariates import fit_covariates, model_inputs
from pipelines.data.training import Training
from pipelines.fitted.form import apply_all
from pipelines.learners.logistic import Logistic, fit_ridge
from pipelines.runtime import Runtime


def test_a_strong_covariate_is_not_drowned_by_many_idle_variants(small_dataset):
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, len(small_dataset.cohort.samples))
    labels = (age + rng.normal(0, 5, len(age)) > 50).astype(np.int8)
    cohort = replace(small_dataset.cohort, covariates={"age": age})
    train, validation, test = np.array_split(np.arange(len(age)), 3)
    training = Training(
        cohort.take_rows(train), labels[train], train, cohort.take_rows(validation), labels[validation], 0
    )
    (fitted,) = Logistic().fit(training, Runtime())
    risk = apply_all(fitted.forms, model_inputs(fit_covariates(training.cohort), cohort.take_rows(test)))[:, 1]
    assert roc_auc_score(labels[test], risk) > roc_auc_score(labels[test], age[test]) - 0.02


def test_ridge_on_indicators_of_rare_cells_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    cells = rng.choice(5, 2000, p=[0.7, 0.2, 0.08, 0.015, 0.005])
    inputs, labels = np.eye(5)[cells], (rng.random(2000) < 0.1 + 0.2 * cells).astype(np.int8)
    expected = LogisticRegression(C=1.5**2, tol=1e-9).fit(inputs, labels).predict_proba(np.eye(5))
    np.testing.assert_allclose(fit_ridge(inputs, labels, 2, 1.5).apply(np.eye(5)), expected, atol=0.005)
