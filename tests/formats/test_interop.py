from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas_plink import read_plink1_bin, write_plink1_bin

from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.formats import interop
from pipelines.formats.interop import from_data_array, from_data_frame, to_data_array, to_data_frame
from pipelines.formats.plink import read_plink


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(interop, "BLOCK_VALUES", 400_000)


def assert_same(cohort, expected):
    assert isinstance(cohort.matrix, PackedMatrix)
    np.testing.assert_array_equal(cohort.matrix.dense(), expected.matrix.dense())
    assert cohort.features.table == expected.features.table
    np.testing.assert_array_equal(cohort.samples.id, expected.samples.id)


@pytest.mark.parametrize("ref", ["a0", "a1"])
def test_both_directions_agree_with_pandas_plinks_reader(small_files, small_dataset, ref):
    theirs = read_plink1_bin(f"{small_files.prefix}.bed", verbose=False, ref=ref)
    cohort = from_data_array(theirs, ref=ref)
    assert_same(cohort, small_dataset.cohort)
    np.testing.assert_equal(asdict(cohort.samples), asdict(small_dataset.cohort.samples))
    ours = to_data_array(small_dataset.cohort, ref=ref)
    assert set(ours.coords) == set(theirs.coords)
    xr.testing.assert_equal(ours.drop_vars(["trait", "cm"]), theirs.drop_vars(["trait", "cm"]))


def test_pandas_plinks_writer_gives_the_same_cohort_back(small_dataset, tmp_path):
    cohort = small_dataset.cohort.take_rows(slice(50, 3, -1)).take_columns(slice(5, 90))
    write_plink1_bin(to_data_array(cohort), tmp_path / "out.bed", verbose=False)
    assert_same(read_plink(tmp_path / "out").cohort, cohort)


def test_a_bare_transposed_array_of_dosages_is_accepted():
    array = xr.DataArray([[0.5, np.nan], [2, 0]], {"variant": ["u", "v"], "sample": ["007", "b"]})
    cohort = from_data_array(array, ref="a0")
    assert (list(cohort.samples.id), cohort.features.texts("id")) == (["007", "b"], ["u", "v"])
    np.testing.assert_array_equal(cohort.matrix.dense(), [[0.5, 2], [np.nan, 0]])


def test_a_data_frame_counts_the_named_allele_and_comes_back(small_files, small_dataset):
    values, features = to_data_frame(small_dataset.cohort)
    theirs = read_plink1_bin(f"{small_files.prefix}.bed", verbose=False, ref="a0")
    np.testing.assert_array_equal(values, theirs)
    assert list(features["counted_allele"]) == list(theirs.a0.values)
    assert_same(from_data_frame(values, features.iloc[::-1]), small_dataset.cohort)


def test_an_id_in_two_families_needs_and_keeps_both_levels():
    values = pd.DataFrame({"u": pd.array([1, None], "Int64")}, pd.MultiIndex.from_tuples([("f", "a"), ("g", "a")]))
    back, _ = to_data_frame(from_data_frame(values))
    assert list(back.index) == [("f", "a"), ("g", "a")]
    np.testing.assert_array_equal(back["u"], [1, np.nan])
    with pytest.raises(InputError, match="repeats 'a'"):
        from_data_frame(values.droplevel(0))


def test_expression_levels_are_never_packed():
    cohort = from_data_frame(pd.DataFrame({"TP53": [-3.0, 7.0]}), kind="expression")
    assert isinstance(cohort.matrix, DenseMatrix) and cohort.matrix.dense().tolist() == [[-3], [7]]
    with pytest.raises(InputError, match="use to_data_frame"):
        to_data_array(cohort)


@pytest.mark.parametrize(
    ("values", "features", "message"),
    [
        ({"u": [0, -9]}, None, "Row 1 of 'u' is -9"),
        ({"u": ["AG", "GG"]}, None, "'u' does not hold numbers"),
        ({"u": [0, 1]}, pd.DataFrame({"pos": [5]}, ["v"]), "exactly one row for 'u'"),
        ({"u": [0, 1]}, pd.DataFrame({"pos": [5.5]}, ["u"]), "whole numbers"),
        ({}, None, "needs some of both"),
    ],
)
def test_a_frame_that_is_no_genotypes_is_refused(values, features, message):
    with pytest.raises(InputError, match=message):
        from_data_frame(pd.DataFrame(values), features)
