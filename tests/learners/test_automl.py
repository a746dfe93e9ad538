from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pipelines.archive import load_model, save_model
from pipelines.engines.h2o import automl, keys
from pipelines.engines.h2o.connection import Connection
from pipelines.engines.h2o.workspace import Workspace
from pipelines.errors import EngineError
from pipelines.fitted.form import apply_all
from pipelines.fitting import fit_recipe
from pipelines.learners.automl import AutoMl
from pipelines.learners.learner import inputs_of
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from tests.learners.small_training import random_dosages, rewritten, training_of

ALL = ("glm", "gbm", "drf", "xgboost", "deeplearning")


@pytest.fixture(scope="module")
def training():
    """With a constant variant, and a covariate whose values fall on the edges of H2O's bins."""
    dosages = random_dosages(320, 8)
    dosages[:, 1] = 0
    age = np.random.default_rng(0).integers(20, 61, 320).astype(float)
    return training_of(dosages, np.nan_to_num(dosages[:, 3]) + age / 40 > 2, covariates={"age": age})


@pytest.fixture
def leftovers(h2o_address):
    """What has been added to the cluster since the test began."""

    def present():
        with Connection(h2o_address()) as connection:
            jobs = [job["dest"]["name"] for job in connection.call("GET /3/Jobs")["jobs"]]
            # Jobs for gains tables are named after nobody, and only a run that ends well clears them.
            jobs = [name for name in jobs if "AutoML" in name or "genorisk" in name]
            grids = [grid["grid_id"]["name"] for grid in connection.call("GET /99/Grids")["grids"]]
            boards = [board["project_name"] for board in connection.call("GET /99/Leaderboards")["leaderboards"]]
            return {*connection.keys("Models"), *connection.keys("Frames"), *jobs, *grids, *boards}

    before = present()
    return lambda: present() - before


def predictions(learner, training, runtime):
    return {
        fitted.name: apply_all(fitted.forms, inputs_of(training.take_columns(np.array(fitted.columns)))[1])
        for fitted in learner.fit(training, runtime)
    }


def test_each_algorithm_gives_a_candidate_that_scores_from_its_archive(training, h2o_address, leftovers, tmp_path):
    recipe = Recipe(learners=(AutoMl(max_models=5, algorithms=ALL),))
    candidates = fit_recipe(recipe, training, Runtime(h2o=h2o_address)).candidates
    for algorithm in ALL:
        candidate = candidates[f"automl-{algorithm}-1"]
        save_model(candidate.model, tmp_path / "model.zip")
        loaded = load_model(tmp_path / "model.zip").predict_aligned(candidate.training.validation)
        np.testing.assert_array_equal(loaded.probabilities, candidate.validation.probabilities)
        assert roc_auc_score(training.validation_labels, loaded.risk) > 0.7
    assert leftovers() == set()
    with Connection(h2o_address()) as connection:
        assert "Quantiles" not in [job["description"] for job in connection.call("GET /3/Jobs")["jobs"]]


def test_three_classes_are_learned_and_no_forest_claims_certainty(h2o_address):
    dosages = np.nan_to_num(random_dosages(240, 4))
    training = replace(training_of(dosages, dosages[:, 0]), classes=("a", "b", "c"), binary=False)
    found = predictions(AutoMl(max_models=5, algorithms=ALL), training, Runtime(h2o=h2o_address))
    assert len(found) == 5
    for probabilities in found.values():
        assert (probabilities.argmax(axis=1) == training.validation_labels).mean() > 0.7
    assert found["automl-drf-1"].min() > 1e-4


def test_runs_side_by_side_repeat_each_other_whatever_the_order_and_alleles(training, h2o_address, leftovers):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(
            lambda data: predictions(AutoMl(max_models=4), data, Runtime(h2o=h2o_address)),
            [training, rewritten(training)],
        )
    assert list(first) == list(second) == [f"automl-{name}-1" for name in ("drf", "gbm", "glm", "xgboost")]
    np.testing.assert_array_equal(list(first.values()), list(second.values()))
    assert leftovers() == set()


