from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.formats.spool import MatrixSpool, packed_if_whole


@given(st.integers(1, 13), st.lists(st.tuples(st.integers(0, 4), st.sampled_from("ppvd")), max_size=5))
def test_blocks_come_back_in_order_and_packed_unless_one_was_floats(n_samples, parts):
    random, spool, expected = np.random.default_rng(0), MatrixSpool(n_samples), [np.empty((n_samples, 0))]
    for width, kind in parts:
        values = random.choice([0, 1, 2, np.nan], (n_samples + 2, width)) / (4 if kind == "d" else 1)
        block = DenseMatrix.of(values) if kind == "d" else PackedMatrix.from_dosages(values)
        rows = random.permutation(n_samples) if kind == "v" else np.arange(n_samples)
        spool.append(block.take_rows(rows))
        expected.append(values[rows])
    matrix = spool.finish()
    np.testing.assert_array_equal(matrix.dense(), np.hstack(expected))
    assert isinstance(matrix, DenseMatrix) == any(kind == "d" for _, kind in parts)
    if isinstance(matrix, PackedMatrix):
        np.testing.assert_array_equal(matrix.stored, matrix.compact().stored)


def test_only_whole_dosages_are_packed():
    assert isinstance(packed_if_whole(DenseMatrix.of(np.array([[0, 1, 2, np.nan]]))), PackedMatrix)
    assert isinstance(packed_if_whole(DenseMatrix.of(np.array([[0, 1.01]]))), DenseMatrix)


def test_a_matrix_holds_one_descriptor_so_that_a_thousand_files_can_be_joined():
    def spooled():
        spool = MatrixSpool(1)
        spool.append(DenseMatrix.of(np.array([[0.5]])))
        return spool.finish()

    before = len(list(Path("/proc/self/fd").iterdir()))
    matrices = [spooled() for _ in range(100)]
    assert len(list(Path("/proc/self/fd").iterdir())) - before < 1.5 * len(matrices)
