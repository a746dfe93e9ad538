from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from pipelines.archive import load_model, save_model
from pipelines.fitting import fit_recipe
from pipelines.learners.boosting import Boosting, flatten
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from tests.learners.small_training import random_dosages, rewritten, risks, training_of


def grown(n_classes, n_samples=200):
    random = np.random.default_rng(n_classes)
    rows = random.normal(size=(n_samples, 5)).astype(np.float32)
    estimator = HistGradientBoostingClassifier(max_iter=8, max_bins=16).fit(rows, np.arange(n_samples) % n_classes)
    return estimator, rows


@pytest.mark.parametrize(("n_classes", "n_samples"), [(2, 200), (4, 200), (2, 10)], ids=["two", "four", "no split"])
def test_the_stored_form_scores_as_scikit_learn_does(n_classes, n_samples):
    estimator, rows = grown(n_classes, n_samples)
    others = np.vstack([rows, rows[::-1, ::-1] * 2])
    np.testing.assert_allclose(flatten(estimator, rows).apply(others), estimator.predict_proba(others))


def test_a_root_holds_its_trees_mean_over_the_training_rows():
    form = flatten(*grown(3))
    in_leaves = form.node_values[form.leaves(grown(3)[1])]
    np.testing.assert_allclose(form.node_values[form.roots], in_leaves.mean(axis=1), atol=1e-12)


@pytest.mark.parametrize("damage", [np.zeros(3), np.array([0, np.inf])])
def test_damaged_intercepts_are_refused(damage):
    with pytest.raises(ValueError, match="BoostedTrees"):
        replace(flatten(*grown(2)), intercepts=damage)


def test_it_learns_an_interaction_whatever_the_order_alleles_and_validation_labels():
    dosages = random_dosages(400, 10)
    training = training_of(dosages, (dosages[:, 3] == 1) & (dosages[:, 6] != 1))
    learner = Boosting(trees=30, input_share=0.8)
    found = risks(learner, training)
    assert roc_auc_score(training.validation_labels, found) > 0.9
    flipped = replace(training, validation_labels=1 - training.validation_labels)
    np.testing.assert_array_equal(risks(learner, rewritten(flipped)), found)


def test_it_scores_alike_from_its_archive(tmp_path):
    dosages = random_dosages(200, 4)
    training = training_of(dosages, dosages[:, 0] == 1)
    candidate = fit_recipe(Recipe(learners=(Boosting(trees=5),)), training, Runtime()).candidates["boosting"]
    save_model(candidate.model, tmp_path / "model.zip")
    loaded = load_model(tmp_path / "model.zip").predict_aligned(candidate.training.validation)
    np.testing.assert_array_equal(loaded.probabilities, candidate.validation.probabilities)
