from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from pipelines.evaluation.auc_tests import Ranking
from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.verdict import Entry, judge


def scored(labels, scores, groups=None):
    risk = expit(scores)
    groups = np.arange(len(labels)) if groups is None else groups
    return Scored(labels.astype(np.int8), np.column_stack([1 - risk, risk]), (risk > 0.5).astype(np.int8), groups)


def cohort(count, seed=0, **effects):
    """Labels, and a standard normal cause for each effect."""
    random = np.random.default_rng(seed)
    causes = {name: effect * random.normal(size=count) for name, effect in effects.items()}
    return random.random(count) < expit(sum(causes.values())), causes, random.normal(size=count)


def entry(name, labels, scores):
    baseline = name if name in ("covariates", "pcs", "covariates+pcs", "polygenic") else None
    return Entry(name, baseline, [scored(labels, scores)])


def cross_validated(inputs, labels, groups, folds=5):
    """A linear score, refitted for each fold."""
    parts = []
    for fold in range(folds):
        test = groups % folds == fold
        weights = inputs[~test].T @ (labels[~test] - labels[~test].mean()) / len(labels)
        parts.append(scored(labels[test], inputs[test] @ weights, groups[test]))
    return parts


def test_the_paired_test_is_delongs():
    labels, causes, noise = cohort(90, a=1.0, b=1.0)
    scores = [(causes["a"] + causes["b"]).round(1), (causes["a"] + noise).round(1)]
    wins = [(np.sign(each[labels, None] - each[~labels]) + 1) / 2 for each in scores]
    paired = wins[0] - wins[1]
    error = (paired.mean(1).var(ddof=1) / labels.sum() + paired.mean(0).var(ddof=1) / (~labels).sum()) ** 0.5
    reference = stats.t(min(labels.sum(), (~labels).sum()) - 1, paired.mean(), error)
    first, second = (Ranking.of([scored(labels, each)]) for each in scores)
    gain = first.over(second)
    assert first.auc == pytest.approx(roc_auc_score(labels, scores[0]))
    assert (gain.low, gain.high, gain.p) == pytest.approx((*reference.interval(0.95), 2 * reference.cdf(0)))


def test_inside_one_group_the_test_against_chance_is_mann_whitneys():
    labels, causes, _ = cohort(80, a=0.5)
    scores = causes["a"].round(1)
    reference = stats.mannwhitneyu(scores[labels], scores[~labels], use_continuity=False, method="asymptotic")
    assert Ranking.of([scored(labels, scores, np.zeros(80, int))]).over_chance().p == pytest.approx(reference.pvalue)


def test_the_intercepts_of_folds_play_no_part():
    labels, causes, _ = cohort(200, a=1.0)
    folds = np.array_split(np.arange(200), 4)
    plain = Ranking.of([scored(labels[rows], causes["a"][rows], rows) for rows in folds])
    shifted = Ranking.of([scored(labels[rows], causes["a"][rows] + rows[0] / 50, rows) for rows in folds])
    constant = Ranking.of([scored(labels[rows], np.full(50, -labels[rows].mean()), rows) for rows in folds])
    assert shifted.auc == pytest.approx(plain.auc)
    assert (constant.auc, constant.over_chance().p) == (0.5, 1)


@pytest.mark.parametrize(
    ("features", "copies", "share", "folds"),
    [(1, 1, 0.5, 5), (100, 1, 0.5, 10), (100, 1, 0.15, 5), (30, 4, 0.5, 5)],
    ids=["one feature", "many features", "few cases", "repeated donors"],
)
def test_random_labels_pass_as_a_signal_at_most_one_time_in_forty(features, copies, share, folds):
    random = np.random.default_rng(features + copies)
    groups = np.arange(200) // copies
    codes = Counter()
    for _ in range(400):
        inputs, labels = random.normal(size=(200, features))[groups], (random.random(200) < share)[groups]
        codes[judge(Entry("model", None, cross_validated(inputs, labels, groups, folds)), [], "variant").code] += 1
    assert codes["adds"] <= stats.binom.ppf(0.95, 400, 0.025)
    assert codes["no_signal"] >= 380


def test_noise_beside_a_real_covariate_is_seldom_said_to_add():
    random = np.random.default_rng(0)
    groups, codes = np.arange(400), Counter()
    for _ in range(300):
        inputs = random.normal(size=(400, 11)) * np.append(1, np.full(10, 0.3))
        labels = random.random(400) < expit(inputs[:, 0])
        baseline = Entry("covariates", "covariates", cross_validated(inputs[:, :1], labels, groups))
        codes[judge(Entry("model", None, cross_validated(inputs, labels, groups)), [baseline], "variant").code] += 1
    assert codes["adds"] <= 7
    assert codes["adds_nothing"] >= 290


