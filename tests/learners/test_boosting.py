from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pipelines.archive import load_model, save_model
from pipelines.fitting import fit_recipe
from pipelines.learners.boosting import Boosting
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from tests.learners.small_training import random_dosages, rewritten, risks, training_of


def grown(n_classes, n_samples=200):
    """The form, and the training rows as it takes them."""
    dosages = np.nan_to_num(random_dosages(n_samples, 5))
    training = training_of(dosages, dosages[:, 0] % n_classes)
    (fitted,) = Boosting(trees=60).fit(replace(training, classes=tuple("abc"[:n_classes])), Runtime())
    return fitted.forms[1], fitted.forms[0].apply(dosages[: len(training.labels)]), training.labels


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_learns_its_classes_and_an_uncertain_dosage_goes_with_the_nearest_call(n_classes):
    form, rows, labels = grown(n_classes, 600)
    np.testing.assert_array_equal(form.apply(rows).argmax(axis=1), labels)
    for shift in (-0.3, 0.3):
        np.testing.assert_array_equal(form.apply(rows + shift), form.apply(rows))


def test_rows_too_few_for_a_split_give_the_share_of_cases():
    form, rows, labels = grown(2, 12)
    np.testing.assert_allclose(form.apply(rows)[:, 1], labels.mean(), atol=1e-6)


def test_a_root_holds_its_trees_mean_over_the_training_rows():
    form, rows, _ = grown(3)
    in_leaves = form.node_values[form.leaves(rows)]
    np.testing.assert_allclose(form.node_values[form.roots], in_leaves.mean(axis=1), atol=1e-12)


@pytest.mark.parametrize("damage", [np.zeros(3), np.array([0, np.inf])])
def test_damaged_intercepts_are_refused(damage):
    with pytest.raises(ValueError, match="BoostedTrees"):
        replace(grown(2)[0], intercepts=damage)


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
