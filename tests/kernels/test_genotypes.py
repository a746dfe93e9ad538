import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.matrix import DenseMatrix, PackedMatrix


@st.composite
def views(draw):
    """A view of packed genotypes whose padding bits are dirty, and the dosages it should show."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_samples, n_variants = draw(st.integers(1, 700)), draw(st.integers(1, 9))
    packed = random.integers(256, size=(n_variants, (n_samples + 3) // 4), dtype=np.uint8)
    codes = (packed[:, :, None] >> np.array([0, 2, 4, 6]) & 3).reshape(n_variants, -1)[:, :n_samples]
    dosages = np.array([2, np.nan, 1, 0], np.float32)[codes.T]
    rows = np.flatnonzero(random.random(n_samples) < draw(st.sampled_from([0.3, 0.97, 1.0])))
    rows = random.permutation(rows) if draw(st.booleans()) else rows
    columns = random.integers(n_variants, size=n_variants)
    view = PackedMatrix.of(packed, n_samples).take_rows(rows).take_columns(columns)
    return view, dosages[np.ix_(rows, columns)], random


@given(views())
def test_decoding_gives_copies_of_the_counted_allele(case):
    view, dosages, _ = case
    np.testing.assert_array_equal(view.dense(), dosages)


@given(views())
def test_counts_by_group_equal_numpy(case):
    view, dosages, random = case
    groups = random.integers(-1, 3, len(dosages))
    classes = np.nan_to_num(dosages, nan=3)
    expected = [[(classes[groups == group] == code).sum(axis=0) for code in range(4)] for group in range(3)]
    np.testing.assert_array_equal(view.counts(groups, 3), np.transpose(expected, (2, 0, 1)))


@given(views())
def test_compacting_equals_packing_the_dosages(case):
    view, dosages, _ = case
    np.testing.assert_array_equal(view.compact().stored, PackedMatrix.from_dosages(dosages).stored)
    np.testing.assert_array_equal(view.compact().dense(), dosages)


@given(views())
def test_bit_planes_mark_each_dosage_and_nothing_else(case):
    view, dosages, _ = case
    bits = np.unpackbits(view.bit_planes(8).view(np.uint8), axis=2, bitorder="little")
    np.testing.assert_array_equal(bits[:, :, : len(dosages)], dosages.T[:, None] == np.arange(3)[:, None])
    assert not bits[:, :, len(dosages) :].any()


def test_uncertain_dosages_become_missing_hard_calls():
    calls = DenseMatrix.of(np.array([[0.05, 0.5, 0.95, 1.7, 1.98, np.nan]]).T).hard_calls()
    np.testing.assert_array_equal(calls.dense()[:, 0], [0, np.nan, 1, np.nan, 2, np.nan])
