import json

import numpy as np
import pandas as pd
import pytest

from pipelines.data.dataset import Dataset
from pipelines.formats.load import read_dataset
from pipelines.formats.plink import write_plink
from pipelines.runtime import Runtime
from pipelines.tasks.qc import QcTask
from pipelines.tasks.task import Inputs


def table(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def test_the_command_writes_the_survivors_and_accounts_for_the_rest(genorisk, draw, cohort_of, tmp_path):
    values = draw(101, 2000, missing=0.002)
    values[3], values[4, :500], values[:, 9] = values[50], np.nan, 0
    values[3, :30] = np.nan
    labels = (np.arange(101) % 3 - 1).astype(np.int8)
    write_plink(tmp_path / "raw", cohort_of(values, ["0"] + ["1"] * 1999), labels)
    out = tmp_path / "out"
    done = genorisk("qc", tmp_path / "raw", "--out", out, "--exclude", "s0", "--max-missing", "0.1")
    assert done.returncode == 0, done.stderr

    assert table(out / "removed.tsv").to_numpy().tolist() == [
        ["sample", "s0", "excluded"],
        ["variant", "v0", "unplaced"],
        ["sample", "s4", "mind"],
        ["sample", "s3", "ibd"],
        ["variant", "v9", "maf"],
    ]
    rows, columns = np.delete(np.arange(101), [0, 3, 4]), np.delete(np.arange(2000), [0, 9])
    cleaned = read_dataset(out / "cleaned")
    assert np.array_equal(cleaned.cohort.matrix.dense(), values[rows][:, columns], equal_nan=True)
    assert cleaned.traits["phenotype"].values.tolist() == [("-9", "1", "2")[row % 3] for row in rows]
    assert table(out / "related.tsv")[["first", "second", "duplicate"]].to_numpy().tolist() == [["s3", "s50", "true"]]
    samples = table(out / "samples.tsv").set_index("IID")
    assert samples.loc["s3", ["flags", "removed_by", "group"]].tolist() == ["duplicate", "ibd", ""]
    assert json.loads((out / "qc.json").read_text())["samples"] == {"loaded": 101, "kept": 98}
    assert (out / "report.html").read_text().count("<img") == 3


@pytest.mark.parametrize("profile", ["safe", "anderson"])
@pytest.mark.parametrize(
    ("samples", "variants", "chrom"),
    [(1, 40, "1"), (2, 900, "1"), (5, 1, "1"), (30, 300, "X"), (30, 9, "Y"), (25, 3, "MT")],
)
def test_tiny_and_odd_cohorts_without_a_phenotype_are_checked(
    draw, cohort_of, tmp_path, profile, samples, variants, chrom
):
    dataset = Dataset(cohort_of(draw(samples, variants), chrom))
    result = QcTask(profile=profile).run(Inputs.of(dataset), tmp_path, Runtime())
    assert result.summary["samples"]["kept"] >= (samples if profile == "safe" else 1)
    assert len(read_dataset(tmp_path / "cleaned").cohort.features) == result.summary["variants"]["kept"] > 0


def test_a_setting_out_of_range_is_refused(genorisk, small_files, tmp_path):
    done = genorisk("qc", small_files.prefix, "--out", tmp_path, "--min-pc1", "0.1", "--max-pc1", "0")
    assert (done.returncode, "min_pc1 is above max_pc1" in done.stderr) == (2, True)


def test_of_duplicates_the_labelled_copy_stays_and_conflicting_outcomes_are_named(genorisk, draw, cohort_of, tmp_path):
    values, labels = draw(60, 1000), (np.arange(60) % 2).astype(np.int8)
    values[50], values[51], labels[0] = values[0], values[2], -1
    write_plink(tmp_path / "raw", cohort_of(values), labels)
    done = genorisk("qc", tmp_path / "raw", "--out", tmp_path)
    assert table(tmp_path / "removed.tsv").query("step == 'ibd'").id.tolist() == ["s0", "s51"]
    assert "1 duplicate pairs differ in their outcome ('s2 = s51')" in done.stderr


@pytest.mark.parametrize("prefix, phenotypes", [("cleaned", "people.tsv"), ("raw", "samples.tsv")])
def test_results_never_replace_an_input(genorisk, draw, cohort_of, tmp_path, prefix, phenotypes):
    write_plink(tmp_path / prefix, cohort_of(draw(30, 50)))
    (tmp_path / phenotypes).write_text("IID\tlabel\n" + "".join(f"s{row}\t{row % 2}\n" for row in range(30)))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = genorisk("qc", tmp_path / prefix, "--phenotypes", tmp_path / phenotypes, "--out", tmp_path)
    assert done.returncode == 2
    assert "choose another folder" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ids_of_a_table_are_written_so_that_plink_can_read_them(genorisk, draw, tmp_path):
    ids = pd.Index(["Pt_1", *(f"Pt {row}" for row in range(1, 40))], name="id")
    frame = pd.DataFrame(draw(40, 30).astype(int), ids, ['a"b', *(f"snp {column}" for column in range(29))])
    frame.assign(Class=np.arange(40) % 2).to_csv(tmp_path / "table.csv")
    assert genorisk("qc", tmp_path / "table.csv", "--out", tmp_path).returncode == 0
    fam, bim = (
        [line.split() for line in (tmp_path / f"cleaned.{end}").read_text().splitlines()] for end in ("fam", "bim")
    )
    assert {len(fields) for fields in fam + bim} == {6}
    assert [fields[1] for fields in fam[:3] + bim[:2]] == ["Pt_1", "Pt_1_", "Pt_2", "a_b", "snp_0"]
