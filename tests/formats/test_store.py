import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.data.pairs import Pairs
from pipelines.errors import InputError
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.store import open_dataset, save_dataset


def example():
    """What `stored_format_1` holds. That folder must never be rewritten."""
    samples = replace(
        Samples.of(["007", "NA", "é"]), family=as_texts(["f", "f", "0"]), sex=np.array([1, 2, 0], np.int8)
    )
    features = Features.of(
        ["rs1", "."], chrom=["1", "X"], pos=[5, 9], counted_allele=["A", "CT"], other_allele=["G", "C"]
    )
    covariates = {"age": np.array([40, 41.5, 3]), "site": as_texts(["x", None, "y"])}
    cohort = Cohort(samples, features, PackedMatrix.from_dosages(np.array([[0, 2], [1, np.nan], [2, 0]])), covariates)
    traits = {
        "phenotype": Trait(as_texts(["1", "2", "0"]), "c.fam", plink_coded=True, in_data=True),
        "label": Trait(as_texts(["case", None, ""]), "p.csv", unmatched={"case": 2}),
    }
    return Dataset(cohort, traits, ("A note.",), "plink1", Pairs(np.array([0]), np.array([2]), np.array([0.25])))


def plain(dataset):
    cohort = dataset.cohort
    parts = {"samples": cohort.samples, "relatives": dataset.relatives or Pairs(*[np.empty(0)] * 3), **dataset.traits}
    return {
        **{name: vars(part) for name, part in parts.items()},
        "matrix": (type(cohort.matrix), cohort.matrix.dense()),
        "features": cohort.features.table.to_pylist(),
        "covariates": {name: (values.dtype, values) for name, values in cohort.covariates.items()},
        "summary": dataset.summary(),
    }


def expression_view():
    values = DenseMatrix.of(np.array([[1.5, np.nan, -3], [4, 5, 6], [7, 8, 9]]))
    cohort = Cohort(Samples.of(["a", "b", "c"]), Features.of(["u", "v", "w"], "expression"), values)
    return Dataset(cohort.take_rows(np.array([2, 0])).take_columns(slice(1, 3)))


@pytest.mark.parametrize("make", [example, expression_view])
def test_a_stored_dataset_opens_as_it_was(tmp_path, make):
    save_dataset(make(), tmp_path)
    np.testing.assert_equal(plain(open_dataset(tmp_path)), plain(make()))


@pytest.mark.parametrize(
    ("rows", "columns", "is_whole"),
    [([0, 1, 2], [0, 1], True), ([0, 1], [0, 1], False), ([0, 2, 1], [0, 1], False), ([0, 1, 2], [1, 0], False)],
)
@pytest.mark.parametrize("scale", [1, 0.25])
def test_a_spooled_matrix_is_stored_without_a_copy_only_if_all_is_in_view(
    tmp_path, monkeypatch, rows, columns, is_whole, scale
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    dataset, spool = replace(example(), traits={}, relatives=None), MatrixSpool(3)
    spool.append(dataset.cohort.matrix if scale == 1 else DenseMatrix.of(dataset.cohort.matrix.dense() * scale))
    cohort = replace(dataset.cohort, matrix=spool.finish()).take_rows(np.array(rows)).take_columns(np.array(columns))
    dataset = replace(dataset, cohort=cohort)
    for folder in ("first", "second"):
        save_dataset(dataset, tmp_path / folder)
        np.testing.assert_equal(plain(open_dataset(tmp_path / folder)), plain(dataset))
    assert (tmp_path / "first/matrix.bin").samefile(tmp_path / "second/matrix.bin") == is_whole
    save_dataset(expression_view(), tmp_path / "second")
    np.testing.assert_equal(plain(open_dataset(tmp_path / "first")), plain(dataset))


def test_a_dataset_can_be_stored_over_the_folder_that_it_maps(tmp_path):
    save_dataset(example(), tmp_path)
    save_dataset(open_dataset(tmp_path), tmp_path)
    np.testing.assert_equal(plain(open_dataset(tmp_path)), plain(example()))


def test_a_folder_of_format_1_still_opens():
    np.testing.assert_equal(plain(open_dataset(Path(__file__).parent / "stored_format_1")), plain(example()))


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="newer genorisk"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("file", ["matrix.bin", "features.arrow", "relatives.npy", "dataset.json"])
def test_a_file_cut_short_is_refused(tmp_path, file):
    save_dataset(example(), tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        open_dataset(tmp_path)
