import numpy as np
import pytest
from scipy.stats import f_oneway, false_discovery_control
from sklearn.decomposition import PCA

from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.stats.components import leading_components
from pipelines.stats.differential_expression import Screen, analyse_variance


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("store", [DenseMatrix.of, PackedMatrix.from_dosages])
def test_f_and_p_equal_scipys_on_the_samples_with_a_value(classes, store):
    random = np.random.default_rng(classes)
    labels = (np.arange(41) % classes).astype(np.int8)
    values = random.integers(3, size=(41, 12)).astype(float)
    values[random.random(values.shape) < 0.1] = np.nan
    expected = f_oneway(*(values[labels == label] for label in range(classes)), nan_policy="omit")
    np.testing.assert_allclose(analyse_variance(store(values), labels), expected, rtol=1e-8, atol=1e-12)


def test_constant_and_mostly_missing_genes_are_not_tested_and_a_perfect_one_leads():
    labels = np.repeat([0, 1], 5).astype(np.int8)
    noise = np.random.default_rng(0).normal(size=10)
    values = np.column_stack([np.full(10, 7.1), np.where(noise > 0, noise, np.nan), noise * np.nan, noise, labels])
    assert Screen().select(DenseMatrix.of(values), labels).selected.tolist() == [4, 3]


def test_the_discoveries_go_on_within_the_limits():
    labels = np.repeat([0, 1], 20).astype(np.int8)
    values = np.random.default_rng(0).normal(size=(40, 300)) + 1.5 * labels[:, None] * (np.arange(300) < 30)
    matrix = DenseMatrix.of(values)
    found = Screen(min_genes=1).select(matrix, labels)
    assert set(found.selected) == set(np.flatnonzero(false_discovery_control(found.p) <= 0.05))
    assert len(Screen(min_genes=100).select(matrix, labels).selected) == 100
    assert len(Screen(max_genes=10).select(matrix, labels).selected) == 10


@pytest.mark.parametrize("shape", [(30, 200), (200, 30), (200, 6)])
def test_components_equal_scikit_learns_and_stop_at_the_count_or_the_share(shape):
    values = np.random.default_rng(0).normal(size=shape)
    values -= values.mean(axis=0)
    weights, kept = leading_components(values, 10, 0.8)
    count = min(10, PCA(0.8).fit(values).n_components_)
    reference = PCA(count, svd_solver="full").fit(values)
    scores = reference.transform(values)
    np.testing.assert_allclose(np.abs(values @ weights.T), np.abs(scores / scores.std(axis=0)), atol=1e-8)
    assert kept == pytest.approx(reference.explained_variance_ratio_)