def test_copies_of_one_donor_add_no_evidence():
    labels, causes, noise = cohort(80, a=1.0)
    gains = []
    for rows in (np.arange(80), np.arange(80).repeat(5)):
        model, baseline = (Ranking.of([scored(labels[rows], each[rows], rows)]) for each in (causes["a"], noise))
        gains.append((model.over_chance().low, model.over(baseline).low))
    assert gains[1] == pytest.approx(gains[0], abs=0.01)


def test_genotypes_that_add_are_also_set_against_the_polygenic_score():
    labels, causes, _ = cohort(1500, age=1.0, additive=1.0, pairs=1.0)
    baselines = [
        entry("covariates", labels, causes["age"]),
        entry("polygenic", labels, causes["age"] + causes["additive"]),
    ]
    verdict = judge(entry("model", labels, sum(causes.values())), baselines, "variant")
    assert (verdict.code, verdict.best_baseline.name) == ("adds", "polygenic")
    assert "add to the covariates" in verdict.text and "model beats a plain polygenic score" in verdict.text
    no_better = judge(entry("model", labels, causes["age"] + causes["additive"]), baselines, "variant")
    assert no_better.code == "adds" and "does not clearly beat a plain polygenic score" in no_better.text
    assert "the best model is a plain polygenic score" in judge(baselines[1], baselines, "variant").text


def test_pcs_confound_genotypes_but_not_expression():
    labels, causes, noise = cohort(800, pc=1.5)
    model, pcs = entry("model", labels, causes["pc"] + noise / 10), entry("pcs", labels, causes["pc"])
    verdict = judge(model, [pcs], "variant")
    assert verdict.code == "adds_nothing"
    assert "add nothing detectable beyond the ancestry PCs" in verdict.text
    assert f"at most {verdict.comparisons[0].gain.high:.3f}" in verdict.text
    assert [judge(best, [pcs], "expression").code for best in (model, pcs)] == ["adds", "adds"]


def test_a_gain_is_denied_only_on_rows_that_rule_out_a_large_one():
    def verdict(count):
        labels = np.arange(count) % 2 == 0
        model, age = 1.5 * labels + np.random.default_rng(0).normal(size=(2, count))
        model, age = sorted([model, age], key=lambda scores: roc_auc_score(labels, scores))
        return judge(entry("model", labels, model), [entry("covariates", labels, age)], "variant")

    few, many = verdict(24), verdict(2000)
    assert few.comparisons[0].gain.difference <= 0
    assert (few.code, many.code) == ("inconclusive", "adds_nothing")


def test_a_baseline_that_wins_is_set_against_the_runner_up():
    labels, causes, noise = cohort(800, age=1.5, genes=1.0)
    age = entry("covariates", labels, causes["age"])
    verdict = judge(age, [age], "variant", entry("model", labels, causes["age"] + noise / 5))
    assert (verdict.code, verdict.model) == ("adds_nothing", "model")
    assert verdict.comparisons[0].gain.low < verdict.comparisons[0].gain.high
    assert judge(age, [age], "variant", entry("model", labels, sum(causes.values()))).code == "inconclusive"
    assert judge(age, [age], "variant").code == "adds_nothing"


@pytest.mark.parametrize("labels", [[0, 0, 0, 1, 1, 1], [0] * 50 + [1] * 2, [1] * 30])
def test_a_perfect_order_of_too_few_is_inconclusive(labels):
    verdict = judge(entry("model", np.array(labels), np.linspace(-1, 1, len(labels))), [], "variant")
    assert verdict.code == "inconclusive" and "use 5 folds" in verdict.text


def test_a_high_auc_in_a_few_families_is_inconclusive_rather_than_no_signal():
    groups = np.arange(120) // 30
    labels = np.arange(120) % 30 < np.array([3, 6, 24, 27])[groups]
    verdict = judge(Entry("model", None, [scored(labels, groups / 2, groups)]), [], "variant")
    assert verdict.auc > 0.8
    assert verdict.code == "inconclusive" and "120 test samples in 4 groups" in verdict.text


def test_a_baseline_that_predicts_is_named_when_the_best_model_does_not():
    labels, causes, noise = cohort(400, additive=1.0)
    verdict = judge(entry("model", labels, noise), [entry("polygenic", labels, causes["additive"])], "variant")
    assert verdict.code == "no_signal"
    assert "no signal" in verdict.text and "although polygenic is" in verdict.text


def test_several_classes_are_judged_by_their_mean_auc():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=120).astype(np.int8)

    def verdict(strength):
        weights = np.exp(strength * np.eye(4)[labels] + random.normal(size=(120, 4)))
        probabilities = weights / weights.sum(axis=1, keepdims=True)
        test = Scored(labels, probabilities, probabilities.argmax(axis=1), np.arange(120))
        return judge(Entry("model", None, [test]), [], "expression"), probabilities

    strong, probabilities = verdict(1.5)
    assert strong.code == "adds"
    assert strong.auc == pytest.approx(roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert sum(verdict(0)[0].code == "no_signal" for _ in range(200)) >= 191
