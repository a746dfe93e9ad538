from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from statsmodels.discrete.discrete_model import Logit
from statsmodels.stats.multitest import multipletests

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, PackedMatrix
from pipelines.errors import InputError
from pipelines.kernels import fit_codes as codes
from pipelines.stats import association
from pipelines.stats.association import scan, tails
from pipelines.stats.association_summary import plot_points


def cohort_of(values, packed=True, **covariates):
    samples, features = (list(map(str, range(size))) for size in values.shape)
    matrix = PackedMatrix.from_dosages(values) if packed else DenseMatrix.of(values)
    return Cohort(Samples.of(samples), Features.of(features), matrix, covariates)


def confounded(seed, samples, variants, terms, prevalence=0.4):
    """Dosages with missing calls, labels, and covariates of which the first moves both."""
    random = np.random.default_rng(seed)
    covariates = random.normal(size=(terms or 1, samples))
    frequencies = special.expit(random.normal(size=variants) + 0.5 * covariates[0][:, None])
    dosages = random.binomial(2, frequencies).astype(float)
    risk = special.expit(special.logit(prevalence) + covariates[0] + 0.5 * (dosages[:, 0] - dosages[:, 0].mean()))
    dosages[random.random(dosages.shape) < random.choice([0, 0.02, 0.3], variants)] = np.nan
    named = {f"c{index}": values * 10.0 ** (index % 7 - 3) for index, values in enumerate(covariates[:terms])}
    return dosages, random.binomial(1, risk).astype(np.int8), named


def design_of(values, labels, covariates):
    called = ~np.isnan(values)
    columns = [np.ones(len(labels)), *map(stats.zscore, covariates.values()), values]
    return labels[called], np.column_stack(columns)[called]


def firth(labels, design):
    """The last coefficient and its penalised likelihood-ratio statistic, by a general optimiser."""

    def loss(theta):
        log_odds = design[:, : len(theta)] @ theta
        weights = special.expit(log_odds) * special.expit(-log_odds)
        penalty = np.linalg.slogdet(design.T * weights @ design)[1] / 2
        return np.logaddexp(0, log_odds).sum() - labels @ log_odds - penalty

    full, restricted = (optimize.minimize(loss, np.zeros(design.shape[1] - fixed)) for fixed in (0, 1))
    return full.x[-1], 2 * (restricted.fun - full.fun)


@given(st.integers(0, 1000), st.integers(250, 1200), st.sampled_from([0, 1, 2, 3, 10, 17]), st.booleans())
def test_exact_fits_agree_with_statsmodels(seed, samples, terms, packed):
    dosages, labels, covariates = confounded(seed, samples, 5, terms)
    result = scan(cohort_of(dosages, packed, **covariates), labels)
    assert result.n.tolist() == (~np.isnan(dosages)).sum(axis=0).tolist()
    assert (result.code == codes.WALD).sum() >= 4
    for column in np.flatnonzero(result.code == codes.WALD):
        fit = Logit(*design_of(dosages[:, column], labels, covariates)).fit(disp=0)
        assert (result.beta[column], result.se[column]) == pytest.approx((fit.params[-1], fit.bse[-1]), 1e-3, 1e-5)
        assert result.neg_log10_p[column] == pytest.approx(-np.log10(fit.pvalues[-1]), abs=2e-3)


@pytest.mark.parametrize("prevalence", [0.4, 0.06])
def test_screening_misses_no_exact_p_below_five_percent(monkeypatch, prevalence):
    dosages, labels, covariates = confounded(1, 900, 4000, 4, prevalence)
    random = np.random.default_rng(0)
    dosages[:, 1000:2500] = random.binomial(2, random.uniform(0.001, 0.04, 1500), (900, 1500))
    dosages[:, 2500:3000][(random.random((900, 500)) < np.linspace(0, 0.8, 500)) & (labels[:, None] == 1)] = np.nan
    cohort = cohort_of(dosages, **covariates)
    exact = scan(cohort, labels)
    monkeypatch.setattr(association, "MAX_EXACT_VALUES", 0)
    screened = scan(cohort, labels)
    scored = screened.code == codes.SCORE
    assert scored.mean() > 0.5
    assert codes.NOT_CONVERGED not in exact.code
    assert min(exact.p[scored].min(), screened.p[scored].min()) > 0.05
    np.testing.assert_array_equal(screened.chi2[~scored], exact.chi2[~scored])
    common = scored & (exact.se < 0.2)
    assert screened.beta[common] == pytest.approx(exact.beta[common], abs=0.03)
    assert screened.se[common] == pytest.approx(exact.se[common], rel=0.15)


