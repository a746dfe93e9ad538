import numpy as np

from pipelines.fitted.genotype_cells import GenotypeCells

CELLS = GenotypeCells.fit((np.array([1, 0]),), np.array([[0, 0], [0, 1], [1, 2], [2, np.nan]]))


def test_a_hard_call_is_in_one_cell_and_covariates_pass_through():
    np.testing.assert_array_equal(CELLS.apply(np.array([[1, 2, -0.7]])), [[0, 0, 0, 0, 0, 0, 0, 1, 0, -0.7]])


def test_a_missing_call_is_spread_by_training_frequencies():
    np.testing.assert_allclose(CELLS.apply(np.array([[np.nan, 0]])), [[0.5, 0.25, 0.25, 0, 0, 0, 0, 0, 0]])


def test_a_dosage_lies_between_two_cells():
    np.testing.assert_allclose(CELLS.apply(np.array([[1.25, 0]])), [[0, 0.75, 0.25, 0, 0, 0, 0, 0, 0]])
