"""JMI voting, and the class balance before it."""

from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.ancestry import Ancestry
from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, assign_roles
from pipelines.errors import InputError
from pipelines.inner_folds import inner_folds
from pipelines.report.jmi import charts_for
from pipelines.runtime import Runtime
from pipelines.split import Split
from pipelines.stats import jmi
from pipelines.steps.balance import Balance
from pipelines.steps.jmi import JmiSelection


@pytest.fixture(scope="module")
def training(small_dataset):
    rows = np.arange(601)
    return Split(rows[:500], rows[500:], rows[:0]).training(assign_roles(small_dataset, Roles()), 0)


def select(training, **settings):
    [branch] = JmiSelection(**{"picks": 40, **settings}).fit(training, Runtime())
    return branch


def ids_of(branch):
    return branch.training.cohort.features.texts("id")


@pytest.mark.parametrize("min_votes", [1, 3, 5])
def test_it_keeps_what_enough_folds_pick(training, min_votes):
    genotypes, labels = training.cohort.genotypes(), training.labels
    folds = inner_folds(labels, training.groups, 5, training.seed)
    picks = [jmi.greedy_jmi(genotypes.take_rows(rows), labels[rows], 40, Runtime()) for rows, _ in folds]
    expected = training.cohort.features.take(np.flatnonzero(np.bincount(np.concatenate(picks)) >= min_votes))
    assert sorted(ids_of(select(training, min_votes=min_votes))) == sorted(expected.texts("id"))


def test_the_threshold_with_the_best_inner_auc_is_used_and_charted(training):
    branch = select(training)
    finding = branch.findings[0]
    [chosen] = [row for row in finding.table if row["chosen"]]
    assert chosen["inner AUC"] == max(row["inner AUC"] for row in finding.table) > 0.7
    assert chosen["variants"] == len(ids_of(branch))
    assert len(charts_for(finding.detail)) == 1


def test_the_threshold_is_judged_on_rows_that_no_voter_saw(training):
    noise = replace(training, labels=np.random.default_rng(0).permutation(training.labels))
    assert all(abs(row["inner AUC"] - 0.5) < 0.09 for row in select(noise).findings[0].table)


def test_validation_rows_have_no_say(training):
    other = select(replace(training, validation_labels=1 - training.validation_labels))
    assert other.findings[0].table == select(training).findings[0].table


def test_neither_column_order_nor_the_counted_allele_decides_between_copies(training):
    random, dosages = np.random.default_rng(0), training.cohort.matrix.dense()
    dosages[:, 750:] = dosages[:, :750]

    def holding(values):
        return replace(training, cohort=replace(training.cohort, matrix=PackedMatrix.from_dosages(values)))

    changed = holding(np.where(random.random(1500) < 0.5, 2 - dosages, dosages)).take_columns(random.permutation(1500))
    assert ids_of(select(changed, picks=41)) == ids_of(select(holding(dosages), picks=41))


def test_groups_stay_together_in_the_folds(training):
    groups = np.arange(500) // 7
    folds = inner_folds(training.labels, groups, 5, 0)
    assert sorted(np.concatenate([left_out for _, left_out in folds])) == list(range(500))
    assert not any(set(groups[rows]) & set(groups[left_out]) for rows, left_out in folds)


@pytest.mark.parametrize("n_groups", [1, 2, 4])
def test_few_groups_give_fewer_voters(training, n_groups):
    branch = select(replace(training, groups=np.arange(500) % n_groups))
    assert len(branch.findings[0].table) == n_groups
    assert len(ids_of(branch))


def test_fewer_variants_than_picks_are_all_kept(training):
    assert len(ids_of(select(training.take_columns(slice(9))))) == 9


def test_impossible_votes_and_expression_levels_are_refused(training):
    with pytest.raises(InputError, match="min_votes is 6, but only 5 folds vote"):
        JmiSelection.parse({"min_votes": 6})
    with pytest.raises(InputError, match="needs genotypes"):
        JmiSelection().check(replace(training.cohort, features=replace(training.cohort.features, kind="expression")))


def test_balancing_thins_only_the_larger_class_of_the_training_rows(training):
    ancestry = Ancestry(np.arange(1), np.ones(1), np.ones((1, 1)), np.ones(1), np.arange(500.0)[:, None], 1)
    [branch] = Balance().fit(replace(training, ancestry=ancestry), Runtime())
    rows = branch.training.cohort.matrix.rows
    assert np.bincount(branch.training.labels).tolist() == [np.bincount(training.labels).min()] * 2
    np.testing.assert_array_equal(branch.training.labels, training.labels[rows])
    np.testing.assert_array_equal(branch.training.groups, training.groups[rows])
    np.testing.assert_array_equal(branch.training.structure[:, 0], rows)
    assert branch.training.validation is training.validation
    assert Balance(balanced=False).fit(training, Runtime())[0].training is training
