"""The epistasis step, and the subtypes and tables that follow it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from pipelines.data.roles import Roles, assign_roles
from pipelines.fitted.form import apply_all
from pipelines.formats.load import read_dataset
from pipelines.learners.genotype_table import GenotypeTable
from pipelines.runtime import Runtime
from pipelines.split import Split
from pipelines.stats.selected_interactions import combinations_in
from pipelines.steps.epistasis import EpistasisSelection
from pipelines.steps.subtypes import SubtypeClustering


def training_of(files):
    rows = np.arange(2400)
    return Split(rows[:2000], rows[2000:], rows[:0]).training(assign_roles(read_dataset(files.prefix), Roles()), 0)


def select(training):
    return EpistasisSelection().fit(training, Runtime())[0].training


def named_combinations(training):
    return {frozenset(training.cohort.features.take(each).texts("id")) for each in combinations_in(training)}


@pytest.fixture(scope="module")
def mixed(simulate):
    return simulate(samples=2400, variants=40, epistasis=(2, 3), epistasis_maf=0.3, epistasis_heritability=0.3)


@pytest.fixture(scope="module")
def selected(mixed):
    return select(training_of(mixed))


def test_the_step_finds_the_number_and_the_orders_of_the_models(mixed, selected):
    truth = {frozenset(ids.split(",")) for ids in pd.read_table(mixed.interactions).variants}
    assert named_combinations(selected) == truth
    assert selected.validation.features.texts("id") == selected.cohort.features.texts("id")


def test_combinations_survive_later_narrowing(selected):
    lost = selected.cohort.features.texts("id")[0]
    narrowed = selected.take_columns(np.arange(4, 0, -1))
    assert named_combinations(narrowed) == {each - {lost} for each in named_combinations(selected)}


def test_with_nothing_significant_the_best_few_go_on_as_one_disease(mixed):
    training = training_of(mixed)
    shuffled = select(replace(training, labels=np.random.default_rng(0).permutation(training.labels)))
    assert len(combinations_in(shuffled)) == 3
    assert SubtypeClustering().fit(shuffled, Runtime())[0].training.classes == ("control", "case")


def test_a_main_effect_goes_on_through_the_pareto_front(simulate):
    files = simulate(samples=2400, variants=40, causal=1, ld_block=1)
    kept = select(training_of(files)).cohort.features.texts("id")
    assert len(kept) == 2
    assert pd.read_table(files.truth).id[0] in kept


@pytest.mark.parametrize(("count", "expected"), [(None, 2), (3, 3)])
def test_subtypes_relabel_only_the_cases(mixed, selected, count, expected):
    [branch] = SubtypeClustering(count=count).fit(selected, Runtime())
    relabelled, [finding] = branch.training, branch.findings
    assert relabelled.binary
    assert relabelled.classes == ("control", *(f"subtype {number + 1}" for number in range(expected)))
    np.testing.assert_array_equal(relabelled.labels > 0, selected.labels > 0)
    assert [row["samples"] for row in finding.table] == np.bincount(relabelled.labels).tolist()
    cases = selected.validation_labels > 0
    np.testing.assert_array_equal(relabelled.validation_labels, finding.detail.assign(selected.validation) * cases)


def test_subtypes_are_assigned_from_any_view_of_the_matrix(mixed):
    training = training_of(mixed)
    [branch] = SubtypeClustering().fit(select(training), Runtime())
    assigned = branch.findings[0].detail.assign(training.validation)
    np.testing.assert_array_equal(assigned * training.validation_labels, branch.training.validation_labels)


def test_k_is_lowered_where_the_cases_cannot_fill_it(selected):
    [branch] = SubtypeClustering(count=20).fit(selected.take_columns(slice(1)), Runtime())
    assert len(branch.training.classes) <= 4
    assert "lowered" in branch.findings[0].text


def test_tables_predict_with_and_without_subtypes(selected):
    for training in (selected, SubtypeClustering().fit(selected, Runtime())[0].training):
        [fitted] = GenotypeTable().fit(training, Runtime())
        probabilities = apply_all(fitted.forms, training.validation.matrix.dense())
        assert probabilities.shape[1] == len(training.classes)
        assert roc_auc_score(selected.validation_labels, 1 - probabilities[:, 0]) > 0.68
