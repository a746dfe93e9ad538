from dataclasses import replace

import numpy as np
import pytest

from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix


@pytest.fixture
def draw():
    """`draw(samples, variants)` gives dosages of unrelated people, in `populations` runs of equal length."""
    random = np.random.default_rng(0)

    def dosages(samples, variants, populations=1, fst=0.15, missing=0.0):
        frequencies = random.uniform(0.15, 0.85, variants)[None]
        if populations > 1:
            spread = (1 - fst) / fst
            frequencies = random.beta(frequencies * spread, (1 - frequencies) * spread, (populations, variants))
        values = random.binomial(2, frequencies[np.arange(samples) * populations // samples]).astype(np.float32)
        values[random.random(values.shape) < missing] = np.nan
        return values

    return dosages


@pytest.fixture
def cohort_of():
    """`cohort_of(dosages, chrom=..., sex=..., family=...)`, with samples `s0`... and variants `v0`..."""

    def build(dosages, chrom="1", sex=0, **pedigree):
        n_samples, n_variants = dosages.shape
        samples = replace(
            Samples.of([f"s{row}" for row in range(n_samples)]),
            sex=np.broadcast_to(sex, n_samples).astype(np.int8),
            **{name: as_texts(values) for name, values in pedigree.items()},
        )
        features = Features.of(
            [f"v{column}" for column in range(n_variants)],
            chrom=np.broadcast_to(chrom, n_variants).tolist(),
            pos=1000 * np.arange(1, n_variants + 1),
        )
        return Cohort(samples, features, PackedMatrix.from_dosages(dosages))

    return build
