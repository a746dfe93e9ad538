import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from pipelines.data.roles import Roles, assign_roles
from pipelines.formats.load import read_dataset
from pipelines.recipe import Recipe
from pipelines.report.calls import class_section, confusion_section
from pipelines.report.chart import charts_for
from pipelines.report.leaderboard import leaderboard_section, metric_sections
from pipelines.study import run_study
from pipelines.summary import ranked_models, summarise


def study_of(small_files, *steps):
    recipe = Recipe(qc={"profile": "none"}, steps=steps, learners=[{"kind": "logistic", "penalties": [0.1]}])
    study = run_study(assign_roles(read_dataset(small_files.prefix), Roles()), recipe)
    return study, summarise(study)


@pytest.fixture(scope="module")
def thresholds(small_files):
    return study_of(small_files, {"kind": "association", "thresholds": [5e-3, 5e-4, 5e-5], "pcs": 0})


def test_roc_curves_name_every_candidate_on_test_and_validation_rows(thresholds):
    study, _ = thresholds
    sections = {"test": leaderboard_section(*thresholds), "validation": metric_sections(*thresholds)[1]}
    for partition, section in sections.items():
        (chart,) = charts_for(section.detail)
        assert chart.caption == f"ROC curves on {partition} rows"
        lines = {line.name: line for line in chart.plots[0].marks if line.name}
        assert set(lines) == set(study.trials)
        false, true = lines[study.best].x, lines[study.best].y
        area = (np.diff(false) * (true[1:] + true[:-1])).sum() / 2
        assert area == pytest.approx(ranked_models(thresholds[1])[0][partition]["auc"])


def test_each_candidates_confusion_matrix_equals_scikit_learns(thresholds):
    study, metrics = thresholds
    table = confusion_section(study, metrics).table
    assert len(table) == 2 * len(study.trials)
    for model, *rows in zip(ranked_models(metrics), table[::2], table[1::2], strict=True):
        test = study.scored(study.trials[model["name"]], "test")
        counts = [[row[f"called {name}"] for name in study.subjects.classes] for row in rows]
        np.testing.assert_array_equal(counts, confusion_matrix(test.labels, test.predicted))
        figures = [[row[name] for row in rows] for name in ("precision", "sensitivity", "f1", "n")]
        expected = precision_recall_fscore_support(test.labels, test.predicted, zero_division=0)
        np.testing.assert_allclose(figures, expected)


def test_accuracy_with_subtypes_is_the_diagonal_of_their_matrix(small_files):
    selection = {"kind": "association", "thresholds": [5e-4], "pcs": 0}
    study, metrics = study_of(small_files, selection, {"kind": "subtypes", "count": 2})
    section, (trial,) = class_section(study, metrics), study.trials[study.best]
    counts = np.array([[row[f"called {name}"] for name in trial.classes] for row in section.table])
    assert counts.shape == (3, 3)
    assert f"accuracy is {counts.trace() / len(trial.split.test):.3f}" in section.text
