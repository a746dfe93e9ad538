from dataclasses import replace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.svm import LinearSVC

from pipelines.data.matrix import PackedMatrix
from pipelines.data.roles import Roles, assign_roles
from pipelines.fitted.form import apply_all
from pipelines.fitted.linear import collapse
from pipelines.fitted.network import Network
from pipelines.formats.load import read_dataset
from pipelines.learners.linear_classifiers import Lda, Svm
from pipelines.runtime import Runtime
from pipelines.split import Split


def draw(n_inputs, n_classes):
    random = np.random.default_rng(0)
    labels = np.minimum(np.arange(80) % 4, n_classes - 1)
    return random.normal(size=(80, n_inputs)) + 0.3 * random.normal(size=(n_classes, n_inputs))[labels], labels


@pytest.mark.parametrize(("n_inputs", "n_classes"), [(10, 2), (200, 2), (200, 3)])
def test_lda_agrees_with_scikit_learn(n_inputs, n_classes):
    inputs, labels = draw(n_inputs, n_classes)
    [layer] = Lda(shrinkages=0.4).layers(inputs, labels)
    expected = LinearDiscriminantAnalysis("lsqr", shrinkage=0.4).fit(inputs, labels).predict_proba(inputs / 20)
    np.testing.assert_allclose(Network((layer,)).apply(inputs / 20), expected, atol=1e-9)


def test_the_svm_ranks_as_its_margin_does():
    inputs, labels = draw(30, 2)
    [layer] = Svm(penalties=1).layers(inputs, labels)
    margins = LinearSVC(C=1 / 30, intercept_scaling=100).fit(inputs, labels).decision_function(inputs)
    assert np.corrcoef(layer.apply(inputs)[:, 1], margins)[0, 1] > 1 - 1e-6


@pytest.fixture(scope="module")
def subjects(simulate):
    files = simulate(samples=900, variants=60, causal=5, heritability=0.8, case_fraction=0.2, seed=2)
    return assign_roles(read_dataset(files.prefix), Roles())


def training_of(subjects):
    return Split(np.arange(450), np.arange(450, 600), np.arange(0)).training(subjects, 0)


@pytest.mark.parametrize("learner", [Svm(), Lda()], ids=["svm", "lda"])
class TestEither:
    def test_it_is_a_polygenic_score_with_usable_risks(self, learner, subjects):
        [fitted] = learner.fit(training_of(subjects), Runtime())
        risks, labels = collapse(fitted.forms).apply(subjects.cohort.matrix.dense()[600:])[:, 1], subjects.labels[600:]
        assert roc_auc_score(labels, risks) > 0.8
        assert log_loss(labels, risks) < 0.45
        assert risks.mean() == pytest.approx(labels.mean(), abs=0.06)

    def test_it_gives_a_probability_for_each_of_several_classes(self, learner, subjects):
        dosages = subjects.cohort.matrix.dense()
        labels = np.nan_to_num(dosages[:, np.nanstd(dosages, axis=0).argmax()]).astype(np.int8)
        training = training_of(replace(subjects, labels=labels, classes=("a", "b", "c")))
        [fitted] = learner.fit(training, Runtime())
        assert (apply_all(fitted.forms, dosages[600:]).argmax(axis=1) == labels[600:]).mean() > 0.7

    @pytest.mark.parametrize("effect", [0, 2])
    def test_constant_or_deciding_variants_give_sound_risks(self, learner, subjects, effect):
        dosages = np.tile(effect * subjects.labels[:, None], 60).astype(np.float32)
        cohort = replace(subjects.cohort, matrix=PackedMatrix.from_dosages(dosages))
        [fitted] = learner.fit(training_of(replace(subjects, cohort=cohort)), Runtime())
        expected = subjects.labels if effect else subjects.labels[:450].mean()
        np.testing.assert_allclose(apply_all(fitted.forms, dosages)[:, 1], expected, atol=0.05)