@pytest.mark.parametrize(("terms", "packed"), [(0, True), (0, False), (3, True)])
def test_separation_gets_a_firth_fit(terms, packed):
    _, labels, covariates = confounded(2, 300, 1, terms)
    dosages, cases = np.zeros((300, 5)), np.flatnonzero(labels)
    dosages[cases[:1], 0] = dosages[cases[:9], 1] = dosages[cases[:20], 2] = 1
    dosages[cases[:4], 2], dosages[cases[-9:], 2] = 2, np.nan
    dosages[:, 3], dosages[:, 4] = 2 - dosages[:, 1], 2 * labels
    result = scan(cohort_of(dosages, packed, **covariates), labels)
    assert set(result.code) == {codes.FIRTH}
    for column in range(5):
        expected = firth(*design_of(dosages[:, column], labels, covariates))
        assert (result.beta[column], result.chi2[column]) == pytest.approx(expected, rel=5e-3, abs=2e-3)


def test_separation_by_a_variant_and_a_covariate_together_is_noticed():
    random = np.random.default_rng(0)
    dosages, age = random.binomial(2, 0.4, (200, 1)).astype(float), random.normal(size=200)
    result = scan(cohort_of(dosages, age=age), (age + dosages[:, 0] > 1).astype(np.int8))
    assert result.code[0] == codes.FIRTH
    assert result.p[0] < 1e-15


@pytest.mark.parametrize("terms", [0, 2])
def test_a_collapsed_wald_test_gives_way_to_the_likelihood_ratio(terms):
    _, labels, covariates = confounded(3, 2000, 1, terms)
    dosages = labels[:, None].astype(float)
    dosages[[labels.argmin(), labels.argmax()], 0] = 1, 0
    result = scan(cohort_of(dosages, **covariates), labels)
    outcome, design = design_of(dosages[:, 0], labels, covariates)
    ratio = 2 * (Logit(outcome, design).fit(disp=0).llf - Logit(outcome, design[:, :-1]).fit(disp=0).llf)
    assert (result.code[0], result.chi2[0]) == (codes.LIKELIHOOD_RATIO, pytest.approx(ratio, rel=1e-4))
    assert 300 < result.neg_log10_p[0] < np.inf


def test_every_small_table_ends_the_same_from_counts_as_from_samples():
    random = np.random.default_rng(0)
    dosages = random.binomial(2, random.random(3000), (13, 3000)).astype(float)
    dosages[random.random(dosages.shape) < random.random(3000)] = np.nan
    labels = (np.arange(13) < 5).astype(np.int8)
    packed, dense = scan(cohort_of(dosages), labels), scan(cohort_of(dosages, False), labels)
    assert set(packed.code) == {codes.WALD, codes.FIRTH, codes.MONOMORPHIC, codes.NO_CALLS}
    np.testing.assert_array_equal(packed.code, dense.code)
    np.testing.assert_allclose(packed.chi2, dense.chi2, atol=2e-3)
    np.testing.assert_allclose(packed.beta, dense.beta, atol=2e-3)


def test_untestable_variants_get_a_status_and_no_numbers():
    dosages, labels, _ = confounded(4, 200, 5, 0)
    dosages[:, 0], dosages[:, 1], dosages[labels == 1, 2] = 1, np.nan, np.nan
    dosages[:, 3] = np.arange(200) % 3
    result = scan(cohort_of(dosages, lead=dosages[:, 3]), labels)
    assert [codes.STATUSES[code] for code in result.code] == ["monomorphic", "no_calls", "no_calls", "collinear", "ok"]
    assert np.isnan([result.beta[:4], result.se[:4], result.p[:4]]).all()
    assert result.tested == 1


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e6, 0), (-3, 1000)])
def test_continuous_values_are_used_as_they_are_on_any_scale(scale, shift):
    dosages, labels, covariates = confounded(5, 400, 3, 2)
    values = dosages + np.random.default_rng(0).normal(0, 0.3, dosages.shape)
    result = scan(cohort_of(values * scale + shift, False, **covariates), labels)
    fits = [Logit(*design_of(column, labels, covariates)).fit(disp=0) for column in values.T]
    assert result.beta * scale == pytest.approx([fit.params[-1] for fit in fits], abs=1e-4)
    assert result.p == pytest.approx([fit.pvalues[-1] for fit in fits], rel=2e-3)


