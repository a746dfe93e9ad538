from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.aligned import Aligned
from pipelines.data.matching import Match, Status
from pipelines.data.matrix import DenseMatrix, PackedMatrix


@pytest.mark.parametrize("path", ["numpy", "kernel", "dosages"])
@given(st.integers(1, 150), st.integers(0, 600), st.booleans(), st.integers(0, 2**31))
def test_sums_and_values_equal_those_of_a_plain_array(path, n_samples, n_features, scattered, seed):
    random = np.random.default_rng(seed)
    stored = random.choice([0, 1, 2, np.nan], (n_samples, 40))
    rows = random.permutation(n_samples)[: n_samples // 2 + 1] if scattered else np.arange(n_samples // 3, n_samples)
    status = random.choice([Status.SAME, Status.ABSENT, Status.ASSUMED_REFERENCE], n_features, p=[0.8, 0.1, 0.1])
    columns = np.where(status == Status.SAME, random.integers(40, size=n_features), -1)
    swapped, weights = random.random(n_features) < 0.5, random.normal(size=n_features)
    matrix = DenseMatrix.of(stored) if path == "dosages" else PackedMatrix.from_dosages(stored)
    aligned = Aligned(matrix.take_rows(rows), replace(Match.of_columns(columns), swapped=swapped, status=status))

    plain = np.where(columns >= 0, stored[rows][:, columns], np.where(status == Status.ABSENT, np.nan, 0))
    plain = np.where(swapped, 2 - plain, plain)
    with patch("pipelines.data.aligned._KERNEL_CALLS", -1 if path == "kernel" else np.inf):
        sums, called = aligned.sum_terms(lambda values, run: np.nan_to_num(values**2, nan=7) * weights[run])
    np.testing.assert_array_equal(aligned.dense(), plain)
    np.testing.assert_allclose(sums, np.nan_to_num(plain**2, nan=7) @ weights, atol=1e-10)
    np.testing.assert_array_equal(called, (~np.isnan(plain)).sum(axis=1))


def test_a_sample_without_any_call_has_none_counted():
    aligned = Aligned(PackedMatrix.from_dosages(np.full((3, 1001), np.nan)), Match.of_columns(np.arange(1001)))
    assert aligned.sum_terms(lambda values, _: np.nan_to_num(values))[1].tolist() == [0, 0, 0]
