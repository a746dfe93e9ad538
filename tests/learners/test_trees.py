from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from pipelines.archive import load_model, save_model
from pipelines.errors import InputError
from pipelines.fitted.trees import TreeEnsemble
from pipelines.fitting import fit_recipe
from pipelines.learners.trees import DecisionTree, RandomForest, flatten
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from tests.learners.small_training import random_dosages, rewritten, risks, training_of

LEARNERS = pytest.mark.parametrize("learner", [DecisionTree(), RandomForest(trees=30)], ids=["tree", "forest"])


@given(st.integers(2, 300), st.integers(1, 5), st.integers(2, 4), st.integers(1, 4))
def test_the_flat_form_scores_as_scikit_learn_does(n_samples, n_inputs, n_classes, n_trees):
    random = np.random.default_rng(n_samples)
    inputs, labels = random.normal(size=(2, n_samples, n_inputs)), random.integers(n_classes, size=n_samples)
    forest = RandomForestClassifier(n_trees, random_state=0).fit(inputs[0], labels)
    ensemble = flatten([member.tree_ for member in forest.estimators_])
    np.testing.assert_allclose(ensemble.apply(inputs[1]), forest.predict_proba(inputs[1]))


@LEARNERS
def test_it_learns_without_claiming_certainty_whatever_the_order_and_alleles(learner):
    dosages = random_dosages(400, 10)
    dosages[:, 5] = np.tile([0, 2, np.nan, np.nan], 100)
    training = training_of(dosages, dosages[:, 3] == 1)
    found = risks(learner, training)
    assert roc_auc_score(training.validation_labels, found) > 0.9
    assert 0 < found.min() < found.max() < 1
    np.testing.assert_array_equal(risks(learner, rewritten(training)), found)


@LEARNERS
def test_a_missing_call_cannot_be_told_from_the_usual_genotype(learner):
    labels = np.arange(400) % 2
    dosages = np.random.default_rng(0).binomial(2, 0.05, (400, 1)).astype(np.float32)
    gaps = np.where((labels[:, None] == 1) & (dosages == 0), np.nan, dosages)
    np.testing.assert_array_equal(
        risks(learner, training_of(gaps, labels)), risks(learner, training_of(dosages, labels))
    )


@pytest.mark.parametrize(
    "damage",
    [
        {"children": np.array([[1, 2], [0, 0], [2, 2]])},
        {"children": np.array([[0, 2], [1, 1], [2, 2]])},
        {"children": np.array([[1, 3], [1, 1], [2, 2]])},
        {"children": np.array([[1, -1], [1, 1], [2, 2]])},
        {"inputs": np.array([1, 0, 0])},
        {"roots": np.array([0.0])},
        {"thresholds": np.array([np.nan, 0, 0])},
        {"probabilities": np.full((3, 2), 0.7)},
    ],
)
def test_a_damaged_tree_is_refused(damage):
    children = np.array([[1, 2], [1, 1], [2, 2]])
    stump = TreeEnsemble(1, np.array([0]), np.zeros(3, int), np.zeros(3), children, np.full((3, 2), 0.5))
    with pytest.raises(ValueError, match=r"TreeEnsemble|loop"):
        replace(stump, **damage)


def test_an_archive_with_a_loop_is_refused_on_loading(tmp_path):
    dosages = random_dosages(200, 4)
    board = fit_recipe(Recipe(learners=(DecisionTree(),)), training_of(dosages, dosages[:, 0] == 1), Runtime())
    model = board.candidates[board.best].model
    save_model(model, tmp_path / "whole.zip")
    assert load_model(tmp_path / "whole.zip").name == "decision_tree"
    model.forms[1].children[-1] = 0
    save_model(model, tmp_path / "loop.zip")
    with pytest.raises(InputError, match="loop"):
        load_model(tmp_path / "loop.zip")
