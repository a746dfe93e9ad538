from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.matrix import PackedMatrix
from pipelines.runtime import Runtime
from pipelines.stats.mdr import search_mdr


def votes(dosages, labels, learned):
    """Per sample: 1 in a high-risk cell of the learned rows, -1 in a low-risk one, 0 otherwise."""
    same = (dosages[:, None] == dosages[learned]).all(axis=2)
    cases, controls = labels[learned] == 1, labels[learned] == 0
    return np.sign(same[:, cases].sum(axis=1) * controls.sum() - same[:, controls].sum(axis=1) * cases.sum())


def balanced_accuracy(votes, labels):
    return round(0.5 + (votes[labels == 1].mean() - votes[labels == 0].mean()) / 4, 12)


@given(seed=st.integers(0, 999), order=st.integers(1, 3), missing=st.sampled_from([0, 0.1]))
def test_mdr_equals_a_plain_computation(seed, order, missing):
    random = np.random.default_rng(seed)
    dosages = random.binomial(2, 0.35, (67, 6)).astype(float)
    dosages[random.random(dosages.shape) < missing] = np.nan
    labels, folds = (np.arange(67) < 25).astype(int), np.arange(67) % 3
    winners, held_out = [], np.empty(67)
    for learned in (folds != fold for fold in range(3)):
        by_columns = {each: votes(dosages[:, each], labels, learned) for each in combinations(range(6), order)}
        winners.append(max(by_columns, key=lambda each: balanced_accuracy(by_columns[each][learned], labels[learned])))
        held_out[~learned] = by_columns[winners[-1]][~learned]

    [model] = search_mdr(PackedMatrix.from_dosages(dosages), labels, folds, (order,), Runtime())
    assert model.consistency == Counter(winners)[model.columns] == max(Counter(winners).values())
    assert model.accuracy == pytest.approx(balanced_accuracy(held_out, labels))


def test_the_first_of_equal_pairs_wins_in_a_cohort_too_large_for_float32():
    random = np.random.default_rng(0)
    dosages = random.binomial(2, 0.5, (40_001, 600)).astype(np.float32)
    labels = ((dosages[:, 20] == 1) ^ (dosages[:, 530] == 1) ^ (random.random(40_001) < 0.3)).astype(int)
    # The other allele gives the same cells in another order, and so other roundings.
    dosages[:, 21:40], dosages[:, 531:560] = 2 - dosages[:, [20]], 2 - dosages[:, [530]]
    [model] = search_mdr(PackedMatrix.from_dosages(dosages), labels, np.arange(40_001) % 5, (2,), Runtime())
    assert (model.columns, model.consistency) == ((20, 530), 5)
