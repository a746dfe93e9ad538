import io
import zipfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from pipelines.data.roles import Roles, assign_roles
from pipelines.engines.h2o import keys
from pipelines.engines.h2o.connection import Connection, cloud_problem
from pipelines.engines.h2o.publish import publish_network
from pipelines.engines.h2o.weights import read_weights
from pipelines.engines.h2o.workspace import open_workspace
from pipelines.errors import EngineError
from pipelines.fitted.network import Layer, Network
from pipelines.fitting import fit_recipe
from pipelines.learners.automl import AutoMl
from pipelines.recipe import load_preset
from pipelines.runtime import H2OAddress, Runtime
from pipelines.scoring.mojo import write_mojo
from pipelines.split import Split


@pytest.fixture(scope="module")
def training(small_dataset):
    subjects = assign_roles(small_dataset, Roles(covariates=("genetic_value", "sex"), categorical=("sex",)))
    rows = np.arange(len(subjects.labels))
    return Split(rows[:500], rows[500:], rows[:0]).training(subjects, seed=0)


@pytest.fixture
def keys_of(h2o_address):
    def keys_of(runtime):
        with Connection(h2o_address()) as connection:
            return [key for kind in ("Models", "Frames") for key in connection.keys(kind) if runtime.job in key]

    return keys_of


def first_of(board):
    """The learner's candidate, whether or not it beats the covariates alone."""
    return next(iter(board.candidates.values()))


def baseline(**overrides):
    return load_preset("preterm-baseline").overridden({"thresholds": 0.05, "epochs": 3, **overrides})


def linear():
    return load_preset("linear").overridden({"thresholds": 0.05})


def test_a_job_leaves_only_its_finished_models_under_readable_names(training, h2o_address, keys_of):
    runtime = Runtime(h2o=h2o_address, flow_name="preterm")
    fit_recipe(
        load_preset("preterm").overridden({"widths": [8, 4], "thresholds": 0.05, "classifier.epochs": 1}),
        training,
        runtime,
    )
    names = sorted(key.split("_", 4)[4] for key in keys_of(runtime))
    assert names == [f"preterm_p_0.05_stack-{width}_{runtime.job}" for width in (4, 8)]
    keys.remove_job_keys(h2o_address(), runtime.job)
    assert keys_of(runtime) == []


def test_only_the_most_recent_models_stay_in_flow(training, h2o_address, keys_of, monkeypatch):
    monkeypatch.setattr(keys, "MODELS_KEPT_IN_FLOW", 1)
    older, newer = (Runtime(h2o=h2o_address, flow_name="baseline") for _ in range(2))
    for runtime in (older, newer):
        fit_recipe(baseline(), training, runtime)
    assert (len(keys_of(older)), len(keys_of(newer))) == (0, 1)


def test_folds_that_finish_together_do_not_trip_over_each_others_keys(training, h2o_address, keys_of, monkeypatch):
    monkeypatch.setattr("pipelines.threads._chosen_count", 4)
    runtime = Runtime(h2o=h2o_address, flow_name="crowd")
    recipe = baseline(thresholds=[0.01 + step / 1000 for step in range(16)], epochs=1)
    candidates = fit_recipe(recipe, training, runtime).candidates.values()
    assert sum(candidate.baseline is None for candidate in candidates) == 16
    assert all(key.startswith("genorisk_model_") for key in keys_of(runtime))


def test_an_interrupt_stops_training_and_removes_its_keys(training, h2o_address, keys_of):
    polls = []

    def interrupt_while_training(fraction, message):
        polls.append(message)
        if sum(message.startswith("Training") for message in polls) == 8:
            raise KeyboardInterrupt

    runtime = Runtime(interrupt_while_training, h2o_address, flow_name="endless")
    with pytest.raises(KeyboardInterrupt):
        fit_recipe(baseline(epochs=100_000, patience=0), training, runtime)
    assert keys_of(runtime) == []
    with Connection(h2o_address()) as connection:
        assert {job["status"] for job in connection.call("GET /3/Jobs")["jobs"]} <= {"DONE", "CANCELLED", "FAILED"}


def test_a_fixed_number_of_epochs_gives_one_history_row_each_as_it_trains(training, h2o_address, monkeypatch):
    monkeypatch.setattr("pipelines.engines.h2o.workspace._WATCH_SECONDS", 0)
    live = []
    runtime = Runtime(h2o=h2o_address, on_epoch=lambda curve, row: live.append(row))
    history = first_of(
        fit_recipe(
            baseline(epochs=12, patience=0, l2=0, emphasis=0, epsilon=1e-5, dropout=0, input_dropout=0),
            training,
            runtime,
        )
    ).history
    assert live == history
    losses = [row["validation_logloss"] for row in history]
    assert min(losses) < losses[-1]
    assert [row["epoch"] for row in history] == list(range(1, 13))
    assert set(history[0]) == {"epoch", "training_logloss", "training_auc", "validation_logloss", "validation_auc"}


