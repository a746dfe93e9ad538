import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pipelines.archive import save_model
from pipelines.data.covariates import CovariateColumn
from pipelines.data.features import Features
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.formats.plink import write_plink
from pipelines.scoring.pgs import write_pgs


@pytest.fixture
def predict(trained, genorisk, tmp_path, read_rows):
    def run(data=trained.folder / "new", *options, model=trained.folder / "model.zip"):
        out = tmp_path / "out"
        shutil.rmtree(out, ignore_errors=True)
        if not hasattr(model, "exists"):
            save_model(model, model := tmp_path / "model.zip")
        result = genorisk("predict", model, data, *options, "--out", out)
        result.out = out
        if result.returncode == 0:
            result.rows = read_rows(out / "predictions.tsv")
            metrics = out / "metrics.json"
            result.test = json.loads(metrics.read_text())["models"][0]["test"] if metrics.exists() else None
        return result

    return run


def column(result, name):
    return [float(row[name]) for row in result.rows]


def write_table(path, ids, **columns):
    rows = zip(ids, *columns.values(), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [("IID", *columns), *rows]))
    return path


def test_new_people_get_risks_a_match_table_and_external_metrics(trained, predict, read_rows):
    result = predict()
    assert list(result.rows[0])[:7] == ["sample", "partition", "label", "risk", "predicted", "coverage", "flags"]
    assert column(result, "label") == trained.new.labels.tolist()
    assert result.test["n"] == 199
    assert result.test["auc"] == pytest.approx(roc_auc_score(trained.new.labels, column(result, "risk")))
    assert result.test["auc"] > 0.7
    matches = read_rows(result.out / "matches.tsv")
    assert [(row["data_id"], row["status"]) for row in matches] == [
        (name, "same") for name in trained.model.features.texts("id")
    ]
    assert json.loads((result.out / "scoring.json").read_text())["matches"] == {"same": len(matches)}


def test_the_training_file_gets_its_risks_back_and_only_unseen_rows_are_measured(trained, predict, read_rows):
    result, stored = predict(trained.folder / "training"), read_rows(trained.folder / "predictions.tsv")
    risks = {row["sample"]: float(row["risk"]) for row in result.rows}
    assert [risks[row["sample"]] for row in stored] == pytest.approx([float(row["risk"]) for row in stored], abs=1e-9)
    assert result.test["n"] == 600 - sum(row["partition"] != "test" for row in stored)
    assert "seen in training" in result.stderr


def test_a_file_without_labels_just_scores_and_an_uncalled_sample_is_flagged(trained, predict, tmp_path, cohort_of):
    dosages = trained.new.cohort.matrix.dense()[:2].copy()
    dosages[1] = np.nan
    write_plink(tmp_path / "two", cohort_of(trained.new.cohort.features, dosages))
    result = predict(tmp_path / "two")
    assert result.test is None
    assert [(row["label"], row["flags"]) for row in result.rows] == [("", ""), ("", "low_coverage")]


def test_low_overlap_exits_before_writing_unless_overridden(trained, predict, tmp_path, read_rows):
    write_plink(tmp_path / "half", trained.new.cohort.take_columns(slice(1000)))
    result = predict(tmp_path / "half")
    assert (result.returncode, result.out.exists()) == (2, False)
    assert "chromosomes" in result.stderr
    last = read_rows(predict(tmp_path / "half", "--min-overlap", "0.2").out / "matches.tsv")[-1]
    assert (last["status"], last["data_id"]) == ("absent", "")


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
@pytest.mark.parametrize(
    ("export", "file"),
    [("--make-pgen", "x.pgen"), ("--export vcf id-paste=iid", "x.vcf"), ("--export A-transpose", "x.traw")],
)
def test_every_format_gives_the_same_risks(trained, predict, tmp_path, export, file):
    command = ["plink2", "--bfile", trained.folder / "new", *export.split(), "--out", tmp_path / "x"]
    subprocess.run(command, check=True, capture_output=True)
    assert column(predict(tmp_path / file), "risk") == pytest.approx(column(predict(), "risk"), abs=1e-9)