def test_subtypes_are_cases_and_unlabelled_samples_are_left_out():
    dosages, labels, covariates = confounded(6, 300, 4, 1)
    cohort, subtypes = cohort_of(dosages, **covariates), labels * (1 + np.arange(300, dtype=np.int16) % 3)
    subtypes[:50] = -1
    assert scan(cohort, subtypes).p == pytest.approx(scan(cohort.take_rows(slice(50, None)), labels[50:]).p)


def test_useless_covariates_are_named_and_change_nothing():
    dosages, labels, covariates = confounded(7, 300, 4, 1)
    useless = {"one": np.ones(300), "twice": 2 * covariates["c0"] + 5, "status": as_texts(np.array(["a", "b"])[labels])}
    result = scan(cohort_of(dosages, **covariates, **useless), labels)
    assert result.terms == ("c0",)
    assert result.p == pytest.approx(scan(cohort_of(dosages, **covariates), labels).p, rel=1e-4)
    for note, words in zip(result.notes, ["constant: 'one'", "covariates: 'twice'", "'status' separates"], strict=True):
        assert words in note


@pytest.mark.parametrize("size", [12, 170])
def test_a_category_of_cases_only_is_named_and_carries_no_information(size):
    dosages, labels, _ = confounded(8, 400, 4, 0)
    labels[:size] = 1
    cohort = cohort_of(dosages, site=as_texts(["ward"] * size + [f"town{row % 3}" for row in range(400 - size)]))
    result = scan(cohort, labels)
    assert "'site' ('ward')" in result.notes[0]
    assert result.p == pytest.approx(scan(cohort.take_rows(slice(size, None)), labels[size:]).p, rel=1e-4)


def test_an_id_column_is_refused_as_a_covariate():
    dosages, labels, _ = confounded(9, 100, 2, 0)
    with pytest.raises(InputError, match="99 from 'barcode'"):
        scan(cohort_of(dosages, barcode=as_texts([f"b{row}" for row in range(100)])), labels)


def test_tails_match_scipy_beyond_underflow():
    chi2 = np.array([0, 1e-3, 3.84, 100, 1299, 1301, 1500, 1e5])
    p, neg_log10_p = tails(chi2)
    assert p == pytest.approx(stats.chi2.sf(chi2, 1), rel=1e-9)
    assert neg_log10_p == pytest.approx(-(special.log_ndtr(-np.sqrt(chi2)) + np.log(2)) / np.log(10), rel=1e-9)


@pytest.fixture(scope="module")
def many():
    """A result too large to plot whole, with untested features among them."""
    count = 200_001
    chi2 = np.random.default_rng(0).chisquare(1, count) * np.where(np.arange(count) % 100, 1.1, 12)
    chi2[3::50] = np.nan
    features = Features.of(list(map(str, range(count))), chrom=["1"] * count, pos=np.arange(count) + 1)
    return association.Association(np.zeros(count, np.int32), chi2, chi2, chi2, np.zeros(count, np.uint8)), features


def test_lambda_ranks_and_q_values_match_a_full_sort(many):
    result, features = many
    tested = ~np.isnan(result.chi2)
    assert result.lambda_gc == pytest.approx(np.median(result.chi2[tested]) / stats.chi2.median(1), rel=1e-6)
    assert result.ranked(features, most=300).tolist() == np.argsort(result.p)[:300].tolist()
    q = multipletests(result.p[tested], method="fdr_bh")[1]
    assert (q <= 0.05).any()
    np.testing.assert_allclose(result.q_values(0.05)[tested], np.where(q <= 0.05, q, np.nan))


def test_thinned_plots_keep_every_hit_and_the_shape_of_the_qq_curve(many):
    result, features = many
    points = plot_points(result, features)
    assert len(points.heights) < 60_000
    assert set(np.flatnonzero(result.p < 1e-3) + 1) <= set(points.positions)
    expected = np.nanquantile(result.neg_log10_p, 1 - 10 ** -points.expected[points.expected < 1.5][::200])
    assert points.observed[points.expected < 1.5][::200] == pytest.approx(expected, abs=0.04)
    assert plot_points(replace(result, chi2=np.full(3, np.nan)), features) is None
