from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate
from sklearn.metrics import roc_auc_score

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.errors import InputError
from pipelines.fitted.convolution import Convolution, OneHot, convolve
from pipelines.learners.convnet import MAX_BRANCHES, Convolutional, branch_columns
from pipelines.runtime import Runtime
from tests.learners.small_training import random_dosages, rewritten, risks, training_of

SMALL = Convolutional(filters=(4, 6), kernel_sizes=(6, 3), branch_units=16, hidden=(16,), learning_rate=5e-3, epochs=12)
CHROMOSOMES = ["1"] * 13 + ["2"] + ["X"] * 2 + ["0"] * 4


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@given(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3))
def test_convolution_is_scipys_correlation(length, taps, n_samples):
    random = np.random.default_rng(0)
    signal, weights = random.normal(size=(length, n_samples, 3)), random.normal(size=(taps, 3, 2))
    padded = np.pad(signal, (((taps - 1) // 2, taps // 2), (0, 0), (0, 0)))
    expected = np.dstack([correlate(padded, weights[:, None, :, index], "valid") for index in range(2)])
    np.testing.assert_allclose(convolve(signal, weights), expected, atol=1e-10)


def test_a_missing_call_is_the_average_genotype_and_a_dosage_lies_between_two():
    dosages = np.array([[0], [0], [1], [2], [np.nan]])
    coding = OneHot.fit(dosages, np.array([False]))
    coded = coding.apply(np.array([[np.nan], [1], [0.25]]))[:, 0] + coding.frequencies
    np.testing.assert_allclose(coded, [[0.5, 0.25, 0.25], [0, 1, 0], [0.75, 0.25, 0]])


def test_the_defaults_are_table_one():
    (branch,) = Convolutional().plan([70])
    assert [(block.filters, block.taps, block.pool) for block in branch] == [(64, 60, 2), (128, 30, 2)]


def test_filters_are_halved_only_to_stay_within_the_work_limit():
    assert [block.filters for block in Convolutional().plan([1000])[0]] == [16, 32]
    assert [block.filters for block in Convolutional(max_work=0).plan([1000])[0]] == [64, 128]


def test_unplaced_variants_and_surplus_contigs_share_a_branch():
    contigs = [f"scaffold{index}" for index in range(100)]
    features = Features.of(
        list(map(str, range(104))), chrom=["chr2", "0", "2", "0", *contigs], pos=[9, 0, 3, 0] + [1] * 100
    )
    branches = branch_columns(features)
    assert len(branches) == MAX_BRANCHES + 1
    assert branches["2"].tolist() == [2, 0]
    assert {1, 3} <= set(branches["other"])
    assert sorted(np.concatenate(list(branches.values()))) == list(range(104))


@pytest.mark.parametrize("pool", [1, 2, 3])
def test_the_folded_network_scores_as_torch_does(torch, pool):
    from pipelines.engines.torch.convolution import ChromosomeNetwork

    dosages = random_dosages(40, 16)
    dosages[:, 3] *= 0.7
    codings = [OneHot.fit(run, np.arange(run.shape[1]) % 2 == 0) for run in np.split(dosages, [13, 14], axis=1)]
    inputs = np.hstack([dosages, np.linspace(-1, 1, 40, dtype=np.float32)[:, None]])
    torch.manual_seed(0)
    module = ChromosomeNetwork(codings, 1, np.array([0.3, 0.3, 0.4]), SMALL.model_copy(update={"pool": pool}))
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(std=0.3)
        module.train()(torch.from_numpy(inputs))
        expected = module.eval()(torch.from_numpy(inputs)).softmax(dim=1).numpy()
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(module.folded().apply(inputs), expected, atol=1e-5)


def test_it_learns_a_heterozygote_effect_on_a_chromosome_of_one_variant(torch):
    dosages = random_dosages(400, 20)
    training = training_of(dosages, dosages[:, 13] == 1, CHROMOSOMES)
    assert roc_auc_score(training.validation_labels, risks(SMALL, training)) > 0.95


def test_covariates_reach_the_dense_layers(torch):
    age = np.random.default_rng(1).normal(50, 10, 400)
    training = training_of(random_dosages(400, 20), age > 50, CHROMOSOMES, {"age": age})
    assert roc_auc_score(training.validation_labels, risks(SMALL, training)) > 0.85


def test_neither_column_order_nor_the_counted_allele_matters(torch):
    dosages = random_dosages(200, 20)
    dosages[:, 5] = np.tile([0, 2], 100)
    training = training_of(dosages, dosages[:, 2] > 0, CHROMOSOMES)
    learner = SMALL.model_copy(update={"epochs": 2})
    np.testing.assert_array_equal(risks(learner, rewritten(training)), risks(learner, training))


def test_a_gpu_trains_a_network_that_agrees_with_the_cpus(torch, monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    dosages = random_dosages(400, 20)
    training = training_of(dosages, dosages[:, 2] > 0, CHROMOSOMES)
    on_gpu = risks(SMALL, training)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert np.corrcoef(on_gpu, risks(SMALL, training))[0, 1] > 0.95


def test_too_large_a_network_and_expression_levels_are_refused():
    genes = Cohort(Samples.of(["a"]), Features.of(["g"], "expression"), DenseMatrix.of(np.ones((1, 1))))
    with pytest.raises(InputError, match="needs genotypes"):
        Convolutional().check(genes)
    pytest.importorskip("torch")
    training = training_of(random_dosages(8, 20), np.arange(8) % 2, CHROMOSOMES)
    with pytest.raises(InputError, match="weights, and the limit"):
        Convolutional(filters=(4096, 4096), max_work=0).fit(training, Runtime())


def test_a_damaged_convolution_is_refused():
    whole = Convolution(np.ones((2, 3, 4)), np.ones((1, 4)))
    for damage in ({"biases": np.ones((1, 1))}, {"weights": np.full((2, 3, 4), np.nan)}, {"pool": -1}):
        with pytest.raises(ValueError, match="Convolution"):
            replace(whole, **damage)
