import numpy as np
import pytest

from pipelines.data.arrangement import canonical_order
from pipelines.data.features import Features


@pytest.mark.parametrize("count", [0, 1, 500])
def test_the_order_is_by_place_then_id_then_the_pair_of_alleles(count):
    random = np.random.default_rng(0)
    choices = ["2", "10"], [0, 7, 30], [".", "B", "a", "é", "\U0001f600"], ["A", "AT", "T"], ["A", "AT", "T"]
    chrom, pos, ids, counted, other = (random.choice(values, 501).tolist() for values in choices)
    view = random.permutation(501)[:count]
    features = Features.of(ids, chrom=chrom, pos=pos, counted_allele=counted, other_allele=other).take(view)
    keys = [(int(chrom[at]), pos[at], ids[at], sorted([counted[at], other[at]])) for at in view]
    assert canonical_order(features).tolist() == sorted(range(count), key=keys.__getitem__)
