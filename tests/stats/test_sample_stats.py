import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.matrix import PackedMatrix
from pipelines.runtime import Runtime
from pipelines.stats.sample_stats import count_calls, deviations_from_ancestry, inbreeding


@given(st.integers(1, 600), st.integers(1, 800), st.sampled_from([1.0, 0.25]), st.integers(0, 99))
def test_counts_and_inbreeding_equal_numpy_on_any_view(n_samples, n_variants, max_missing, seed):
    random = np.random.default_rng(seed)
    values = random.choice([0, 1, 2, np.nan], (n_samples, n_variants))
    rows, columns = random.permutation(n_samples)[: n_samples // 2 + 1], random.permutation(n_variants)
    view, values = PackedMatrix.from_dosages(values).take_rows(rows).take_columns(columns), values[rows][:, columns]

    counts = count_calls(view, Runtime(), max_missing)
    used = values[:, np.isnan(values).sum(axis=0) <= max_missing * len(rows)]
    assert counts.variants == used.shape[1]
    assert np.array_equal(counts.missing, np.isnan(used).sum(axis=1))
    assert np.array_equal(counts.heterozygous, (used == 1).sum(axis=1))

    frequencies = random.uniform(0.1, 0.9, n_variants)
    with np.errstate(invalid="ignore"):
        plain = 1 - (values == 1).sum(axis=1) / (~np.isnan(values) @ (2 * frequencies * (1 - frequencies)))
    assert inbreeding(view, frequencies, Runtime()) == pytest.approx(plain, nan_ok=True)


def test_counters_do_not_overflow_when_every_call_counts():
    counts = count_calls(PackedMatrix.from_dosages(np.tile([[1], [np.nan]], (9, 70_000))), Runtime())
    assert counts.heterozygous.tolist() == [70_000, 0] * 9
    assert counts.missing.tolist() == [0, 70_000] * 9


def test_a_sample_cannot_explain_itself_away():
    values, own_component = np.zeros(50), np.random.default_rng(0).normal(0, 0.001, (50, 1))
    values[7], own_component[7] = 1, 1
    assert deviations_from_ancestry(values, own_component)[7] == pytest.approx(1, abs=0.05)
