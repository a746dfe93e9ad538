from itertools import combinations
from math import comb

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln
from scipy.stats import chi2, chi2_contingency
from sklearn.metrics import mutual_info_score

from pipelines import threads
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.kernels.combinations import next_tables
from pipelines.runtime import Runtime
from pipelines.stats.epistasis import search_epistasis
from pipelines.stats.exhaustive import panel_of, walk_all
from pipelines.stats.search_plan import EpistasisSettings


def draw(seed, samples, variants, missing=0.0, mafs=(0.05, 0.95)):
    random = np.random.default_rng(seed)
    dosages = random.binomial(2, random.uniform(*mafs, variants), (samples, variants)).astype(float)
    dosages[random.random(dosages.shape) < missing] = np.nan
    return dosages, random


def search(dosages, labels, ids=None, covariates=None, **settings):
    features = Features.of(ids or [f"v{index:04}" for index in range(dosages.shape[1])])
    samples = Samples.of([str(row) for row in range(len(dosages))])
    cohort = Cohort(samples, features, PackedMatrix.from_dosages(dosages), covariates or {})
    return search_epistasis(cohort, np.asarray(labels, np.int8), EpistasisSettings(**settings), Runtime())


def plain_table(dosages, classes, n_classes=2):
    called = ~np.isnan(dosages).any(axis=1)
    table = np.zeros((3,) * dosages.shape[1] + (n_classes,), int)
    np.add.at(table, (*dosages[called].astype(int).T, classes[called]), 1)
    return table.reshape(-1, n_classes)


def plain_k2(table):
    return (gammaln(table.sum(axis=1) + 2) - gammaln(table + 1).sum(axis=1)).sum()


def plain_statistic(table, order):
    """Iterative proportional fitting of all margins but the full table, then Williams' correction."""
    observed = table.reshape((3,) * order + (2,))
    fitted = np.ones(observed.shape)
    for _ in range(1500):
        before = fitted
        for axis in range(order + 1):
            fitted = fitted * observed.sum(axis, keepdims=True) / np.maximum(fitted.sum(axis, keepdims=True), 1e-300)
        if np.abs(fitted - before).max() < 1e-9:
            break
    deviance = 2 * (observed[observed > 0] * np.log(observed[observed > 0] / fitted[observed > 0])).sum()
    sizes, rate = table.sum(axis=1), table[:, 1].sum() / table.sum()
    excess = np.minimum(2 * np.log(2) - 1, (1 / (rate * (1 - rate)) - 1) / (6 * sizes[sizes > 0])).sum()
    return deviance / min(1.2, 1 + excess / 2**order)


def parity(dosages):
    return (dosages == 1).sum(axis=1) % 2


def noisy(signal, strength, random):
    return random.random(len(signal)) < 0.5 + strength * (signal - 0.5)


@given(
    seed=st.integers(0, 999),
    samples=st.sampled_from([1, 7, 63, 64, 65, 249, 1301]),
    order=st.integers(1, 3),
    n_classes=st.integers(1, 4),
    missing=st.sampled_from([0, 0.02, 0.7]),
)
def test_each_combination_is_counted_once_and_exactly(seed, samples, order, n_classes, missing):
    dosages, random = draw(seed, samples, {1: 530, 2: 19, 3: 9}[order], missing, (0, 1))
    classes = random.integers(n_classes, size=samples)
    panel = panel_of(PackedMatrix.from_dosages(dosages), classes, n_classes)

    def tables(walk):
        found = []
        while (place := next_tables(panel, walk))[0] >= 0:
            prefix, base, low, high = place
            found += [
                ((*walk.prefixes[prefix], base + lane), walk.counts[:, :-3, lane].T.copy()) for lane in range(low, high)
            ]
        return found

    found = [each for piece in walk_all(panel, order, tables, Runtime()) for each in piece]
    assert sorted(columns for columns, _ in found) == list(combinations(range(dosages.shape[1]), order))
    for columns, table in found:
        np.testing.assert_array_equal(table, plain_table(dosages[:, columns], classes, n_classes))


