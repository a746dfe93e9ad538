import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pipelines.data.matrix import DenseMatrix
from pipelines.stats.penalised import fit_penalised
from pipelines.stats.spectrum import Spectrum


def cohort(n_samples, n_features, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_samples, n_features)) + random.normal(size=(n_samples, 1))
    labels = random.random(n_samples) < 1 / (1 + np.exp(1 - values[:, 0] + values[:, 1]))
    return values - values.mean(axis=0), labels


def solve(inputs, labels, l1, l2, spreads=None):
    targets = np.tile(labels[:, None], len(l1))
    return fit_penalised(inputs, targets, np.zeros(targets.shape), np.array(l1), np.array(l2), spreads)


def test_each_fit_of_a_batch_agrees_with_scikit_learn():
    inputs, labels = cohort(300, 30)
    l1, l2 = [0.0, 0.02, 0.05], [0.1, 0.02, 0.0]
    weights, intercepts = solve(inputs, labels, l1, l2)
    for index, (lasso, ridge) in enumerate(zip(l1, l2, strict=True)):
        options = {"C": 1 / 300 / (lasso + ridge), "l1_ratio": lasso / (lasso + ridge), "tol": 1e-8}
        reference = LogisticRegression(solver="saga", max_iter=10_000, **options).fit(inputs, labels)
        np.testing.assert_allclose(weights[:, index], reference.coef_[0], atol=0.005)
        assert intercepts[index] == pytest.approx(reference.intercept_[0], abs=0.005)
    assert 0 < np.count_nonzero(weights[:, 2]) < 15


@pytest.mark.parametrize("shape", [(80, 300), (300, 20)])
def test_ridge_on_the_spectrum_is_ridge_on_the_features_even_for_some_of_the_rows(shape):
    values, labels = cohort(*shape)
    values[:, 5] = 0.1
    values[3, 2] = np.nan
    spectrum, rows = Spectrum.of(DenseMatrix.of(values)), np.arange(60)
    weights, _ = solve(spectrum.scores[rows], labels[rows], [0], [0.5], spectrum.squares / 60)
    scaled = np.nan_to_num((values - np.nanmean(values, axis=0)) * spectrum.features.scales)
    reference = LogisticRegression(C=1 / 60 / 0.5, tol=1e-8).fit(scaled[rows], labels[rows])
    expected = reference.coef_[0] * spectrum.features.scales
    np.testing.assert_allclose(spectrum.weights_of_features(weights)[:, 0], expected, atol=0.001)
    assert spectrum.features.scales[5] == 0
