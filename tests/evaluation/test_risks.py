import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

from pipelines.data.cohort import as_texts
from pipelines.evaluation.calibration import calibration_of, risk_deciles
from pipelines.evaluation.metrics import Scored, metrics_with_intervals
from pipelines.evaluation.prevalence import moved_risk, predictive_values
from pipelines.evaluation.subgroups import subgroup_table
from pipelines.evaluation.verdict import Entry, judge
from pipelines.fitted.calibration import Calibration


def scored(labels, risk):
    calls = (risk >= 0.4).astype(np.int8)
    return Scored(np.asarray(labels, np.int8), np.column_stack([1 - risk, risk]), calls, np.arange(len(risk)))


def overconfident(count, seed=0):
    random = np.random.default_rng(seed)
    log_odds = random.normal(-0.5, 1, count)
    return scored(random.random(count) < expit(log_odds), expit(2 * log_odds))


def test_slope_intercept_and_brier_score_equal_statsmodels_and_scikit_learn():
    test = overconfident(500)
    risk, found = test.probabilities[:, 1], calibration_of([test])
    fits = {
        "slope": sm.GLM(test.labels, sm.add_constant(logit(risk)), sm.families.Binomial()).fit(),
        "intercept": sm.GLM(test.labels, np.ones(500), sm.families.Binomial(), offset=logit(risk)).fit(),
    }
    for name, fit in fits.items():
        assert [found[name], *found["intervals"][name]] == pytest.approx([fit.params[-1], *fit.conf_int()[-1]], 1e-4)
    assert found["brier"] == pytest.approx(brier_score_loss(test.labels, risk))
    highest, point = np.argsort(risk)[-50:], found["curve"][-1]
    assert (point["mean_risk"], point["observed"]) == pytest.approx((risk[highest].mean(), test.labels[highest].mean()))
    assert point["interval"] == pytest.approx(sm.stats.proportion_confint(point["observed"] * 50, 50, method="wilson"))


def test_risks_that_separate_or_only_differ_by_fold_have_no_slope():
    assert calibration_of([scored([0, 0, 1, 1], np.array([0, 0.2, 0.7, 1]))])["slope"] is None
    folds = [scored([0, 0, 1], np.full(3, 0.6)), scored([0, 1, 1], np.full(3, 0.4))]
    assert (calibration_of(folds)["slope"], risk_deciles(folds)) == (None, [])


def test_odds_ratios_by_decile_equal_statsmodels():
    test = overconfident(1000)
    cases = test.labels[np.argsort(test.probabilities[:, 1])].reshape(10, 100).sum(axis=1)
    table = risk_deciles([test])
    assert [row["cases"] for row in table] == cases.tolist()
    for name, other, size in (("odds_ratio", cases[0], 100), ("odds_ratio_to_rest", cases[:-1].sum(), 900)):
        reference = sm.stats.Table2x2([[cases[-1], 100 - cases[-1]], [other, size - other]])
        assert table[-1][name] == pytest.approx(reference.oddsratio)
        assert table[-1]["intervals"][name] == pytest.approx(reference.oddsratio_confint())
    assert [len(risk_deciles([overconfident(count)])) for count in (20, 60, 100)] == [2, 4, 5]


def test_copies_of_one_donor_narrow_no_interval():
    alone = overconfident(600)
    copied = alone.take(np.arange(600).repeat(4))
    for figures in (
        lambda test: calibration_of([test])["intervals"]["slope"],
        lambda test: risk_deciles([test])[-1]["intervals"]["odds_ratio_to_rest"],
        lambda test: predictive_values(test, 0.1)["intervals"]["ppv"],
    ):
        assert figures(copied) == pytest.approx(figures(alone), rel=0.01)


def test_bundled_draws_give_the_interval_of_theory():
    figures = metrics_with_intervals(overconfident(30_000))
    error = (figures["accuracy"] * (1 - figures["accuracy"]) / 30_000) ** 0.5
    assert np.ptp(figures["intervals"]["accuracy"]) == pytest.approx(3.92 * error, rel=0.12)


def test_moved_risks_and_predictive_values_hold_in_the_population():
    random = np.random.default_rng(0)
    is_case = random.random(200_000) < 0.05
    cohort_risk = expit(1.5 * random.normal(1.5 * is_case) - 1.125)  # exact where half are cases
    population = scored(is_case, cohort_risk)
    assert moved_risk(cohort_risk, 0.5, 0.05).mean() == pytest.approx(0.05, rel=0.03)
    cohort = population.take(np.append(np.flatnonzero(is_case), np.flatnonzero(~is_case)[:10_000]))
    values, called = predictive_values(cohort, 0.05), population.predicted == 1
    assert values["intervals"]["ppv"][0] < is_case[called].mean() < values["intervals"]["ppv"][1]
    assert values["npv"] == pytest.approx(1 - is_case[~called].mean(), abs=0.001)
    calibration = Calibration(np.array([0.5, 0.5]), 1.0, np.array([0.95, 0.05]))
    assert calibration.apply(cohort.probabilities)[:, 1] == pytest.approx(
        moved_risk(cohort.probabilities[:, 1], 0.5, 0.05)
    )


def test_subgroups_are_banded_pooled_and_left_blank_as_their_size_requires():
    test = overconfident(200)
    site = as_texts(["a"] * 120 + ["b"] * 60 + [None] * 17 + ["Ann", "Bob", "Cy"])
    mostly_controls = np.where((test.labels == 0) | (test.labels.cumsum() <= 2), 1.0, 2.0)
    columns = {"site": site, "age": np.arange(200.0), "clinic": mostly_controls, "same": np.ones(200)}
    table = {(row["column"], row["subgroup"]): row for row in subgroup_table([test], columns)}
    assert [level for _, level in table] == [
        *("a", "b", "(missing)", "(small subgroups)"),
        *("up to 49", "over 49 to 99", "over 99 to 149", "over 149"),
        *("1", "2"),
    ]
    assert table["site", "a"]["auc"] == pytest.approx(roc_auc_score(test.labels[:120], test.probabilities[:120, 1]))
    assert table["age", "over 149"]["cases"] == test.labels[150:].sum()
    few, lopsided = table["site", "(small subgroups)"], table["clinic", "1"]
    assert (few["n"], few["cases"], few["auc"]) == (3, None, None)
    assert (lopsided["cases"], lopsided["auc"], lopsided["sensitivity"]) == (2, None, None)
    assert lopsided["specificity"] == pytest.approx((test.predicted[test.labels == 0] == 0).mean())


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 3), st.sampled_from([0, 1, 1e3]))
def test_any_test_rows_give_finite_figures(seed, count, folds, spread):
    random = np.random.default_rng(seed)
    tests = [
        scored(random.random(count) < random.random(), expit(spread * random.normal(size=count))) for _ in range(folds)
    ]
    ages = random.choice([np.nan, *range(9)], count * folds)
    entry = Entry("covariates", "covariates", tests)
    figures = [
        calibration_of(tests),
        risk_deciles(tests),
        subgroup_table(tests, {"age": ages, "none": ages * np.nan}),
        predictive_values(Scored.pooled(tests), 0.01),
        judge(Entry("model", None, tests), [entry], "variant").as_json(),
    ]
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
