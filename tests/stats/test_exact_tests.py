from fractions import Fraction
from math import factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipelines.stats.exact_tests import fisher_p, hardy_weinberg_p


def plain_hardy_weinberg(none, one, two):
    size, rare = none + one + two, one + 2 * min(none, two)
    weights = {
        hets: Fraction(2**hets, factorial(hets) * factorial((rare - hets) // 2) * factorial(size - (rare + hets) // 2))
        for hets in range(rare % 2, rare + 1, 2)
    }
    return float(sum(weight for weight in weights.values() if weight <= weights[one]) / sum(weights.values()))


@given(st.lists(st.tuples(*[st.integers(0, 90)] * 3), min_size=1, max_size=4))
def test_hardy_weinberg_equals_exact_arithmetic(tables):
    counts = np.array([(*table, 0) for table in tables], np.int32)
    assert hardy_weinberg_p(counts) == pytest.approx([plain_hardy_weinberg(*table) for table in tables], rel=1e-8)


@given(st.tuples(*[st.integers(0, 400)] * 4))
def test_fisher_equals_scipy(cells):
    a, b, c, d = cells
    p = fisher_p(np.array([a], np.int32), np.array([c], np.int32), (a + b, c + d))
    assert p[0] == pytest.approx(stats.fisher_exact([[a, b], [c, d]]).pvalue, rel=1e-7)


def test_screening_changes_no_p_value_below_the_limit_and_no_decision():
    counts = np.random.default_rng(0).multinomial(300, [0.4, 0.33, 0.25, 0.02], 5000).astype(np.int32)
    exact, screened = hardy_weinberg_p(counts), hardy_weinberg_p(counts, 1e-7)
    failing = exact < 1e-7
    assert 500 < failing.sum() < 4500
    assert np.array_equal(screened < 1e-7, failing)
    assert np.array_equal(screened[failing], exact[failing])
