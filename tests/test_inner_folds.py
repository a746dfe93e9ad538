import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipelines.inner_folds import deal_folds


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 14)), min_size=1, max_size=40), st.integers(2, 10))
def test_folds_keep_groups_whole_and_none_is_empty(samples, count):
    labels, groups = np.array(samples).T
    for folds in deal_folds(labels, groups, count, 3, np.random.default_rng(0)):
        assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
        assert set(folds) == set(range(min(count, len(set(groups)))))


def test_folds_share_out_each_class_and_differ_between_repeats():
    labels = np.repeat([0, 1, 2], [20, 10, 3])
    folds = deal_folds(labels, np.arange(33), 10, 5, np.random.default_rng(0))
    assert len({tuple(row) for row in folds}) == 5
    assert all(np.ptp(np.bincount(row[labels == label], minlength=10)) <= 1 for row in folds for label in range(3))


def test_families_with_cases_are_dealt_to_different_folds_whoever_is_listed_first():
    groups, labels = np.arange(40) // 2, np.zeros(40, np.int8)
    labels[[1, 7, 21]] = 1
    assert all(len(set(row[labels == 1])) == 3 for row in deal_folds(labels, groups, 3, 20, np.random.default_rng(0)))


def test_the_numbering_of_groups_plays_no_part():
    groups, labels = np.arange(40) // 2, np.arange(40) % 3 // 2
    deals = [deal_folds(labels, numbers, 5, 2, np.random.default_rng(0)) for numbers in (groups, 50 - groups)]
    np.testing.assert_array_equal(*deals)
