"""An order of features, and a choice of counted allele, that do not depend on how a file was written."""

import numpy as np
from numpy.typing import NDArray

from pipelines.data.features import Features
from pipelines.data.matrix import Indices


def canonical_order(features: Features) -> Indices:
    """Genome order. Features at one place, or with none, go by id and then by their pair of alleles."""
    alleles = zip(features.texts("counted_allele"), features.texts("other_allele"), strict=True)
    keys = list(
        zip(
            features.chromosomes.tolist(),
            features.positions.tolist(),
            features.texts("id"),
            map(sorted, alleles),
            strict=True,
        )
    )
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def counts_major_allele(dosages: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Per column of (samples, variants). Of two equally common alleles, the first homozygote's is the major one."""
    surplus = np.nan_to_num(dosages - 1)
    total = surplus.sum(axis=0, dtype=np.float64)
    first = surplus[(surplus != 0).argmax(axis=0), np.arange(surplus.shape[1])]
    return np.where(total == 0, first, total) > 0
