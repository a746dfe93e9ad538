from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import load_model, save_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.data.roles import Roles, Subjects, assign_roles
from pipelines.errors import InputError
from pipelines.evaluation.metrics import point_metrics
from pipelines.formats.load import read_dataset
from pipelines.recipe import Recipe, load_preset
from pipelines.runtime import Runtime
from pipelines.study import run_study
from pipelines.summary import summarise

QUICK = ["ridge", "elastic-net", "top-ridge", "epistasis"]


def subjects_of(files, **roles):
    return assign_roles(read_dataset(files.prefix, files.phenotypes), Roles(**roles))


def run(subjects, runtime=None, recipe="auto", **settings):
    settings = {"routes": QUICK, **settings} if recipe == "auto" else settings
    held_out = np.where(np.arange(len(subjects.labels)) % 3 == 0, 0, -1)
    return run_study(subjects, load_preset(recipe).overridden(settings), runtime, test_sets=held_out)


def auc(study, name=None, rows="test"):
    return point_metrics(study.scored(study.trials[name or study.best], rows))["auc"]


def expression(n_classes, n_samples=90, counts=False):
    random = np.random.default_rng(0)
    labels = (np.arange(n_samples) // 3 % n_classes).astype(np.int8)
    values = random.normal(8, 1, (n_samples, 400)) + 1.5 * (np.arange(400) // 10 == labels[:, None])
    features = Features.of([f"g{number}" for number in range(400)], "expression")
    cohort = Cohort(
        Samples.of(list(map(str, range(n_samples)))), features, DenseMatrix.of(2**values if counts else values)
    )
    return Subjects(cohort, labels, ("control", "case") if n_classes == 2 else tuple("abcd"[:n_classes]))


@pytest.fixture(scope="module")
def additive(small_files):
    return subjects_of(small_files)


@pytest.fixture(scope="module")
def noise(additive):
    return replace(additive, labels=np.random.default_rng(0).permutation(additive.labels))


def test_the_ensemble_joins_an_interaction_to_additive_effects(simulate, tmp_path):
    files = simulate(samples=1800, variants=200, causal=4, heritability=0.3, epistasis=[2], seed=5)
    study = run(subjects_of(files))
    assert study.best == "ensemble"
    assert auc(study) > max(auc(study, "epistasis"), auc(study, "elastic-net")) + 0.02
    assert auc(study, rows="inner") == pytest.approx(auc(study), abs=0.05)
    save_model(study.model, tmp_path / "model.zip")
    (trial,) = study.trials["ensemble"]
    again = load_model(tmp_path / "model.zip").predict(study.subjects.cohort.take_rows(trial.split.test))
    np.testing.assert_allclose(again.risk, trial.test.risk, atol=1e-6)


def test_an_ensemble_of_linear_routes_is_a_polygenic_score(simulate):
    files = simulate(samples=600, variants=400, causal=100, heritability=0.6, ld_block=2, seed=3)
    study = run(subjects_of(files), routes=["ridge", "elastic-net", "top-ridge"])
    assert study.best == "ensemble"
    assert study.model.linear is not None


def test_inner_folds_stay_at_chance_on_noise_however_many_variants_are_screened(noise):
    study = run(noise, routes=[*QUICK, "boosting", "jmi", "network", "automl"])
    assert max(auc(study, name, "inner") for name in study.trials) < 0.6
    assert summarise(study)["verdict"]["code"] == "no_signal"
    assert "no clear signal" in study.skipped["network"]


def test_the_covariates_stand_alone_where_the_variants_add_nothing(noise):
    random = np.random.default_rng(1)
    site = np.where(random.random(len(noise.labels)) < 0.2 + 0.6 * noise.labels, "north", "south").astype(object)
    site[1] = "west"  # in no inner fold's training rows but one's
    study = run(replace(noise, cohort=replace(noise.cohort, covariates={"site": site})), routes=[*QUICK, "boosting"])
    assert study.best == "covariates-only"
    assert min(auc(study, name) for name in ("covariates-only", "polygenic-score", "ridge", "boosting")) > 0.7
    assert auc(study, "pcs-only") < 0.62
    assert summarise(study)["verdict"]["code"] == "adds_nothing"


def test_every_recipe_has_the_baselines_and_they_expose_ancestry(simulate):
    files = simulate(samples=900, variants=3000, causal=0, ancestries=2, ancestry_effect=1.5, ld_block=2, seed=2)
    study = run(subjects_of(files, covariates=("sex",)), recipe="linear")
    marked = {name: trials[0].baseline for name, trials in study.trials.items() if trials[0].baseline}
    assert set(marked.values()) == {"covariates", "pcs", "covariates+pcs", "polygenic"}
    assert auc(study, "pcs-only") > 0.68
    assert summarise(study)["verdict"]["code"] != "adds"


def test_baselines_can_be_left_out(additive):
    assert not any(trials[0].baseline for trials in run(additive, recipe="linear", baselines=False).trials.values())


@pytest.mark.parametrize(
    ("settings", "runtime", "tried", "reason"),
    [
        ({"max_models": 1}, Runtime(), ["ridge"], "model budget"),
        ({"max_seconds": 1e-6}, Runtime(), [], "time budget"),
        ({}, Runtime(asked_to_finish=lambda: True), [], "asked to finish"),
    ],
)
def test_stopping_early_keeps_the_best_so_far(additive, settings, runtime, tried, reason):
    study = run(additive, runtime, **settings)
    assert [name for name in study.trials if name in QUICK] == tried
    assert reason in study.skipped["epistasis"]
    assert auc(study) > 0.7


def test_thorough_runs_the_network_and_automl_in_every_inner_fold(additive, h2o_address):
    settings = {"routes": ["network", "automl"], "thorough": True, "inner_folds": 2, "automl_models": 2}
    study = run(additive, Runtime(h2o=h2o_address), network_engine="h2o", **settings)
    assert min(auc(study, "network"), auc(study, "automl")) > 0.65


@pytest.mark.parametrize(("n_classes", "counts"), [(2, True), (3, False)])
def test_it_takes_expression_counts_and_several_classes(n_classes, counts):
    pytest.importorskip("torch")
    study = run(expression(n_classes, counts=counts), routes=[*QUICK, "committee"], thorough=True, inner_folds=3)
    assert min(auc(study), auc(study, "committee"), auc(study, "ridge")) > 0.9
    assert "genotypes" in study.skipped["epistasis"]


def test_with_one_overwhelming_group_the_validation_rows_rank(additive):
    groups = np.where(np.arange(len(additive.labels)) % 5 > 0, -1, np.arange(len(additive.labels)))
    study = run(replace(additive, groups=groups))
    assert study.trials[study.best][0].inner is None
    assert auc(study) > 0.7


def test_a_selecting_step_may_not_come_before_the_search():
    with pytest.raises(InputError, match="association cannot come before a search"):
        Recipe.parse({"steps": [{"kind": "association"}], "auto": {}})
    with pytest.raises(InputError, match="either learners or an"):
        Recipe.parse({})


def test_every_model_of_a_rare_outcome_has_the_right_mean_risk(simulate):
    study = run(subjects_of(simulate(samples=3000, variants=300, causal=3, case_fraction=0.06, seed=1)), max_models=2)
    for (trial,) in study.trials.values():
        assert trial.inner.risk.mean() == pytest.approx(0.06, abs=0.006)
        assert trial.test.risk.mean() == pytest.approx(0.06, abs=0.01)


def test_a_few_strong_variants_give_a_model_that_needs_few(additive):
    assert len(run(additive).model.features) < 500


def test_without_java_the_command_skips_automl(small_files, genorisk, tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_JAVA", str(tmp_path / "absent"))
    done = genorisk("run", small_files.prefix, "--set", "routes=elastic-net,automl", "--out", tmp_path)
    assert done.returncode == 0
    assert "automl: It failed" in done.stderr