def test_labels_are_coded_as_in_training(trained, predict, tmp_path):
    model = replace(trained.model, provenance={"request": {"label": "birth", "case": "early"}})
    words = np.array(["term", "early"])[trained.new.labels]
    table = write_table(tmp_path / "table.csv", trained.new.cohort.samples.id, Birth=words)
    assert predict(trained.folder / "new", "--phenotypes", table, model=model).test == predict().test
    other_trait = predict(model=model)
    assert other_trait.test is None
    assert "The model predicts 'birth'" in other_trait.stderr


def test_a_case_value_that_now_marks_controls_gives_no_inverted_metrics(trained, predict):
    model = replace(trained.model, provenance={"request": {"case": "1"}})
    assert predict(model=model).test is None
    assert predict(trained.folder / "new", "--case", "2", model=model).test == predict().test


def test_covariates_are_found_by_name_and_gaps_are_reported(variants, model_of, cohort_of, predict, tmp_path):
    features = variants("a 1 1 A G")
    covariates = CovariateColumn("age", None, 30, 10), CovariateColumn("site", "2", 0.5, 0.5, ("1", "2"))
    model, data = model_of(features, covariates), tmp_path / "data"
    write_plink(data, cohort_of(features, [[0]] * 3))

    def run(**columns):
        return predict(
            data, "--phenotypes", write_table(tmp_path / "t.csv", ["p0", "p1", "p2"], **columns), model=model
        )

    result = run(Site=["2.0", "1", "7"], age=[50, -9, 30])
    assert column(result, "score") == pytest.approx([0.21, -0.01, 0])
    assert [row["flags"] for row in result.rows] == ["", "missing_covariate", "unseen_category"]
    assert "unseen in training ('7')" in result.stderr
    assert "needs the covariate 'site'" in run(age=[1, 2, 3]).stderr
    assert "'old' (sample 'p1') is not a number" in run(site=[1, 1, 1], age=[1, "old", 3]).stderr


def test_several_classes_get_a_column_each_and_foreign_ones_are_left_out(model_of, predict, tmp_path):
    model = replace(
        model_of(Features.of(["g1", "g2", "g3"], "expression")),
        forms=(Network((Layer(np.eye(3), np.zeros(3)),)),),
        classes=("BL", "EWS", "NB"),
        binary=False,
    )
    model = replace(model, forms=(Scaling(*np.array([[0.0] * 3, [0.0] * 3, [1.0] * 3])), *model.forms))
    columns = {"label": ["NB", "bl", "muscle"], "g1": [0.5, 9.5, 0.1], "g2": [0.5, 0.5, 7.5], "g3": [9.5, 0.5, 0.1]}
    result = predict(write_table(tmp_path / "genes.csv", "abc", **columns), model=model)
    assert [(row["label"], row["predicted"]) for row in result.rows] == [("NB", "NB"), ("BL", "BL"), ("", "EWS")]
    assert column(result, "p_NB")[0] > 0.99
    assert (result.test["n"], result.test["accuracy"]) == (2, 1)


def test_a_table_without_alleles_is_checked_by_its_frequencies(trained, predict, tmp_path):
    cohort = trained.new.cohort
    mirrored = np.nan_to_num(2 - cohort.matrix.dense().T).astype(int)
    columns = dict(zip(cohort.features.texts("id"), mirrored, strict=True))
    result = predict(write_table(tmp_path / "table.csv", cohort.samples.id, **columns))
    assert "the counted allele is unchecked" in result.stderr
    assert "count the other allele" in result.stderr


def test_a_catalog_score_gives_an_auc_but_no_risk(trained, predict, tmp_path):
    write_pgs(replace(trained.model, calibrated=False), tmp_path / "score.txt.gz")
    result = predict(model=tmp_path / "score.txt.gz")
    assert {row["risk"] + row["predicted"] for row in result.rows} == {""}
    assert result.test["logloss"] is None
    assert result.test["auc"] == pytest.approx(predict().test["auc"])


def test_scoring_a_fileset_imports_no_slow_library(trained, tmp_path):
    command = ["-X", "importtime", "-m", "app", "predict", trained.folder / "model.zip", trained.folder / "new"]
    log = subprocess.run([sys.executable, *command, "--out", tmp_path], check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert not imported & {"numba", "pandas", "scipy", "sklearn", "matplotlib", "h2o"}