@given(
    seed=st.integers(0, 999),
    samples=st.sampled_from([31, 129, 777]),
    order=st.integers(2, 3),
    missing=st.sampled_from([0, 0.1]),
)
def test_scores_equal_a_plain_computation(seed, samples, order, missing):
    dosages, random = draw(seed, samples, order + 1, missing, (0.2, 0.8))
    labels = random.permutation(np.arange(samples) % 3 == 0).astype(int)
    result = search(dosages, labels, order=order)
    assert len(result.ranked) == order + 1
    for found in result.ranked:
        table = plain_table(dosages[:, found.columns], labels)
        assert found.information == pytest.approx(
            mutual_info_score(None, None, contingency=table) / np.log(2), abs=1e-9
        )
        assert found.k2 == pytest.approx(plain_k2(table), abs=1e-5)
        assert found.k2_gain == pytest.approx(plain_k2(table.sum(axis=0)[None]) - plain_k2(table), abs=1e-5)
        pearson = chi2_contingency(table[table.any(axis=1)], correction=False)
        assert (found.chi2, found.chi2_p) == pytest.approx((pearson.statistic, pearson.pvalue))
        # Proportional fitting creeps where the optimum has empty cells.
        assert found.statistic == pytest.approx(plain_statistic(table, order), abs=0.02)
        assert np.exp(found.log_p) == pytest.approx(chi2.sf(found.statistic, 2**order))
        assert found.p == pytest.approx(min(1, chi2.sf(found.statistic, 2**order) * (order + 1)))


def test_the_statistic_of_a_full_table_is_logistic_regressions_deviance():
    dosages, random = draw(0, 20_001, 2, mafs=(0.4, 0.5))
    labels = noisy(dosages.prod(axis=1) / 4, 0.3, random).astype(int)
    table, cells = plain_table(dosages, labels), np.indices((3, 3)).reshape(2, -1).T
    design = np.column_stack([np.ones(9), cells == 1, cells == 2])
    deviance = sm.GLM(table, design, sm.families.Binomial()).fit().deviance
    assert search(dosages, labels).ranked[0].statistic == pytest.approx(deviance, rel=2e-3)


@pytest.mark.parametrize(("order", "variants"), [(2, 100), (3, 24)])
@pytest.mark.parametrize(("samples", "missing", "effect"), [(61, 0, 0), (901, 0.1, 0), (901, 0, 0.8), (20_001, 0, 0)])
def test_screening_loses_nothing_of_the_top_list_or_the_front(order, variants, samples, missing, effect):
    dosages, random = draw(order, samples, variants, missing)
    labels = noisy(np.nan_to_num(dosages[:, 3]) / 2, effect, random)
    everything = search(dosages, labels, order=order, top=100_000)
    assert len(everything.ranked) == comb(everything.n_variants, order)
    points = np.array([(found.information, found.k2_gain) for found in everything.ranked])
    front = set()
    while len(points):
        information, gain = max(map(tuple, points))
        front.add((information, gain))
        points = points[points[:, 1] > gain]
    screened = search(dosages, labels, order=order, top=25).ranked
    assert [found.ids for found in screened[:25]] == [found.ids for found in everything.ranked[:25]]
    assert {(found.information, found.k2_gain) for found in screened if found.on_front} == front


@pytest.mark.parametrize("columns", [(0, 1099), (511, 512), (1098, 1099), (600, 1024)])
def test_a_pair_is_found_across_tiles(columns):
    dosages, random = draw(1, 501, 1100, 0.01, (0.4, 0.5))
    labels = noisy(parity(dosages[:, columns]), 0.7, random)
    best = search(dosages, labels, order=2, top=5).ranked[0]
    assert best.columns == columns
    np.testing.assert_array_equal(best.table, plain_table(dosages[:, columns], labels.astype(int)))


@pytest.mark.parametrize("columns", [(3, 17), (3, 8, 17)])
def test_the_order_is_found_from_the_data(columns):
    dosages, random = draw(2, 1200, 25, 0.02, (0.5, 0.5))
    result = search(dosages, noisy(parity(dosages[:, columns]), 0.6, random))
    assert result.orders == (2, 3)
    assert [found.columns for found in result.significant] == [columns]


