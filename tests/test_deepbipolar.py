"""The recipe with its defaults, through the command line."""

import json

import numpy as np
import pandas as pd
import pytest

from pipelines.formats.load import read_dataset
from tests.formats.variant_files import record, vcf_text

pytest.importorskip("torch")


def aucs_in(out):
    return {model["name"]: model["test"]["auc"] for model in json.loads((out / "metrics.json").read_text())["models"]}


@pytest.fixture(scope="module")
def exomes(simulate, tmp_path_factory):
    """A VCF in which a twentieth of the calls are poor and wrong, and a status that three common variants drive."""
    cohort = read_dataset(simulate(samples=600, variants=400, ld_block=2, seed=4).prefix).cohort
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("exomes")
    causal = random.choice(np.flatnonzero(np.abs(cohort.matrix.means() - 1) < 0.4), 3, replace=False)
    liability = np.nan_to_num(cohort.matrix.take_columns(causal).dense(), nan=1).sum(axis=1) + random.normal(
        0, 0.6, 600
    )
    calls = np.array(["0/0:30:99", "0/1:25:80", "1/1:30:70", "./.", "1/1:3:9"])
    codes = np.where(random.random(cohort.matrix.shape) < 0.05, 4, np.nan_to_num(cohort.matrix.dense(), nan=3))
    records = [
        record(" ".join(calls[column]), "GT:DP:GQ", chrom=f"chr{row['chrom']}", pos=row["pos"])
        for row, column in zip(cohort.features.table.to_pylist(), codes.astype(int).T, strict=True)
    ]
    (folder / "cohort.vcf").write_text(vcf_text(*records, samples=list(cohort.samples.id)))
    rows = zip(cohort.samples.id, (liability > np.median(liability)).astype(int), strict=True)
    (folder / "status.csv").write_text("sample,label\n" + "".join(f"{name},{label}\n" for name, label in rows))
    return folder / "cohort.vcf", "--phenotypes", folder / "status.csv"


def test_the_network_learns_a_signal_planted_in_a_vcf(genorisk, exomes, tmp_path):
    done = genorisk("run", *exomes, "--recipe", "deepbipolar", "--min-gq", 20, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    aucs = aucs_in(tmp_path)
    assert list(aucs) == ["convnet", "decision_tree", "random_forest", "pcs-only", "polygenic-score"]
    assert aucs["convnet"] > 0.8
    report = (tmp_path / "report.html").read_text()
    assert "read with min_gq = 20, min_dp = 0" in report
    assert "add --min-dp 10, or upload with min_dp=10" in report
    for caption in ("Before the GQ and DP filters", "by copies of the counted allele", "range, quartiles"):
        assert caption in report


def test_a_stored_network_scores_a_vcf_as_in_the_run(genorisk, exomes, tmp_path):
    recipe = tmp_path / "network.toml"
    recipe.write_text('[[steps]]\nkind = "l1"\n[[learners]]\nkind = "convnet"\nepochs = 2\n')
    assert genorisk("run", *exomes, "--recipe", recipe, "--out", tmp_path / "run").returncode == 0
    assert genorisk("predict", tmp_path / "run/model.zip", exomes[0], "--out", tmp_path / "new").returncode == 0
    run, new = (pd.read_csv(tmp_path / name / "predictions.tsv", sep="\t", index_col=0).risk for name in ("run", "new"))
    np.testing.assert_allclose(new[run.index], run, atol=1e-6)


@pytest.mark.slow
def test_the_network_learns_albino_in_other_families_of_mice(genorisk, shared_data, tmp_path):
    mice = shared_data / "plink" / "hs_mice"
    roles = "--phenotypes", f"{mice}.samples.tsv", "--label", "albino", "--groups", "family"
    assert genorisk("run", mice, *roles, "--recipe", "deepbipolar", "--out", tmp_path).returncode == 0
    assert aucs_in(tmp_path)["convnet"] >= 0.9
