"""Files as PLINK, bcftools, R and pandas write them, through the commands."""

import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from app.cli.main import main
from pipelines.data.roles import Roles, assign_roles
from pipelines.formats.load import read_dataset
from tests.formats.variant_files import run_peer

N = 120


def table_at(path):
    return pd.read_csv(path, sep="\t", dtype={"id": str})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A cohort with numeric ids in no order and an X chromosome, its model, its risks and its scan."""
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    calls, sex = random.binomial(2, 0.4, (N, 24)), random.integers(1, 3, N)
    calls[sex == 1, 20:] = 2 * (calls[sex == 1, 20:] > 0)
    liability = calls[:, [1, 5, 21]].sum(axis=1) + random.normal(0, 0.7, N)
    status, ids = (liability > np.median(liability)).astype(int), random.permutation(N) + 1
    names, pairs = [f"rs{at + 1}" for at in range(24)], ["G G", "A G", "A A"]
    (folder / "c.map").write_text("".join(f"{1 if j < 20 else 23} {names[j]} 0 {j + 5}000000\n" for j in range(24)))
    rows = (f"0 {ids[i]} 0 0 {sex[i]} {status[i] + 1} {' '.join(pairs[x] for x in calls[i])}\n" for i in range(N))
    (folder / "c.ped").write_text("".join(rows))
    run_peer("plink1.9", "--file", folder / "c", "--make-bed", "--out", folder / "b")
    people = pd.DataFrame({"IID": ids, "status": status})
    people.to_csv(folder / "people.csv", index=False)
    for command, out in (
        (["run", "--recipe", "linear"], "model"),
        (["predict", folder / "model/model.zip"], "risks"),
        (["assoc"], "scan"),
    ):
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, [*command, folder / "b", "--out", folder / out])))
    return SimpleNamespace(
        folder=folder,
        bed=folder / "b",
        people=people,
        calls=pd.DataFrame(calls, columns=names),
        risk=table_at(folder / "risks/predictions.tsv")["risk"],
        p=table_at(folder / "scan/association.tsv")["p"],
    )


@pytest.fixture
def check(study, genorisk, tmp_path):
    """That a file gives the risks and the p-values of the .bed."""

    def run(data, phenotypes=study.folder / "people.csv"):
        scored = genorisk("predict", study.folder / "model/model.zip", data, "--out", tmp_path / "risks")
        scanned = genorisk("assoc", data, "--phenotypes", phenotypes, "--out", tmp_path / "scan")
        assert scored.returncode == scanned.returncode == 0, scored.stderr + scanned.stderr
        np.testing.assert_allclose(table_at(tmp_path / "risks/predictions.tsv")["risk"], study.risk, atol=1e-6)
        np.testing.assert_allclose(table_at(tmp_path / "scan/association.tsv")["p"], study.p, rtol=1e-3)

    return run


def export(study, folder, program, *flags):
    run_peer(program, "--bfile", study.bed, *flags, "--out", folder / "e")


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("plink1.9 --recode tab", "ped"),
        ("plink1.9 --recode AD", "raw"),
        ("plink1.9 --recode vcf-iid bgz", "vcf.gz"),
        ("plink2 --export A include-alt", "raw"),
        ("plink2 --export Av", "traw"),
        ("plink2 --make-bpgen", "pgen"),
    ],
)
def test_an_export_of_plink_gives_the_results_of_the_bed(study, check, tmp_path, command, ending):
    export(study, tmp_path, *command.split())
    check(tmp_path / f"e.{ending}")


@pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not installed")
def test_calls_listed_by_bcftools_count_alt_and_double_a_haploid_call(study, check, tmp_path):
    export(study, tmp_path, "plink2", "--export", "vcf", "id-paste=iid")
    fields = r"%CHROM\t%POS\t%ID\t%REF\t%ALT[\t%GT]\n"
    subprocess.run(["bcftools", "query", "-H", "-f", fields, "-o", "calls.tsv", "e.vcf"], cwd=tmp_path, check=True)
    check(tmp_path / "calls.tsv")


def test_a_number_beside_vcf_calls_is_no_haploid_call(tmp_path):
    (tmp_path / "t.csv").write_text("IID,rs1,rs2,visits\na,0/1,./.,1\nb,1|1,0/0,2\n")
    dataset = read_dataset(tmp_path / "t.csv")
    np.testing.assert_array_equal(dataset.cohort.matrix.dense(), [[1, np.nan], [2, 0]])
    assert dataset.traits["visits"].values.tolist() == ["1", "2"]


def test_a_traw_saved_again_by_r_gains_no_sample(study, check, tmp_path):
    export(study, tmp_path, "plink2", "--export", "Av")
    table_at(tmp_path / "e.traw").rename(columns={"(C)M": "X.C.M"}).assign(MAF=0.3).to_csv(tmp_path / "t.csv")
    check(tmp_path / "t.csv")


def test_a_transposed_raw_keeps_its_counted_alleles(study, check, tmp_path):
    export(study, tmp_path, "plink2", "--export", "A")
    table_at(tmp_path / "e.raw").set_index("IID").iloc[:, 5:].T.to_csv(tmp_path / "t.csv")
    check(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("flags", "ending", "message"),
    [("01 --output-missing-genotype 9", "ped", "0 seems to be an allele"), ("lgen", "lgen", "files are not read")],
)
def test_an_export_that_would_be_misread_is_refused(study, genorisk, tmp_path, flags, ending, message):
    export(study, tmp_path, "plink1.9", "--recode", *flags.split())
    run = genorisk("assoc", tmp_path / f"e.{ending}", "--out", tmp_path / "scan")
    assert (run.returncode, message in run.stderr) == (2, True)


@pytest.mark.parametrize("first_row", [0, 1])
def test_row_numbers_are_not_taken_for_numeric_ids(study, check, tmp_path, first_row):
    people = study.people[["status", "IID"]].rename(columns={"IID": "tube"})
    people.set_axis(range(first_row, first_row + N)).to_csv(tmp_path / "p.csv")
    check(study.bed, tmp_path / "p.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda people: people.rename(columns={"IID": "id"}).assign(sample=range(1, N + 1)), "'id', 'sample'"),
        (lambda people: people[["status"]], "numbers the rows from 0"),
    ],
)
def test_numbers_that_only_look_like_the_ids_are_refused(study, genorisk, tmp_path, change, message):
    change(study.people).to_csv(tmp_path / "p.csv")
    run = genorisk("assoc", study.bed, "--phenotypes", tmp_path / "p.csv", "--out", tmp_path / "scan")
    assert (run.returncode, message in run.stderr) == (2, True)


@pytest.mark.parametrize("names", [["."] * 24, ["---", 'a"b', "=x"] * 8])
def test_odd_and_repeated_variant_ids_survive_a_cleaned_fileset(study, genorisk, check, tmp_path, names):
    for ending in ("bed", "fam"):
        shutil.copy(f"{study.bed}.{ending}", tmp_path / f"odd.{ending}")
    rows = [line.split() for line in (study.folder / "b.bim").read_text().splitlines()]
    lines = (" ".join([row[0], name, *row[2:]]) + "\n" for row, name in zip(rows, names, strict=True))
    (tmp_path / "odd.bim").write_text("".join(lines))
    assert genorisk("qc", tmp_path / "odd", "--out", tmp_path / "qc").returncode == 0
    assert read_dataset(tmp_path / "qc/cleaned").cohort.features.texts("id") == names
    check(tmp_path / "qc/cleaned")


def test_predictions_can_be_given_as_phenotypes_though_their_ids_got_an_apostrophe(study, genorisk, tmp_path):
    study.calls.assign(IID=[f"@{at}" for at in range(N)], Class=study.people["status"]).to_csv(tmp_path / "t.csv")
    genorisk("predict", study.folder / "model/model.zip", tmp_path / "t.csv", "--out", tmp_path / "risks")
    dataset = read_dataset(tmp_path / "t.csv", tmp_path / "risks/predictions.tsv")
    assert dataset.traits["label"].values.tolist() == list(map(str, study.people["status"]))


@pytest.fixture(params=["genotypes", "expression"])
def measurements(request, study):
    levels = np.random.default_rng(1).normal(8, 1, (N, 24)).round(3)
    table = study.calls if request.param == "genotypes" else pd.DataFrame(levels).add_prefix("gene")
    return table.set_axis([f"P-{at}" for at in range(N)])


@pytest.mark.parametrize(
    "dress",
    [
        pytest.param(lambda table, y: table.assign(asthma=y, healthy=1 - y, sick=[None, *(y[1:] + 1)]), id="copies"),
        pytest.param(lambda table, y: table.assign(**{"T2D.status": np.roll(y, 1)}), id="named by R"),
        pytest.param(
            lambda table, y: table.assign(X=range(3, 3 * N + 3, 3), barcode=range(900, 900 - N, -1)), id="ids"
        ),
        pytest.param(lambda table, y: table.reset_index(names="tube"), id="ids after row numbers"),
        pytest.param(lambda table, y: table.assign(tube=table.index).reset_index(drop=True), id="ids last"),
        pytest.param(lambda table, y: table.T.reset_index(names="assay").assign(logFC=0.5), id="transposed"),
    ],
)
def test_only_measurements_become_features(study, measurements, tmp_path, dress):
    status = study.people["status"].to_numpy()
    dress(measurements, status).to_csv(tmp_path / "t.csv")
    pd.DataFrame({"IID": measurements.index, "T2D status": status})[::-1].to_csv(tmp_path / "p.csv")
    subjects = assign_roles(read_dataset(tmp_path / "t.csv", tmp_path / "p.csv"), Roles(label="T2D status"))
    assert subjects.cohort.features.texts("id") == list(measurements.columns)
    np.testing.assert_allclose(subjects.cohort.matrix.dense(), measurements, rtol=1e-6)
    assert subjects.labels.tolist() == status.tolist()


def test_a_variant_that_follows_the_outcome_stays_if_it_names_its_allele_or_differs_once(study, tmp_path):
    status = study.people["status"].to_numpy()
    for extra, suffix in ((status, "_A"), ([*status[:-1], 2], "")):
        study.calls.assign(rs99=extra).add_suffix(suffix).assign(Class=status).to_csv(tmp_path / "t.csv", index=False)
        assert "rs99" in assign_roles(read_dataset(tmp_path / "t.csv"), Roles()).cohort.features.texts("id")


def test_a_model_that_needs_sex_refuses_a_vcf_until_a_table_gives_it(study, genorisk, tmp_path):
    genorisk("run", study.bed, "--recipe", "linear", "--covariates", "sex", "--out", tmp_path)
    export(study, tmp_path, "plink2", "--export", "vcf", "id-paste=iid", "--make-just-psam")
    score = ("predict", tmp_path / "model.zip", tmp_path / "e.vcf", "--out", tmp_path / "risks")
    refused = genorisk(*score)
    assert (refused.returncode, "needs the covariate 'sex'" in refused.stderr) == (2, True)
    assert genorisk(*score, "--phenotypes", tmp_path / "e.psam").returncode == 0


def test_a_fam_past_the_limit_is_refused_before_its_end_is_read(study, genorisk, tmp_path, monkeypatch):
    monkeypatch.setattr("pipelines.limits.MAX_SAMPLES", 50)
    export(study, tmp_path, "plink2", "--make-bed")
    with (tmp_path / "e.fam").open("a") as fam:
        fam.write("a ragged row\n")
    assert "the limit is 50" in genorisk("assoc", tmp_path / "e", "--out", tmp_path / "scan").stderr


def test_a_table_with_too_many_columns_is_refused_by_its_header(genorisk, tmp_path, monkeypatch):
    monkeypatch.setattr("pipelines.limits.MAX_SAMPLES", 2)
    (tmp_path / "t.csv").write_text("gene,a,b,c\n" + "g,1.5,2.5,3.5\n" * 3 + "h,1.5,oops,3.5\n")
    assert "the limit is 2" in genorisk("assoc", tmp_path / "t.csv", "--out", tmp_path / "scan").stderr
