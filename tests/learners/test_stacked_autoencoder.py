import numpy as np
import pytest

from pipelines.data.roles import Roles, assign_roles
from pipelines.engines.h2o.networks import H2OTrainer
from pipelines.engines.h2o.workspace import open_workspace
from pipelines.errors import InputError
from pipelines.fitted.form import apply_all
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import inputs_of
from pipelines.learners.stacked_autoencoder import StackedAutoencoder
from pipelines.runtime import Runtime
from pipelines.split import Split


@pytest.fixture(scope="module")
def training(small_dataset):
    rows = np.arange(len(small_dataset.cohort.samples))
    split = Split(rows[:500], rows[500:], rows[:0])
    return split.training(assign_roles(small_dataset, Roles()), seed=0).take_columns(np.arange(60))


def test_the_classifier_starts_from_the_activations_of_the_stack(training, h2o_address):
    learner = StackedAutoencoder(widths=(30, 20, 12), stack_dropout=0.4, classifier={"epochs": 0})
    runtime = Runtime(h2o=h2o_address, flow_name="start")
    inputs, validation = inputs_of(training)
    unit_range = Scaling.unit_range(inputs)
    with open_workspace(runtime) as workspace:
        stack = [
            layer
            for layer, _ in learner.pretrain(H2OTrainer(workspace), unit_range.apply(inputs), [30, 20, 12], 0, runtime)
        ]
        scaling, network = learner.fit(training, runtime)[-1].forms
        [model] = [key for key in workspace.connection.keys("Models") if key.endswith(f"stack-12_{runtime.job}")]
        frame = workspace.upload(scaling.apply(validation))
        for depth in (1, 2, 3):
            expected = apply_all([unit_range, *stack[:depth]], validation)
            assert expected.std() > 0.05
            np.testing.assert_allclose(apply_all([scaling, *network.layers[:depth]], validation), expected, atol=1e-5)
            # What H2O itself computes in that layer, which it scales by 1 - dropout.
            features = workspace.new_key()
            request = {"deep_features_hidden_layer": depth - 1, "predictions_frame": features}
            started = workspace.connection.call(f"POST /4/Predictions/models/{model}/frames/{frame}", request)
            list(workspace.connection.follow(started))
            np.testing.assert_allclose(workspace.download(features) / 0.6, expected, atol=1e-5)


def test_wide_layers_are_skipped_and_each_other_one_is_reported(training, h2o_address):
    fits = StackedAutoencoder(widths=(100, 60, 30, 10), classifier={"epochs": 1}).fit(
        training, Runtime(h2o=h2o_address)
    )
    assert [fitted.name for fitted in fits] == ["stack-30", "stack-10"]
    assert [len(layer.biases) for layer in fits[1].forms[1].layers] == [30, 10, 10, 10, 10, 10, 2]
    [finding] = fits[0].findings
    assert "60 inputs: 100, 60" in finding.text
    assert [(row["inputs"], row["units"]) for row in finding.table] == [(60, 30), (30, 10)]
    assert all(0 < row["MSE / variance"] < 1 and row["mean activation"] > 0 for row in finding.table)


def test_the_sparsity_term_lowers_the_mean_activation(training, h2o_address):
    runtime = Runtime(h2o=h2o_address)
    inputs = Scaling.unit_range(inputs_of(training)[0]).apply(inputs_of(training)[0])
    with open_workspace(runtime) as workspace:
        dense, sparse = (
            next(
                StackedAutoencoder(pretraining={"sparsity_beta": beta, "epochs": 10}).pretrain(
                    H2OTrainer(workspace), inputs, [30], 0, runtime
                )
            )[1]
            for beta in (0, 3)
        )
    assert sparse["mean activation"] < 0.7 * dense["mean activation"]


def test_with_fewer_inputs_than_any_width_a_plain_classifier_is_trained(training, h2o_address):
    [fitted] = StackedAutoencoder(classifier={"epochs": 1}).fit(
        training.take_columns(np.arange(5)), Runtime(h2o=h2o_address)
    )
    assert fitted.name == "4x10"
    assert "none was pretrained" in fitted.findings[0].text


def test_rates_are_refused_where_torch_would_ignore_them():
    with pytest.raises(InputError, match="the torch engine would ignore rates"):
        StackedAutoencoder.parse({"widths": 8, "rates": 0.1, "classifier": {"engine": "torch", "adaptive_rate": False}})


def test_emphasis_scales_each_input_by_its_squared_correlation_with_the_outcome(training):
    inputs = inputs_of(training)[0]
    plain = Scaling.standard(inputs)
    squares = np.array([np.corrcoef(column, training.labels)[0, 1] ** 2 for column in plain.apply(inputs).T])
    stretch = plain.emphasising(inputs, training.labels, 2).factor / plain.factor
    np.testing.assert_allclose(stretch, squares / np.sqrt((squares**2).mean()), rtol=1e-6)
