from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import load_model, save_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.expression_scale import needs_log
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.data.roles import Subjects
from pipelines.errors import InputError
from pipelines.evaluation.metrics import point_metrics
from pipelines.fitted.log_levels import LogLevels
from pipelines.recipe import Recipe
from pipelines.scoring.inline import PredictRequest, Scorer
from pipelines.study import run_study

RANDOM = np.random.default_rng(0)
LABELS = (np.arange(90) % 2).astype(np.int8)
LOGS = RANDOM.normal(7, 2, 600) + RANDOM.normal(0, 0.4, (90, 600)) + 0.8 * LABELS[:, None] * (np.arange(600) < 15)
DEPTHS = np.exp(RANDOM.normal(0, 0.8, 90))
COUNTS = RANDOM.poisson(2**LOGS * DEPTHS[:, None]).astype(float)
TEST_SETS = np.where(np.arange(90) < 30, 0, -1)
STEPS = [{"kind": "log_transform", "size_genes": 60}, {"kind": "differential_expression", "min_genes": 20}]


def cohort_of(values):
    features = Features.of([f"gene{column}" for column in range(values.shape[1])], "expression")
    samples = Samples.of([f"s{row}" for row in range(len(values))])
    return Cohort(samples, features, DenseMatrix.of(values), {"age": np.arange(len(values)) % 7.0})


def study_of(values, steps=STEPS):
    recipe = Recipe.parse({"steps": steps, "learners": [{"kind": "logistic"}]})
    return run_study(Subjects(cohort_of(values), LABELS), recipe, test_sets=TEST_SETS)


@pytest.fixture(scope="module")
def study():
    return study_of(COUNTS)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (COUNTS, True),
        (2**LOGS, True),
        (2**LOGS - 30, True),
        (LOGS, False),
        (np.log2(COUNTS + 1), False),
        (100 * (LOGS - LOGS.mean(axis=0)), False),
        (np.column_stack([LOGS[:, :50], np.full(90, 80.0)]), False),
    ],
    ids=["counts", "intensities", "less background", "logs", "logged counts", "centred", "logs and a body weight"],
)
def test_only_counts_and_intensities_are_logged(values, expected):
    assert needs_log(DenseMatrix.of(values)) == expected


def test_any_learner_gets_logs_free_of_library_size(study):
    transform = study.model.forms[0]
    inputs = [int(name.removeprefix("gene")) for name in study.model.features.texts("id")]
    assert np.corrcoef(np.log(transform.sizes(COUNTS[:, inputs])), np.log(DEPTHS))[0, 1] > 0.99
    assert len(inputs) < 100
    assert point_metrics(study.scored(study.trials[study.best], "test"))["auc"] > 0.95


def test_a_sample_scores_the_same_alone_from_the_archive_and_at_any_depth(study, tmp_path):
    save_model(study.model, tmp_path / "model.zip")
    model, expected = load_model(tmp_path / "model.zip"), study.trials[study.best][0].test.risk
    np.testing.assert_allclose(model.predict(cohort_of(COUNTS[:1])).risk, expected[:1], atol=1e-9)
    np.testing.assert_allclose(model.predict(cohort_of(8 * COUNTS[:30])).risk, expected, atol=1e-6)


def test_test_rows_have_no_say_in_the_transform(study, tmp_path):
    other = study_of(np.vstack([LOGS[:30], COUNTS[30:]]))
    for name, model in (("a", study.model), ("b", other.model)):
        save_model(model, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_nothing_is_logged_twice(study):
    twice = study_of(COUNTS, [STEPS[0], {"kind": "log_transform", "log": True}, STEPS[1]])
    np.testing.assert_array_equal(twice.fitted_rows.risk, study.fitted_rows.risk)
    assert not isinstance(study_of(LOGS).model.forms[0], LogLevels)


def test_levels_on_another_scale_than_trainings_are_refused(study):
    with pytest.raises(InputError, match=r"'s0'.* look logged"):
        study.model.predict(cohort_of(LOGS))
    with pytest.raises(InputError, match="look unlogged"):
        study_of(LOGS).model.predict(cohort_of(COUNTS))
    sample = {"values": [7.5] * len(study.model.features), "covariates": {"age": 3}}
    with pytest.raises(InputError, match="look logged"):
        Scorer(study.model).score(PredictRequest(samples=[sample]))


def test_a_model_of_shallow_libraries_takes_deep_ones():
    shallow = np.minimum(COUNTS // 20, 35)
    assert np.isfinite(study_of(shallow).model.predict(cohort_of(50 * shallow)).risk).all()


def test_missing_negative_and_empty_samples_still_score(study):
    values = COUNTS[:4].copy()
    values[0, ::3], values[1], values[2], values[3, ::5] = np.nan, np.nan, 0, -4
    assert np.isfinite(study.model.predict(cohort_of(values)).risk).all()


def test_a_small_panel_is_logged_without_library_sizes():
    transform = study_of(COUNTS[:, :20]).model.forms[0]
    np.testing.assert_allclose(transform.apply(COUNTS[:, :20]), np.log2(COUNTS[:, :20] + 1), rtol=1e-6)
    with pytest.raises(ValueError, match="do not fit"):
        replace(transform, n_features=3)
