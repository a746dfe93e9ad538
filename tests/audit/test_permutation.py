import numpy as np
import pytest

from pipelines.audit.permutation import permute_labels


def draws(labels, groups, test_sets=None, count=200):
    random = np.random.default_rng(0)
    return np.array([permute_labels(np.array(labels, np.int8), groups, random, test_sets) for _ in range(count)])


def test_unrelated_samples_are_shuffled_evenly_and_classes_keep_their_sizes():
    labels = np.repeat([0, 1, 2], [30, 20, 10])
    permuted = draws(labels, np.arange(60))
    assert (np.sort(permuted) == labels).all()
    assert (permuted == 0).mean(axis=0) == pytest.approx(0.5, abs=0.15)


def test_a_donor_keeps_one_outcome_even_if_cases_gave_more_samples():
    sizes = np.repeat([1, 3], 10)
    groups = np.random.default_rng(1).permutation(np.repeat(np.arange(20), sizes))
    permuted = draws(groups >= 10, groups)
    of_donor = permuted[:, np.unique(groups, return_index=True)[1]]
    assert (permuted == of_donor[:, groups]).all()
    assert (of_donor.sum(axis=1) == 10).all()
    assert of_donor.mean(axis=0) == pytest.approx(0.5, abs=0.15)


def test_families_trade_their_numbers_of_cases_and_deal_them_anew():
    cases = np.tile([0, 1, 4], 10)
    groups, labels = np.repeat(np.arange(30), 4), (np.arange(4) < cases[:, None]).ravel()
    permuted = draws(labels, groups)
    assert (np.sort(permuted.reshape(-1, 30, 4).sum(axis=2)) == np.sort(cases)).all()
    assert permuted.mean(axis=0) == pytest.approx(labels.mean(), abs=0.15)


def test_a_large_mixed_family_never_takes_the_label_of_one_person():
    groups = np.append(np.zeros(40, int), np.arange(1, 61))
    assert (draws(np.arange(100) % 2, groups)[:, :40].sum(axis=1) == 20).all()


def test_given_folds_keep_their_shares_of_cases_unless_they_divide_groups():
    labels, folds = np.arange(60) % 2, np.arange(60) // 20
    assert (draws(labels, np.arange(60), folds).reshape(-1, 3, 20).sum(axis=2) == 10).all()
    donors = np.arange(60) % 20
    permuted = draws(labels, donors, folds)
    assert (permuted == permuted[:, donors]).all()
    assert permuted.mean(axis=0) == pytest.approx(0.5, abs=0.15)
