import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from pipelines.archive import load_model_or_score, save_model
from pipelines.data.covariates import CovariateColumn
from pipelines.errors import InputError
from pipelines.fitted.network import Layer, Network
from pipelines.scoring.pgs import write_pgs

HARMONISED = """\
###PGS CATALOG SCORING FILE - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring for additional information
#format_version=2.0
##POLYGENIC SCORE (PGS) INFORMATION
#pgs_id=PGS999999
#genome_build=GRCh37
#variants_number=4
#HmPOS_build=GRCh38
rsID|chr_name|chr_position|effect_allele|effect_weight|is_dominant|is_recessive|allelefrequency_effect|dosage_0_weight|\
dosage_1_weight|dosage_2_weight|hm_chr|hm_pos|hm_inferOtherAllele
rs1|1|20|A|1|False|False|0.25||||1|10|G
rs2|1|10|A|0.1|True|False|||||1|20|C/G
rs3|1|77|T|0.01|False|True|||||1|30|
rs4|1|78|A|||||0.003|0.001|0.007|1|40|G
""".replace("|", "\t")


@pytest.fixture
def cohort(variants, cohort_of):
    features = variants(". 1 10 A G", ". 1 20 A G", ". 1 30 C T", ". 1 40 A G")
    return cohort_of(features, [[0, 0, 2, 0], [1, 1, 1, 1], [2, 2, 0, 2], [np.nan, 0, 2, 0]])


def load(tmp_path, text):
    (tmp_path / "score.txt").write_text(text)
    return load_model_or_score(tmp_path / "score.txt")


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_plink2_reproduces_the_linear_predictor_with_missing_calls(trained, genorisk, tmp_path, read_rows):
    scoring = tmp_path / "score.txt"
    assert genorisk("export", trained.folder / "model.zip", "--format", "pgs", "--out", scoring).returncode == 0
    lines = scoring.read_text().splitlines()
    intercept = float(next(line for line in lines if line.startswith("#genorisk_intercept")).partition("=")[2])
    rows = [line.split("\t") for line in lines if not line.startswith("#")][1:]
    frequencies = ["#ID\tREF\tALT\tALT_FREQS", *("\t".join([row[0], row[4], row[3], row[6]]) for row in rows)]
    (tmp_path / "training.afreq").write_text("\n".join(frequencies) + "\n")
    command = ["plink2", "--bfile", trained.folder / "new", "--read-freq", tmp_path / "training.afreq"]
    command += ["--score", scoring, "1", "4", "6", "cols=scoresums", "--out", tmp_path / "plink"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = intercept + np.array([float(row["SCORE1_SUM"]) for row in read_rows(tmp_path / "plink.sscore")])
    ours = trained.model.predict(trained.new.cohort)
    assert ours.coverage.min() < 1
    np.testing.assert_allclose(theirs, np.log(ours.risk / (1 - ours.risk)), atol=2e-5)


@pytest.mark.parametrize("name", ["score.txt", "score.txt.gz"])
def test_an_exported_model_gives_the_same_risks_when_read_back(trained, tmp_path, name):
    write_pgs(trained.model, tmp_path / name)
    ours, again = (model.predict(trained.new.cohort) for model in (trained.model, load_model_or_score(tmp_path / name)))
    np.testing.assert_allclose(again.risk, ours.risk, atol=1e-12)
    np.testing.assert_array_equal(again.predicted, ours.predicted)


def test_covariates_are_stated_and_read_back(variants, model_of, cohort_of, tmp_path):
    features = variants("=cmd 1 1 A G")
    write_pgs(model_of(features, (CovariateColumn("age\nat visit", None, 30, 10),)), tmp_path / "score.txt")
    assert "\n'=cmd\t" in (tmp_path / "score.txt").read_text()
    model = load_model_or_score(tmp_path / "score.txt")
    assert model.features.texts("id") == ["=cmd"]
    assert model.predict(cohort_of(features, [[1]], **{"age\nat visit": np.array([50.0])})).score == pytest.approx(
        [1.2]
    )


def test_a_model_of_covariates_alone_has_no_scoring_file(variants, model_of, tmp_path):
    model = model_of(variants("rs1 1 1 A G").take(slice(0)), (CovariateColumn("age", None, 30, 10),))
    with pytest.raises(InputError, match="reads none"):
        write_pgs(model, tmp_path / "score.txt")


def test_a_network_has_no_scoring_file_and_the_old_file_stays(trained, genorisk, tmp_path):
    layers = Layer(np.ones((2, len(trained.model.features))), np.zeros(2), "tanh"), Layer(np.eye(2), np.zeros(2))
    save_model(replace(trained.model, forms=(trained.model.forms[0], Network(layers))), tmp_path / "model.zip")
    (tmp_path / "score.txt").write_text("earlier")
    result = genorisk("export", tmp_path / "model.zip", "--format", "pgs", "--out", tmp_path / "score.txt")
    assert (result.returncode, (tmp_path / "score.txt").read_text()) == (2, "earlier")
    assert "not a weighted sum" in result.stderr


def test_harmonised_positions_and_dominant_recessive_and_tabulated_rows_are_honoured(cohort, tmp_path):
    model = load(tmp_path, HARMONISED)
    scores = model.predict(cohort)
    assert scores.score == pytest.approx([0.003, 1.101, 2.117, 0.503])
    assert np.isnan(scores.risk).all()
    assert (model.name, model.provenance["pgs_catalog"]["HmPOS_build"]) == ("PGS999999", "GRCh38")


def test_a_minimal_file_saved_by_a_spreadsheet_is_read(variants, cohort_of, tmp_path):
    model = load(tmp_path, "\ufeffrsID,Effect_Allele,effect_weight\r\nrs1,a,0.5\r\n\r\n")
    assert model.predict(cohort_of(variants("rs1 1 5 G A"), [[0], [1]])).score.tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("is_dominant", "is_haplotype", "line 10, column is_haplotype"),
        ("is_recessive", "is_interaction", "line 11, column is_interaction"),
        ("0.01", "high", "line 11, column effect_weight: 'high' is not a number"),
        ("0.01", "", "line 11, column effect_weight: '' is no weight"),
        ("0.25", "25", "is not from 0 to 1"),
        ("variants_number=4", "variants_number=5", "header says 5"),
        ("\t30\t", "\t30", "line 11: 13 fields"),
        ("effect_allele", "A1", "neither a genorisk model.zip nor a PGS Catalog"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, HARMONISED.replace(old, new))


def test_mutated_files_score_or_are_refused(cohort, model_of, tmp_path):
    write_pgs(model_of(cohort.features, (CovariateColumn("age", None, 30, 10),)), tmp_path / "own.txt")
    cohort = replace(cohort, covariates={"age": np.arange(4.0)})
    random, scored = np.random.default_rng(0), 0
    for original in [HARMONISED.encode(), (tmp_path / "own.txt").read_bytes()] * 200:
        start = random.integers(len(original))
        insert = bytes(random.choice(list(b'\t\n\0"-.e9#=/A\xff'), random.integers(3)).tolist())
        (tmp_path / "score.txt").write_bytes(original[:start] + insert + original[start + random.integers(4) :])
        with suppress(InputError):
            assert np.isfinite(load_model_or_score(tmp_path / "score.txt").predict(cohort).score).all()
            scored += 1
    assert 0 < scored < 400
