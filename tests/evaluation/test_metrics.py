import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from pipelines.evaluation.classes import class_table
from pipelines.evaluation.metrics import Scored, metrics_with_intervals, point_metrics
from pipelines.evaluation.threshold import choose_threshold, roc_curve
from pipelines.fitted.calibration import Calibration


def two_classes(seed, count=80, decimals=1):
    random = np.random.default_rng(seed)
    labels = np.append([0, 1], random.random(count - 2) < 0.4).astype(np.int8)
    risk = (1 / (1 + np.exp(0.5 - labels - random.normal(size=count)))).round(decimals).clip(0.01, 0.99)
    return Scored(labels, np.column_stack([1 - risk, risk]), (risk >= 0.5).astype(np.int8), np.arange(count))


@given(st.integers(0, 2**32))
def test_metrics_equal_scikit_learn_with_tied_risks(seed):
    scored = two_classes(seed)
    labels, risk, called = scored.labels, scored.probabilities[:, 1], scored.predicted
    assert point_metrics(scored) == pytest.approx(
        {
            "sensitivity": reference.recall_score(labels, called),
            "specificity": reference.recall_score(labels, called, pos_label=0),
            "gini": 2 * reference.roc_auc_score(labels, risk) - 1,
            "logloss": reference.log_loss(labels, risk),
            "auc": reference.roc_auc_score(labels, risk),
            "mse": reference.brier_score_loss(labels, risk),
            "accuracy": reference.accuracy_score(labels, called),
            "precision": reference.precision_score(labels, called),
            "f1": reference.f1_score(labels, called),
            "mcc": reference.matthews_corrcoef(labels, called),
        }
    )
    assert reference.auc(*roc_curve(risk, labels == 1)) == pytest.approx(reference.roc_auc_score(labels, risk))


def test_several_classes_are_averaged_each_against_the_rest():
    random = np.random.default_rng(0)
    labels, probabilities = random.integers(3, size=90).astype(np.int8), random.dirichlet([1, 1, 1], 90)
    called = probabilities.argmax(axis=1)
    metrics = point_metrics(Scored(labels, probabilities, called, np.arange(90)))
    assert metrics["auc"] == pytest.approx(reference.roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert metrics["f1"] == pytest.approx(reference.f1_score(labels, called, average="macro"))
    table = class_table(labels, probabilities, called, "abc")
    assert [[row[f"called {name}"] for name in "abc"] for row in table] == reference.confusion_matrix(
        labels, called
    ).tolist()
    assert [row["precision"] for row in table] == pytest.approx(reference.precision_score(labels, called, average=None))


def test_auc_intervals_cover_the_truth_about_95_times_in_100():
    truth = 0.7602  # two normals one SD apart
    intervals = [metrics_with_intervals(two_classes(seed, 150, 6))["intervals"]["auc"] for seed in range(150)]
    assert 0.89 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.99


def test_copies_of_one_donor_do_not_narrow_the_interval():
    alone = two_classes(3, 60, 6)
    widths = [
        np.ptp(metrics_with_intervals(scored)["intervals"]["auc"]) for scored in (alone, Scored.pooled([alone] * 9))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_a_metric_that_needs_an_absent_class_is_null():
    only_controls = Scored(np.zeros(5, np.int8), np.full((5, 2), 0.5), np.zeros(5, np.int8), np.arange(5))
    metrics = metrics_with_intervals(only_controls)
    assert (metrics["auc"], metrics["intervals"]["auc"], metrics["specificity"]) == (None, None, 1)


@given(st.integers(0, 2**32))
def test_the_threshold_gives_the_highest_f1(seed):
    scored = two_classes(seed, 30)
    risk = scored.probabilities[:, 1]
    chosen = choose_threshold(risk, scored.labels == 1, "f1")
    best = max(reference.f1_score(scored.labels, risk >= cut) for cut in set(risk))
    assert reference.f1_score(scored.labels, risk >= chosen) == pytest.approx(best)


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(1)
    log_odds = random.normal(size=100_000)
    labels = (random.random(100_000) < 1 / (1 + np.exp(-log_odds))).astype(np.int8)
    bold = 1 / (1 + np.exp(-3 * log_odds))
    calibration = Calibration.fit(np.column_stack([1 - bold, bold]), labels, np.array([0.5, 0.5]))
    assert calibration.slope == pytest.approx(1 / 3, rel=0.05)
