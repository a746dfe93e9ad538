from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix
from pipelines.data.roles import Subjects
from pipelines.errors import InputError
from pipelines.split import Shares, draw_test_sets, split_around


def subjects_with(labels, groups=None):
    samples = Samples.of([str(index) for index in range(len(labels))])
    cohort = Cohort(samples, Features.of(["v"]), DenseMatrix.of(np.zeros((len(labels), 1))))
    return Subjects(cohort, np.array(labels, np.int8), groups=None if groups is None else np.array(groups))


def one_split(subjects, seed=0):
    return split_around(subjects, draw_test_sets(subjects, Shares(), None, seed)[0], Shares(), seed)


def test_the_default_split_is_80_10_10_within_each_class():
    subjects = subjects_with([1] * 300 + [0] * 700)
    counts = [np.bincount(subjects.labels[rows]).tolist() for rows in vars(one_split(subjects)).values()]
    assert counts == [[560, 240], [70, 30], [70, 30]]


@given(st.integers(0, 2**31), st.integers(2, 7))
def test_folds_cover_everyone_once_and_never_divide_a_group(seed, folds):
    random = np.random.default_rng(seed)
    subjects = subjects_with(random.random(400) < 0.3, random.zipf(1.2, 400) % 97 + 100 * random.integers(3, size=400))
    tests = draw_test_sets(subjects, Shares(), folds, seed)
    assert sorted(np.concatenate(tests)) == list(range(400))
    for test in tests:
        parts = vars(split_around(subjects, test, Shares(), seed)).values()
        assert sum(map(len, parts)) == 400
        assert sum(len(set(subjects.groups[rows])) for rows in parts) == len(set(subjects.groups))


def test_the_seed_decides_the_split():
    subjects = subjects_with([0, 1] * 100)
    assert one_split(subjects, 1).test.tolist() == one_split(subjects, 1).test.tolist()
    assert one_split(subjects, 1).test.tolist() != one_split(subjects, 2).test.tolist()


def test_test_labels_have_no_say_in_who_validates():
    subjects = subjects_with([0, 1] * 100)
    split = one_split(subjects)
    labels = subjects.labels.copy()
    labels[split.test] = 1
    again = split_around(replace(subjects, labels=labels), split.test, Shares(), 0)
    assert again.validation.tolist() == split.validation.tolist()


def test_a_rare_class_reaches_every_partition():
    subjects = subjects_with([1] * 3 + [0] * 60)
    assert [subjects.labels[rows].sum() for rows in vars(one_split(subjects)).values()] == [1, 1, 1]


def test_fewer_cases_than_folds_are_refused_with_counts():
    with pytest.raises(InputError, match=r"5 folds .*case: 4 samples"):
        draw_test_sets(subjects_with([1] * 4 + [0] * 60), Shares(), 5, 0)


def test_too_few_groups_are_refused_with_counts():
    with pytest.raises(InputError, match="50 samples in 2 groups"):
        one_split(subjects_with([0, 1] * 50, [0] * 50 + [1] * 50))
