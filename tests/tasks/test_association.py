import base64
import json
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pipelines.data.cohort import as_texts
from pipelines.data.dataset import Trait
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.formats.load import read_dataset
from pipelines.runtime import Runtime
from pipelines.tasks.association import AssociationTask
from pipelines.tasks.task import Inputs

needs_plink = pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs plink1.9")


@pytest.fixture
def assoc(tmp_path):
    """Runs the task; returns its table and its summary."""

    def run(dataset, **settings):
        AssociationTask(**settings).run(Inputs.of(dataset), tmp_path, Runtime())
        table = pd.read_csv(tmp_path / "association.tsv", sep="\t")
        return table, json.loads((tmp_path / "association.json").read_text())

    return run


def plink_logistic(prefix, folder, *flags):
    common = [
        "--allow-no-sex",
        "--keep-allele-order",
        "--autosome",
        "--memory",
        "256",
        "--logistic",
        "hide-covar",
        "beta",
    ]
    subprocess.run(["plink1.9", "--bfile", prefix, *common, *flags], cwd=folder, check=True, capture_output=True)
    return pd.read_csv(folder / "plink.assoc.logistic", sep=r"\s+")


def assert_agrees(table, plink):
    both = table.merge(plink, left_on="id", right_on="SNP")
    assert len(both) == len(plink)
    assert (both.effect_allele == both.A1).all()
    assert (both.n == both.NMISS).all()
    # At separation PLINK prints NA, or wherever its iterations stopped.
    assert set(both.status[both.test != "wald"]) <= {"separation", "monomorphic"}
    assert not (both.P[both.test != "wald"] < 0.5).any()
    wald = both[both.test == "wald"].dropna(subset="P")
    assert len(wald) > 0.98 * len(both)
    assert np.abs(np.log10(wald.p / wald.P)).max() < 0.01
    assert np.abs(wald.beta - wald.BETA).max() < 0.01


def with_trait(dataset, name, values):
    return replace(dataset, traits={**dataset.traits, name: Trait(as_texts(values), "table.tsv")})


def shared(folder, name):
    return read_dataset(folder / "plink" / name, folder / "plink" / f"{name}.samples.tsv")


def test_the_command_writes_every_output(genorisk, small_files, tmp_path):
    assert genorisk("assoc", small_files.prefix, "--pcs", "2", "--out", tmp_path).returncode == 0
    table, clumps = (pd.read_csv(tmp_path / f"{name}.tsv", sep="\t") for name in ("association", "clumps"))
    summary = json.loads((tmp_path / "association.json").read_text())
    assert " ".join(table.columns[:10]) == "id chrom pos effect_allele other_allele n beta se p test"
    assert summary["adjusted_for"] == ["PC1", "PC2"]
    assert summary["status"]["ok"] == (table.status == "ok").sum()
    assert summary["bonferroni"]["significant"] == (table.bonferroni <= 0.05).sum() > 0
    assert summary["fdr"]["significant"] == table.fdr.count() == (table.p <= summary["fdr"]["threshold"]).sum()
    assert clumps.id[0] == summary["top_hits"][0]["id"] == table.id[table.p.idxmin()]
    assert sorted(",".join(clumps.variants).split(",")) == sorted(table.id[table.p <= 1e-4])


@needs_plink
def test_samples_missing_a_covariate_are_dropped_as_plink_does(assoc, small_files, small_dataset, tmp_path):
    ages = ["NA"] * 9 + [f"{age:.1f}" for age in np.random.default_rng(0).normal(50, 9, 592)]
    samples = small_dataset.cohort.samples
    (tmp_path / "ages").write_text("\n".join(map(" ".join, zip(samples.family, samples.id, ages, strict=True))))
    table, summary = assoc(with_trait(small_dataset, "years", ages), covariates=["years"])
    assert_agrees(table, plink_logistic(small_files.prefix, tmp_path, "--covar", "ages"))
    assert any("9 samples were left out" in note for note in summary["notes"])


def test_names_stay_text_in_the_report(assoc, small_dataset, tmp_path):
    names = [f"<script>{column}" for column in range(1500)]
    features = Features.of(names, chrom=["<b>&"] * 1000 + ["0"] * 500, pos=np.arange(1500))
    assoc(replace(small_dataset, cohort=replace(small_dataset.cohort, features=features)))
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page
    manhattan, _ = (
        ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall(r'svg\+xml;base64,([^"]+)', page)
    )
    assert {"<B>&", "unplaced"} <= set(manhattan.itertext())


def test_expression_is_tested_but_has_no_ancestry(assoc, small_dataset):
    levels = np.random.default_rng(0).normal(8, 2, (601, 30))
    levels[:, 7] += 2 * (small_dataset.traits["phenotype"].values == "2")
    genes = Features.of([f"gene{column}" for column in range(30)], "expression")
    dataset = replace(
        small_dataset, cohort=replace(small_dataset.cohort, features=genes, matrix=DenseMatrix.of(levels))
    )
    assert assoc(dataset, pcs="auto")[1]["top_hits"][0]["id"] == "gene7"
    with pytest.raises(InputError, match="need genotypes"):
        AssociationTask(pcs=2).check(Inputs.of(dataset))


def test_a_panel_with_nothing_to_test_still_gets_its_table(assoc, small_dataset):
    cohort = replace(small_dataset.cohort.take_columns(slice(2)), matrix=PackedMatrix.from_dosages(np.zeros((601, 2))))
    table, summary = assoc(replace(small_dataset, cohort=cohort))
    assert (list(table.status), summary["lambda_gc"]) == (["monomorphic"] * 2, None)
    with pytest.raises(InputError, match="Leave out --pcs"):
        assoc(replace(small_dataset, cohort=cohort), pcs=2)


def test_a_covariate_known_only_for_cases_is_refused(small_dataset):
    stages = [
        str(row % 7) if status == "2" else None for row, status in enumerate(small_dataset.traits["phenotype"].values)
    ]
    with pytest.raises(InputError, match="stage"):
        AssociationTask(covariates=["stage"]).check(Inputs.of(with_trait(small_dataset, "stage", stages)))


@needs_plink
def test_raw_cc_chr10_agrees_with_plink(assoc, shared_data, tmp_path):
    table, summary = assoc(shared(shared_data, "cc_chr10"))
    assert_agrees(table, plink_logistic(shared_data / "plink/cc_chr10", tmp_path))
    assert summary["lambda_gc"] == pytest.approx(1.708, abs=0.002)


def test_ancestry_explains_the_inflation_of_cc_chr10_but_not_its_top_hit(assoc, shared_data):
    summary = assoc(shared(shared_data, "cc_chr10"), pcs="auto")[1]
    assert summary["top_hits"][0]["id"] == "rs870041"
    assert summary["lambda_gc"] < 1.06


@pytest.mark.parametrize("settings", [{}, {"pcs": 5}, {"pcs": "auto", "covariates": ["cd8"]}])
def test_the_albino_peak_is_at_tyrosinase(assoc, shared_data, settings):
    table, _ = assoc(shared(shared_data, "hs_mice"), label="albino", **settings)
    peak = table.loc[table.neg_log10_p.idxmax()]
    assert peak.chrom == 7
    assert abs(peak.pos - 87_247_609) < 1e6


def test_the_countries_of_asthma_without_controls_are_named(assoc, shared_data):
    table, summary = assoc(shared(shared_data, "asthma"), covariates=["country"])
    assert any("'country' ('Belgium', 'Estonia')" in note for note in summary["notes"])
    assert set(table.test) == {"wald"}
