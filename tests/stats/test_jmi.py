import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from pipelines.data.matrix import PackedMatrix
from pipelines.kernels.combinations import start_walk
from pipelines.kernels.information import ROUGH_ERROR, add_exact_information, add_rough_information
from pipelines.runtime import Runtime
from pipelines.stats import jmi
from pipelines.stats.exhaustive import panel_of


def information(dosages, partner, labels):
    """Bits between the labels and each column joined with `partner`, in the samples called at both."""
    codes = (dosages * 3 + partner[:, None]) * 2 + labels[:, None] + 18 * np.arange(dosages.shape[1])
    tables = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=18 * dosages.shape[1]).reshape(-1, 9, 2)
    with np.errstate(all="ignore"):
        p = tables / tables.sum(axis=(1, 2), keepdims=True)
        return np.nansum(p * np.log2(p / p.sum(axis=1, keepdims=True) / p.sum(axis=2, keepdims=True)), axis=(1, 2))


def plain_jmi(dosages, labels, n_picks):
    scores, picks = information(dosages, np.zeros(len(labels)), labels), []
    while len(picks) < min(n_picks, dosages.shape[1]):
        scores[picks] = -np.inf
        picks.append(np.flatnonzero(scores >= scores.max() - jmi.TIE * max(1, len(picks)))[0])
        scores = (scores if len(picks) > 1 else 0) + information(dosages, dosages[:, picks[-1]], labels)
    return picks


def draw(seed, n_samples, n_variants, missing=0.0):
    random = np.random.default_rng(seed)
    dosages = random.binomial(2, random.random(n_variants), (n_samples, n_variants)).astype(float)
    labels = (dosages[:, :3].sum(axis=1) + random.normal(0, 2, n_samples) > 3).astype(np.int8)
    dosages[random.random(dosages.shape) < missing] = np.nan
    return dosages, labels


def picks_of(dosages, labels, n_picks):
    return jmi.greedy_jmi(PackedMatrix.from_dosages(dosages), labels, n_picks, Runtime()).tolist()


def test_the_reference_agrees_with_scikit_learn():
    dosages, labels = draw(0, 200, 5, missing=0.1)
    called = ~np.isnan(dosages[:, 0] + dosages[:, 1])
    expected = mutual_info_score((3 * dosages[called, 0] + dosages[called, 1]).astype(int), labels[called]) / np.log(2)
    assert information(dosages, dosages[:, 1], labels)[0] == pytest.approx(expected, abs=1e-12)


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 1300), st.sampled_from([0, 0.02, 0.7]))
def test_picks_equal_the_plain_greedy_ones(seed, n_samples, n_variants, missing):
    dosages, labels = draw(seed, n_samples, n_variants, missing)
    assert picks_of(dosages, labels, 25) == plain_jmi(dosages, labels, 25)


def test_a_long_selection_under_linkage_equals_the_plain_one(small_dataset):
    dosages = small_dataset.cohort.matrix.dense().astype(float)
    labels = (np.nan_to_num(dosages[:, ::100]).sum(axis=1) > np.nansum(dosages[:, ::100]) / len(dosages)).astype(int)
    assert picks_of(dosages, labels, 200) == plain_jmi(dosages, labels, 200)


def test_wrongly_foretold_picks_are_taken_back(monkeypatch):
    monkeypatch.setattr(jmi, "_LEADERS", 32)
    monkeypatch.setattr(jmi, "_TILES_PER_PIECE", 1)
    dosages, labels = draw(1, 150, 1800, missing=0.02)
    assert picks_of(dosages, labels, 150) == plain_jmi(dosages, labels, 150)


def test_a_variant_that_only_interacts_overtakes_the_leaders_in_mid_run():
    random = np.random.default_rng(2)
    dosages = random.binomial(2, 0.5, (1000, 1500)).astype(float)
    labels = random.integers(0, 2, 1000)
    late = plain_jmi(dosages, labels, 22)[-1]
    dosages[:, 1499] = (dosages[:, late] == 1) ^ labels
    picks = picks_of(dosages, labels, 40)
    assert picks == plain_jmi(dosages, labels, 40)
    assert picks.index(1499) == picks.index(late) + 1


def test_copies_a_perfect_predictor_and_empty_variants_tie_as_in_the_plain_loop():
    dosages, labels = draw(3, 120, 1200)
    dosages[:, 600:1190] = 2 - dosages[:, [1]]
    dosages[:, 1190], dosages[:, 1191], dosages[:, 1192] = 2 * labels, np.nan, 0
    assert picks_of(dosages, labels, 60) == plain_jmi(dosages, labels, 60)


def test_the_counted_allele_does_not_matter():
    dosages, labels = draw(4, 40, 900, missing=0.05)
    flipped = np.where(np.random.default_rng(0).random(900) < 0.5, 2 - dosages, dosages)
    assert picks_of(flipped, labels, 80) == picks_of(dosages, labels, 80)


@pytest.mark.parametrize(("n_samples", "case_share"), [(7, 0.5), (900, 0.01), (900, 0.5), (20_000, 0.3)])
def test_terms_are_exact_in_float64_and_well_within_their_bound_in_float32(n_samples, case_share):
    dosages, _ = draw(5, n_samples, 100, missing=0.05)
    labels = (np.random.default_rng(6).random(n_samples) < case_share).astype(int)
    dosages[:, 0], dosages[:, 1] = labels, np.nan
    panel, sizes = panel_of(PackedMatrix.from_dosages(dosages), labels, 2), np.arange(n_samples + 1)
    for pick in range(6):
        rough, exact, where = np.zeros(100), np.zeros(100), (np.array([[pick]]), np.zeros(1, np.int64))
        add_rough_information(panel, start_walk(panel, *where), rough, np.full(1, np.inf))
        add_exact_information(panel, start_walk(panel, *where), sizes * np.log2(np.maximum(sizes, 1)), exact)
        np.testing.assert_allclose(exact, information(dosages, dosages[:, pick], labels), rtol=0, atol=jmi.TIE / 10)
        np.testing.assert_allclose(rough, exact, rtol=0, atol=ROUGH_ERROR / 8)