def test_the_papers_own_optimiser_settings_are_used(training, h2o_address):
    paper = {
        "adaptive_rate": False,
        "rate_annealing": 1e-6,
        "rate_decay": 1,
        "momentum_start": 0.5,
        "momentum_ramp": 1e-6,
        "momentum_stable": 0,
    }
    slow, fast = (
        fit_recipe(baseline(**paper, rate=rate), training, Runtime(h2o=h2o_address)) for rate in (1e-9, 0.005)
    )
    losses = [first_of(board).history[-1]["training_logloss"] for board in (slow, fast)]
    assert losses[1] < losses[0] - 0.1


def test_a_diverging_network_is_explained(training, h2o_address, keys_of):
    runtime = Runtime(h2o=h2o_address)
    with pytest.raises(EngineError, match="diverged"):
        fit_recipe(baseline(adaptive_rate=False, rate=1e6, max_w2=3e38), training, runtime)
    assert keys_of(runtime) == []


@pytest.mark.parametrize(("size", "lost"), [(1, False), (2, True)])
def test_a_late_heartbeat_is_a_lost_node_only_if_there_are_others(size, lost, h2o_address):
    with Connection(h2o_address()) as connection:
        cloud = connection.call("GET /3/Cloud") | {"cloud_healthy": False, "cloud_size": size}
    assert ("lost a node" in (cloud_problem(cloud, "there") or "")) == lost


@pytest.mark.parametrize("sizes", [(1, 1, 2), (2, 126, 2, 3), (253, 1, 2), (128, 256, 127, 2)])
def test_weights_of_any_size_are_read_from_the_binary_model(sizes, h2o_address):
    random = np.random.default_rng(0)
    layers = [
        Layer(random.random((above, below), np.float32), random.random(above, np.float32), "rectifier")
        for below, above in pairwise(sizes)
    ]
    with open_workspace(Runtime(h2o=h2o_address)) as workspace:
        key = workspace.new_key()
        publish_network(workspace, Network(tuple(layers)), np.zeros(sizes[0]), 0.5, key)
        model = workspace.connection.send(f"GET /3/Models.fetch.bin/{key}").content
    for layer, (weights, biases) in zip(layers, read_weights(model, sizes), strict=True):
        np.testing.assert_array_equal(weights, layer.weights)
        np.testing.assert_array_equal(biases, layer.biases)
    with pytest.raises(EngineError, match="does not hold"):
        read_weights(model, (*sizes, 2))


def test_a_wrong_password_is_explained(h2o_address):
    wrong = H2OAddress(h2o_address().url, h2o_address().user, "not it")
    with (
        pytest.raises(EngineError, match="refused the user name and password"),
        open_workspace(Runtime(h2o=lambda: wrong)),
    ):
        pass


@pytest.mark.parametrize(
    "recipe",
    [baseline(), linear(), linear().model_copy(update={"learners": (AutoMl(max_models=1),)})],
    ids=["network", "linear", "automl"],
)
def test_the_mojo_scores_raw_values_like_the_model(recipe, training, h2o_address, tmp_path):
    import h2o

    board = fit_recipe(recipe, training, Runtime(h2o=h2o_address))
    candidate = first_of(board)
    model, people = replace(candidate.model, threshold=0.3), candidate.training.validation
    write_mojo(model, tmp_path / "model.mojo.zip", Runtime(h2o=h2o_address))

    inputs = pd.read_csv(io.BytesIO(zipfile.ZipFile(tmp_path / "model.mojo.zip").read("genorisk/inputs.tsv")), sep="\t")
    raw = pd.DataFrame(people.matrix.dense(), columns=people.features.texts("id"))
    assert raw.isna().any(axis=None)
    raw["genetic_value"] = people.covariates["genetic_value"]
    for level in "12":
        raw[f"sex={level}"] = (people.covariates["sex"] == level).astype(int)
    raw[inputs["id"]].set_axis(inputs["column"], axis=1).to_csv(tmp_path / "people.csv", index=False)
    jar = h2o.__path__[0] + "/backend/bin/h2o.jar"
    scored = pd.DataFrame(
        h2o.mojo_predict_csv(
            str(tmp_path / "people.csv"), str(tmp_path / "model.mojo.zip"), genmodel_jar_path=jar, java_options="-Xmx1g"
        )
    )

    expected = model.predict_aligned(people)
    np.testing.assert_allclose(scored["class1"].astype(float), expected.risk, atol=1e-5)
    np.testing.assert_array_equal(scored["predict"] == "class1", expected.predicted)
