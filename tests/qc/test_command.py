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