def test_a_strong_variant_neither_interacts_nor_hides_a_weak_interaction():
    dosages, random = draw(3, 3000, 200, mafs=(0.5, 0.5))
    logits = 2 * (dosages[:, 0] - 1) + 0.9 * (parity(dosages[:, [50, 60]]) - 0.5)
    result = search(dosages, random.random(3000) < 1 / (1 + np.exp(-logits)), order=2, top=10)
    assert result.significant[0].columns == (50, 60)
    assert not any(0 in found.columns for found in result.significant)
    assert all(0 in found.columns for found in result.ranked if found.on_front)


def test_results_ignore_column_order_counted_allele_and_threads(monkeypatch):
    dosages, random = draw(4, 333, 24, 0.03)
    dosages[:, 5] = dosages[:, 4]
    labels, ids = random.random(333) < 0.4, [f"v{index:02}" for index in range(24)]
    shuffle, flip = random.permutation(24), random.random(24) < 0.5
    first = search(dosages, labels, ids, top=40)
    monkeypatch.setattr(threads, "_chosen_count", 5)
    second = search(np.where(flip, 2 - dosages, dosages)[:, shuffle], labels, [ids[at] for at in shuffle], top=40)
    assert len(first.ranked) == len(second.ranked)
    for one, other in zip(first.ranked, second.ranked, strict=True):
        assert (one.ids, one.on_front) == (other.ids, other.on_front)
        assert (one.statistic, one.k2, one.chi2) == pytest.approx((other.statistic, other.k2, other.chi2), abs=2e-6)


@pytest.mark.parametrize(
    ("samples", "mafs", "case_share", "missing", "linked"),
    [
        (200, (0.4, 0.5), 0.5, 0, False),
        (60, (0.2, 0.5), 0.5, 0.1, False),
        (800, (0.005, 0.1), 0.5, 0.02, False),
        (800, (0.1, 0.5), 0.04, 0, False),
        (600, (0.3, 0.5), 0.4, 0.02, True),
    ],
)
def test_random_labels_hold_the_error_rate(samples, mafs, case_share, missing, linked):
    dosages, random = draw(5, samples, 24, missing, mafs)
    if linked:
        dosages[:, 1::2] = np.where(random.random((samples, 12)) < 0.9, dosages[:, ::2], dosages[:, 1::2])
    labels = np.arange(samples) < case_share * samples
    alarms = sum(bool(search(dosages, random.permutation(labels), top=1).significant) for _ in range(200))
    assert alarms <= 17  # of 200 at a true rate of 0.05, more occur once in 80 times


def test_an_interaction_that_a_covariate_explains_is_not_significant():
    dosages, random = draw(6, 1500, 8, mafs=(0.5, 0.5))
    site = noisy(parity(dosages[:, [1, 2]]), 0.8, random)
    labels = random.random(1500) < 0.1 + 0.45 * site + 0.35 * parity(dosages[:, [4, 5]])
    assert {found.columns for found in search(dosages, labels).significant} == {(1, 2), (4, 5)}
    adjusted = search(dosages, labels, covariates={"site": site.astype(float)})
    assert [found.columns for found in adjusted.significant] == [(4, 5)]


def test_proxies_of_an_interaction_count_as_one():
    dosages, random = draw(7, 1000, 10, mafs=(0.5, 0.5))
    dosages[:, 2] = np.where(random.random(1000) < 0.85, dosages[:, 0], dosages[:, 2])
    result = search(dosages, noisy(parity(dosages[:, :2]), 0.7, random), order=2)
    assert [found.columns for found in result.significant] == [(0, 1), (1, 2)]
    assert [found.columns for found in result.distinct(result.significant, 10)] == [(0, 1)]


def test_markers_of_a_population_with_more_cases_do_not_pass_for_an_interaction():
    random = np.random.default_rng(1)
    population, shared = np.arange(1200) % 2, random.uniform(0.2, 0.8, 300)
    frequencies = random.beta(4 * shared, 4 * (1 - shared), (2, 300))
    frequencies[:, :2] = 0.5
    dosages = random.binomial(2, frequencies[population]).astype(float)
    planted = (dosages[:, 0] == 1) ^ (dosages[:, 1] == 1)
    labels = random.random(1200) < 0.05 + 0.6 * population + 0.3 * planted
    result = search(dosages, labels, order=2, top=30)
    assert [found.columns for found in result.significant] == [(0, 1)]
    assert "ancestry PCs" in result.plan
