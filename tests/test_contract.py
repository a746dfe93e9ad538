"""What every recipe must do. A recipe joins by being a preset; a file in quick_recipes makes it smaller."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pipelines.archive import load_model, save_model
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, assign_roles
from pipelines.evaluation.metrics import point_metrics
from pipelines.formats.load import read_dataset
from pipelines.recipe import load_preset, preset_names
from pipelines.runtime import Runtime
from pipelines.study import run_study

VARIATIONS = {"preterm on torch": ("preterm", {"engine": "torch"})}
N_SAMPLES, N_TEST = 900, 400
TEST_SETS = np.where(np.arange(N_SAMPLES) < N_TEST, 0, -1)


@pytest.fixture(scope="module")
def subjects(simulate):
    files = simulate(
        samples=N_SAMPLES, variants=160, causal=2, heritability=0.8, missing_rate=0.003, ld_block=4, seed=11
    )
    return assign_roles(read_dataset(files.prefix), Roles())


@pytest.fixture(scope="module", params=[*preset_names(), *VARIATIONS])
def run(request):
    name, changes = VARIATIONS.get(request.param, (request.param, {}))
    quick = Path(__file__).with_name("quick_recipes") / f"{name}.toml"
    recipe = load_preset(name).overridden({**changes, **(tomllib.loads(quick.read_text()) if quick.exists() else {})})
    if "torch" in recipe.engines:
        pytest.importorskip("torch")
    cluster = {"h2o": request.getfixturevalue("h2o_address")} if recipe.uses_h2o else {}
    return lambda subjects: run_study(subjects, recipe, Runtime(**cluster), test_sets=TEST_SETS, seed=5)


@pytest.fixture(scope="module")
def study(run, subjects):
    return run(subjects)


def held_out_metrics(study):
    return point_metrics(study.scored(study.trials[study.best], "test"))


def archived(model, path):
    save_model(model, path)
    return path.read_bytes()


def test_it_learns_a_strong_signal_with_usable_probabilities(study):
    metrics = held_out_metrics(study)
    assert metrics["auc"] > 0.7
    assert metrics["logloss"] < 0.62


def test_scrambling_the_test_rows_leaves_the_model_unchanged(run, subjects, study, tmp_path):
    random = np.random.default_rng(0)
    dosages, labels = subjects.cohort.matrix.dense(), subjects.labels.copy()
    # Other frequencies, missingness and labels, so that a leak through any statistic would show.
    dosages[:N_TEST] = random.permuted(dosages[:N_TEST, ::-1], axis=0)
    labels[:N_TEST] = random.random(N_TEST) < 0.8
    cohort = replace(subjects.cohort, matrix=PackedMatrix.from_dosages(dosages))
    scrambled = run(replace(subjects, cohort=cohort, labels=labels))
    assert scrambled.best == study.best
    assert archived(scrambled.model, tmp_path / "a.zip") == archived(study.model, tmp_path / "b.zip")


def test_random_labels_give_chance_and_modest_probabilities(run, subjects):
    metrics = held_out_metrics(run(replace(subjects, labels=np.random.default_rng(1).permutation(subjects.labels))))
    assert metrics["auc"] == pytest.approx(0.5, abs=0.09)  # three standard errors
    assert metrics["logloss"] < 0.72


def test_a_sample_scores_the_same_alone_as_in_a_batch(study, subjects):
    batch = study.model.predict(subjects.cohort).risk
    alone = [study.model.predict(subjects.cohort.take_rows(np.array([row]))).risk[0] for row in range(0, N_SAMPLES, 45)]
    np.testing.assert_allclose(alone, batch[::45], atol=1e-9)


def test_the_archive_reproduces_the_predictions_of_the_run(study, tmp_path):
    save_model(study.model, tmp_path / "model.zip")
    trial = study.trials[study.best][0]
    prediction = load_model(tmp_path / "model.zip").predict(study.subjects.cohort.take_rows(trial.split.test))
    np.testing.assert_allclose(prediction.risk, trial.test.risk, atol=1e-9)
    np.testing.assert_array_equal(prediction.predicted, trial.test.predicted)
