import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import load_model, save_model
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.data.roles import Roles, assign_roles
from pipelines.data.training import CASE_CONTROL
from pipelines.errors import InputError
from pipelines.explain.importance import measure_importance
from pipelines.explain.tables import feature_table, importance_table, locus_rows
from pipelines.fitted.linear import Linear
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.formats.load import read_dataset
from pipelines.model import Model
from pipelines.recipe import Recipe, load_preset
from pipelines.report.explanations import explain_study
from pipelines.study import run_study


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def explained(model, cohort):
    return replace(model, importance=measure_importance(model, cohort))


@pytest.fixture(scope="module")
def spread():
    """One signal shared out over four copies of a variant, beside a single variant that outweighs each."""
    dosages = np.random.default_rng(0).binomial(2, 0.4, (300, 5)).astype(np.float32)[:, [0, 0, 0, 0, 1, 2, 3, 4]]
    features = Features.of(
        ["a", "b", "c", "d", "single", "unlinked", "unplaced", "idle"],
        chrom=["7", "7", "7", "7", "2", "7", "7", "3"],
        pos=[1_000_000, 1_100_000, 2_000_000, 3_000_000, 1_000_000, 4_000_000, -9, 5],
    )
    cohort = Cohort(Samples.of(list(map(str, range(300)))), features, PackedMatrix.from_dosages(dosages))
    weights, means = np.array([0.3, 0.4, 0.3, 0.3, -0.8, 0.1, 0.05, 0]), dosages.mean(axis=0, dtype=float)
    linear = Linear(weights, 0 * weights, weights * means, 0.0)
    return explained(Model("spread", features, means, (), (linear,), CASE_CONTROL), cohort), dosages


def test_a_linear_models_effects_are_its_weights(spread):
    model, dosages = spread
    table, weights = feature_table(model).to_pydict(), model.linear.weights
    assert table["effect"] == pytest.approx(weights)
    assert table["importance"] == pytest.approx(np.abs(weights * (dosages - model.means)).mean(axis=0))
    assert table["direction"] == ["raises"] * 4 + ["lowers", "raises", "raises", "none"]
    assert importance_table(model)["id"].to_pylist()[:2] == ["single", "b"]


def test_weight_that_linkage_spreads_is_summed_by_locus(spread):
    model, _ = spread
    loci = locus_rows(model, model.importance, 10)
    assert [(row["lead"], row["variants"]) for row in loci] == [("b", 4), ("single", 1), ("unlinked", 1)]
    assert (loci[0]["start"], loci[0]["end"]) == (1_000_000, 3_000_000)
    assert loci[0]["importance"] == pytest.approx(model.importance.sizes[:4].sum())
    assert feature_table(model)["locus"].to_pylist() == [1, 1, 1, 1, 2, 3, None, None]


def test_the_archive_keeps_importance_does_without_and_refuses_one_that_does_not_fit(spread, tmp_path):
    model, path = spread[0], tmp_path / "model.zip"
    save_model(model, path)
    assert feature_table(load_model(path)) == feature_table(model)
    save_model(replace(model, importance=None), path)
    assert feature_table(load_model(path))["importance"].null_count == 8
    own = model.importance
    for change in ({"sizes": own.sizes[1:]}, {"effects": own.effects * np.nan}, {"loci": own.loci + 3}):
        save_model(replace(model, importance=replace(own, **change)), path)
        with pytest.raises(InputError, match="importance does not fit its 8 inputs"):
            load_model(path)


def test_with_several_classes_each_gene_points_to_its_own():
    levels = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    genes = Features.of(["g0", "g1", "g2", "g3"], "expression")
    scaling = Scaling(*[levels.mean(axis=0, dtype=float)] * 2, np.ones(4))
    forms = scaling, Network((Layer(np.eye(3, 4)[::-1] * [1, 2, 3, 0], np.zeros(3)),))
    model = Model("classes", genes, scaling.fill, (), forms, ("x", "y", "z"), binary=False)
    table = importance_table(explained(model, Cohort(Samples.of(["p"] * 200), genes, DenseMatrix.of(levels))))
    assert table["id"].to_pylist() == ["g2", "g1", "g0", "g3"]
    assert table["direction"].to_pylist() == ["towards x", "towards y", "towards z", "none"]


def test_test_rows_leave_the_importance_unchanged(small_dataset, tmp_path):
    subjects = assign_roles(small_dataset, Roles())
    study = run_study(subjects, load_preset("linear").overridden({"thresholds": [1e-3]}))
    dosages = study.subjects.cohort.matrix.dense()
    dosages[study.trials[study.best][0].split.test] = 2
    changed = replace(study.subjects, cohort=replace(study.subjects.cohort, matrix=PackedMatrix.from_dosages(dosages)))
    explain_study(study, tmp_path / "a.tsv")
    explain_study(replace(study, subjects=changed), tmp_path / "b.tsv")
    assert rows_of(tmp_path / "a.tsv") == rows_of(tmp_path / "b.tsv") != []


def test_a_model_without_inputs_has_an_empty_table_and_no_finding(small_dataset, tmp_path):
    recipe = load_preset("linear").overridden({"thresholds": [1e-3]})
    study = run_study(assign_roles(small_dataset, Roles()), recipe)
    forms = Scaling(*np.empty((3, 0))), Network((Layer(np.empty((2, 0)), np.zeros(2)),))
    model = Model("nothing", study.model.features.take(slice(0)), np.empty(0), (), forms, CASE_CONTROL)
    after = explain_study(replace(study, model=model), tmp_path / "importance.tsv")
    assert (after.findings, rows_of(tmp_path / "importance.tsv")) == (study.findings, [])
    save_model(after.model, tmp_path / "model.zip")
    assert not len(feature_table(load_model(tmp_path / "model.zip")))


@pytest.mark.parametrize(
    "learner",
    [
        {"kind": "mdr"},
        {"kind": "random_forest", "trees": 30},
        {"kind": "interaction_network", "engine": "torch", "hidden": [64, 16], "epochs": 40, "patience": 0},
    ],
    ids=lambda learner: learner["kind"],
)
def test_both_partners_of_a_pure_interaction_lead(learner, shared_data, tmp_path):
    if learner.get("engine"):
        pytest.importorskip("torch")
    subjects = assign_roles(read_dataset(shared_data / "gametes" / "2way_20snp_h0.4.tsv.gz"), Roles())
    explain_study(run_study(subjects, Recipe(learners=[learner])), tmp_path / "importance.tsv")
    rows = rows_of(tmp_path / "importance.tsv")
    assert {row["id"] for row in rows[:2]} == {"M0P0", "M0P1"}
    assert float(rows[1]["importance"]) > 0.6 * float(rows[0]["importance"])


def test_albinism_in_mice_is_traced_to_tyr(genorisk, shared_data, tmp_path):
    mice = shared_data / "plink" / "hs_mice"
    options = "--phenotypes", f"{mice}.samples.tsv", "--label", "albino", "--recipe", "linear"
    assert genorisk("run", mice, *options, "--out", tmp_path).returncode == 0
    findings = {
        finding["title"]: finding for finding in json.loads((tmp_path / "metrics.json").read_text())["findings"]
    }
    for first in rows_of(tmp_path / "importance.tsv")[0], findings["Loci"]["table"][0]:
        assert (first["chrom"], int(first["pos"])) == ("7", pytest.approx(87.4e6, abs=1.5e6))
    assert "Importance along the genome" in (tmp_path / "report.html").read_text()
    assert load_model(tmp_path / "model.zip").importance.sizes.max() > 0