def test_rare_variants_are_not_mistaken_for_missing_values(h2o_address):
    dosages = np.random.default_rng(0).binomial(2, 0.04, (400, 6)).astype(np.float32)
    training = training_of(dosages, dosages[:, :3].sum(axis=1) > 0)
    (found,) = predictions(AutoMl(max_models=1, algorithms="xgboost"), training, Runtime(h2o=h2o_address)).values()
    assert roc_auc_score(training.validation_labels, found[:, 1]) > 0.9


@pytest.mark.parametrize(
    ("algorithm", "count"), [("xgboost", 4), pytest.param("deeplearning", 3, marks=pytest.mark.slow)]
)
def test_the_models_of_random_grids_are_read_too(algorithm, count, training, h2o_address, leftovers, monkeypatch):
    monkeypatch.setattr(automl, "_PRESETS", ())
    fits = AutoMl(max_models=count, algorithms=algorithm).fit(training, Runtime(h2o=h2o_address))
    assert (len(fits), fits[0].name) == (count, f"automl-{algorithm}-grid-1-1")
    assert leftovers() == set()


def test_a_model_that_h2o_refuses_is_reported_and_its_name_not_reused(h2o_address):
    dosages = random_dosages(80, 4)
    fits = AutoMl(max_models=2, algorithms="gbm").fit(
        training_of(dosages, dosages[:, 0] == 1), Runtime(h2o=h2o_address)
    )
    assert [fitted.name for fitted in fits] == ["automl-gbm-1", "automl-gbm-3"]
    assert "min_rows" in fits[0].findings[0].text


def test_no_model_at_all_is_explained(h2o_address, leftovers):
    training = training_of(np.ones((80, 2), np.float32), np.arange(80) % 2)
    with pytest.raises(EngineError, match=r"built no model.*at least 2 features"):
        AutoMl(max_models=1, algorithms="drf").fit(training, Runtime(h2o=h2o_address))
    assert leftovers() == set()


@pytest.mark.parametrize(("max_seconds", "asked"), [(1e-3, False), (None, True)], ids=["out of time", "asked"])
def test_stopping_early_keeps_the_finished_models(max_seconds, asked, training, h2o_address, leftovers):
    runtime = Runtime(h2o=h2o_address, asked_to_finish=lambda: asked)
    fits = AutoMl(max_models=1000, max_seconds=max_seconds).fit(training, runtime)
    assert "automl-glm-1" in [fitted.name for fitted in fits]
    assert len(fits) < 100
    assert leftovers() == set()


@pytest.mark.parametrize("killed", [False, True], ids=["interrupted", "killed"])
def test_a_job_that_ends_midway_leaves_nothing(killed, training, h2o_address, leftovers, monkeypatch):
    def interrupt_after_a_model(fraction, message):
        if fraction > 0:
            raise KeyboardInterrupt

    if killed:
        monkeypatch.setattr("pipelines.engines.h2o.workspace.stop_and_remove", lambda *_: None)
    runtime = Runtime(interrupt_after_a_model, h2o_address)
    with pytest.raises(KeyboardInterrupt):
        AutoMl(max_models=1000).fit(training, runtime)
    if killed:
        keys.remove_job_keys(h2o_address(), "another job")
        assert any(key.startswith("GLM_1") for key in leftovers())
        keys.remove_job_keys(h2o_address(), runtime.job)
    assert leftovers() == set()


def test_a_copy_that_disagrees_with_h2o_is_refused(training, h2o_address, monkeypatch):
    predict = Workspace.predict
    monkeypatch.setattr(Workspace, "predict", lambda *arguments: predict(*arguments) + 0.001)
    with pytest.raises(EngineError, match="misses H2O's own predictions"):
        AutoMl(max_models=1).fit(training, Runtime(h2o=h2o_address))
