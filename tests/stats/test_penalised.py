import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pipelines.data.matrix import DenseMatrix
from pipelines.stats.penalised import fit_penalised, targets_of
from pipelines.stats.spectrum import Spectrum


def cohort(n_samples, n_features, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_samples, n_features)) + random.normal(size=(n_samples, 1))
    labels = random.random(n_samples) < 1 / (1 + np.exp(1 - values[:, 0] + values[:, 1]))
    return values - values.mean(axis=0), labels


def solve(inputs, labels, l1, l2, spreads=None):
    targets = targets_of(labels.astype(np.int8), len(set(labels)))
    return fit_penalised(inputs, targets, 0 * targets, l1=np.array(l1), l2=np.array(l2), spreads=spreads)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_fit_of_a_batch_agrees_with_scikit_learn(n_classes):
    inputs, labels = cohort(300, 30)
    labels = labels * (1 + (n_classes - 2) * (inputs[:, 2] > 0))
    l1, l2 = [0.0, 0.02, 0.05], [0.1, 0.02, 0.0]
    weights, intercepts = solve(inputs, labels, l1, l2)
    for index, (lasso, ridge) in enumerate(zip(l1, l2, strict=True)):
        options = {"C": 1 / 300 / (lasso + ridge), "l1_ratio": lasso / (lasso + ridge), "tol": 1e-8}
        reference = LogisticRegression(solver="saga", max_iter=10_000, **options).fit(inputs, labels)
        np.testing.assert_allclose(weights[index].T, reference.coef_, atol=0.005)
        assert intercepts[index] == pytest.approx(reference.intercept_, abs=0.005)
    assert 0 < np.count_nonzero(weights[2]) < 15


@pytest.mark.parametrize("shape", [(80, 300), (300, 20)])
def test_ridge_on_the_spectrum_is_ridge_on_the_features_even_for_some_of_the_rows(shape):
    values, labels = cohort(*shape)
    values[:, 5] = 0.1
    values[3, 2] = np.nan
    spectrum, rows = Spectrum.of(DenseMatrix.of(values)), np.arange(60)
    (weights,), _ = solve(spectrum.scores[rows], labels[rows], [0], [0.5], spectrum.squares / 60)
    scaled = np.nan_to_num((values - np.nanmean(values, axis=0)) * spectrum.features.scales)
    reference = LogisticRegression(C=1 / 60 / 0.5, tol=1e-8).fit(scaled[rows], labels[rows])
    expected = reference.coef_[0] * spectrum.features.scales
    np.testing.assert_allclose(spectrum.weights_of_features(weights)[:, 0], expected, atol=0.001)
    assert spectrum.features.scales[5] == 0


@pytest.mark.parametrize("n_inputs", range(6))
def test_inputs_of_any_number_and_scale_reach_the_optimum(n_inputs):
    values, labels = cohort(200, 6)
    inputs = (values * [0.01, 1, 0, 100, 1, 1])[:, :n_inputs]
    (weights,), (intercept,) = solve(inputs, labels, [0], [0.01])
    errors = 1 / (1 + np.exp(-inputs @ weights[:, 0] - intercept)) - labels
    slopes = inputs.T @ errors / 200 + 0.01 * weights[:, 0]
    assert np.abs(np.append(slopes / (1 + inputs.std(axis=0)), errors.mean())).max() < 1e-3
