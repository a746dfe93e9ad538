import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.data.training import Training
from pipelines.formats.load import read_dataset
from pipelines.stats import pca
from pipelines.stats.pca import fit_ancestry, with_ancestry


@pytest.fixture(scope="module")
def files(simulate):
    return simulate(samples=403, variants=5000, ancestries=3, fst=0.03, missing_rate=0.03, x_fraction=0, seed=2)


@pytest.fixture(scope="module")
def cohort(files):
    return read_dataset(files.prefix).cohort


@pytest.fixture(scope="module")
def homogeneous(simulate):
    return read_dataset(simulate(samples=500, variants=6000, seed=3).prefix).cohort


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs plink1.9")
def test_components_agree_with_plink(files, cohort, tmp_path):
    flags = ["--bfile", files.prefix, "--pca", "4", "--memory", "256", "--threads", "1"]
    subprocess.run(["plink1.9", *flags], cwd=tmp_path, check=True, capture_output=True)
    ancestry = fit_ancestry(cohort, components=4, columns=np.arange(5000))
    assert ancestry.eigenvalues == pytest.approx(np.loadtxt(tmp_path / "plink.eigenval"), rel=2e-3)
    vectors = np.loadtxt(tmp_path / "plink.eigenvec", usecols=(2, 3))
    assert np.abs((vectors * ancestry.scores[:, :2]).sum(axis=0)) == pytest.approx(1, abs=1e-4)


def test_the_streaming_route_agrees_with_the_exact_one(cohort, monkeypatch):
    exact = fit_ancestry(cohort)
    monkeypatch.setattr(pca, "MAX_EXACT_SAMPLES", 0)
    streamed = fit_ancestry(cohort)
    assert streamed.n_structured == exact.n_structured == 2
    assert streamed.eigenvalues == pytest.approx(exact.eigenvalues, rel=5e-3)
    assert streamed.scores[:, :2] == pytest.approx(exact.scores[:, :2], abs=1e-4)


def test_the_loadings_give_back_the_scores(cohort):
    ancestry = fit_ancestry(cohort, components=2)
    centred = cohort.matrix.take_columns(ancestry.columns_in(cohort.matrix)).dense() - ancestry.means
    call_rates = np.isfinite(centred).mean(axis=1, keepdims=True)
    assert np.nan_to_num(centred) @ ancestry.loadings / call_rates == pytest.approx(ancestry.scores, abs=2e-3)


def test_column_order_counted_allele_and_storage_do_not_matter(cohort):
    other = replace(cohort, matrix=DenseMatrix.of(2 - cohort.matrix.dense())).take_columns(np.arange(5000)[::-1])
    assert fit_ancestry(other).scores[:, :2] == pytest.approx(fit_ancestry(cohort).scores[:, :2], abs=1e-4)


@pytest.mark.parametrize("samples", [40, 150, 500])
def test_linkage_alone_is_not_structure(homogeneous, samples):
    assert fit_ancestry(homogeneous.take_rows(slice(samples))).n_structured == 0


def test_an_inversion_is_not_structure(homogeneous):
    random, dosages = np.random.default_rng(0), homogeneous.matrix.dense()
    dosages[:, :150] = random.binomial(2, 0.25 + 0.25 * random.binomial(2, 0.5, (500, 1)), (500, 150))
    columns = np.r_[:150, 150:6000:2]
    ancestry = fit_ancestry(replace(homogeneous, matrix=PackedMatrix.from_dosages(dosages)), columns=columns)
    assert ancestry.eigenvalues[0] > 1.5 * ancestry.eigenvalues[1]
    assert ancestry.n_structured == 0


def test_small_panels_and_expression_have_no_components(cohort):
    genes = replace(cohort, features=Features.of(cohort.features.texts("id"), "expression"))
    for unfit in (cohort.take_columns(slice(60)), cohort.take_columns(slice(0)), cohort.take_rows(slice(8)), genes):
        assert fit_ancestry(unfit) is None


def test_ancestry_is_fitted_again_only_if_one_of_its_variants_goes(cohort):
    labels = np.zeros(403, np.int8)
    training = with_ancestry(Training(cohort, labels, np.arange(403), cohort, labels, seed=0))
    assert training.structure.shape == (403, 2)
    read = training.ancestry.stored_columns
    assert with_ancestry(training.take_columns(read[::-1])).ancestry is training.ancestry
    assert read[0] not in with_ancestry(training.take_columns(read[1:])).ancestry.stored_columns


def test_the_two_ancestries_of_cc_chr10_are_found(shared_data):
    dataset = read_dataset(shared_data / "plink/cc_chr10", shared_data / "plink/cc_chr10.samples.tsv")
    ancestry, european = fit_ancestry(dataset.cohort), dataset.traits["stratum"].values == "CEU"
    assert ancestry.n_structured == 1
    assert abs(np.corrcoef(ancestry.scores[:, 0], european)[0, 1]) > 0.99
    assert fit_ancestry(dataset.cohort.take_rows(european)).n_structured == 0
