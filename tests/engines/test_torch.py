import numpy as np
import pytest
import torch

from pipelines.data.roles import Roles, assign_roles
from pipelines.engines.h2o.connection import Connection
from pipelines.engines.torch.dense import TorchTrainer, sparsity
from pipelines.errors import InputError
from pipelines.fitted.form import apply_all
from pipelines.fitted.scaling import Scaling
from pipelines.learners.classifier import Classifier
from pipelines.learners.learner import inputs_of
from pipelines.learners.stacked_autoencoder import StackedAutoencoder
from pipelines.runtime import Runtime
from pipelines.split import Split
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask


@pytest.fixture(scope="module")
def training(small_dataset):
    rows = np.arange(len(small_dataset.cohort.samples))
    split = Split(rows[:500], rows[500:], rows[:0])
    return split.training(assign_roles(small_dataset, Roles()), seed=0).take_columns(np.arange(60))


def test_the_sparsity_penalty_is_the_papers_kl_divergence():
    codes = np.random.default_rng(0).random((20, 7)) * 0.6
    mean = codes.mean(axis=0)
    expected = (0.05 * np.log(0.05 / mean) + 0.95 * np.log(0.95 / (1 - mean))).sum()
    assert sparsity(torch.tensor(codes), 0.05, "rectifier").item() == pytest.approx(expected)


def test_the_penalty_brings_the_mean_activation_to_its_target(training):
    inputs = Scaling.unit_range(inputs_of(training)[0]).apply(inputs_of(training)[0])
    pretraining = {"sparsity_beta": 20, "epochs": 150, "average_activation": 0.05}
    learner = StackedAutoencoder(pretraining=pretraining, classifier={"engine": "torch"})
    encoder, row = next(learner.pretrain(TorchTrainer(), inputs, [30], 0, Runtime()))
    np.testing.assert_allclose(encoder.apply(inputs).mean(axis=0), 0.05, atol=0.03)
    assert row["MSE / variance"] < 0.7


def test_the_classifier_starts_from_the_activations_of_the_stack(training):
    learner = StackedAutoencoder(widths=(30, 12), classifier={"epochs": 0, "engine": "torch"})
    inputs, validation = inputs_of(training)
    unit_range = Scaling.unit_range(inputs)
    stack = [layer for layer, _ in learner.pretrain(TorchTrainer(), unit_range.apply(inputs), [30, 12], 0, Runtime())]
    scaling, network = learner.fit(training, Runtime())[-1].forms
    expected = apply_all([unit_range, *stack], validation)
    np.testing.assert_allclose(apply_all([scaling, *network.layers[:2]], validation), expected, atol=1e-5)


def test_the_stored_network_is_the_epoch_with_the_lowest_validation_loss(training):
    live = []
    runtime = Runtime(on_epoch=lambda curve, row: live.append((curve, row)))
    [fitted] = Classifier(engine="torch", hidden=(64,), epochs=30, patience=0).fit(training, runtime)
    assert live == [("1x64", row) for row in fitted.history]
    losses = [row["validation_logloss"] for row in fitted.history]
    probabilities = apply_all(fitted.forms, inputs_of(training)[1])
    stored = -np.log(probabilities[np.arange(101), training.validation_labels]).mean()
    assert len(losses) == 30
    assert stored == pytest.approx(min(losses), abs=1e-5)
    assert min(losses) < losses[-1]


def test_a_network_trained_on_torch_is_shown_in_flow(small_dataset, h2o_address, tmp_path):
    runtime = Runtime(h2o=h2o_address)
    task = TrainTask(recipe="preterm", set={"engine": "torch", "widths": [8], "thresholds": 0.05})
    task.run(Inputs.of(small_dataset), tmp_path, runtime)
    with Connection(h2o_address()) as connection:
        [key] = [key for kind in ("Models", "Frames") for key in connection.keys(kind) if runtime.job in key]
    assert "preterm_p_0.05_stack-8" in key


def test_without_torch_a_job_is_refused_with_the_install_command(small_dataset, monkeypatch):
    monkeypatch.setattr("pipelines.engines.network_settings.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[torch\]"'):
        TrainTask(recipe="preterm", set={"engine": "torch"}).check(Inputs.of(small_dataset))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_and_cpu_agree(training, monkeypatch):
    learner = Classifier(engine="torch", dropout=0, epochs=3, patience=0)
    on_gpu = learner.fit(training, Runtime())[0]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = learner.fit(training, Runtime())[0]
    validation = inputs_of(training)[1]
    np.testing.assert_allclose(apply_all(on_gpu.forms, validation), apply_all(on_cpu.forms, validation), atol=1e-3)
