"""An order of features, and a choice of counted allele, that do not depend on how a file was written."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, to_numpy
from pipelines.data.features import Features
from pipelines.data.matrix import Indices


def canonical_order(features: Features) -> Indices:
    """Genome order. Features at one place, or with none, go by id and then by their pair of alleles."""
    import pyarrow.compute as pc

    alleles = features.table["counted_allele"], features.table["other_allele"]
    keys = {
        "chrom": from_numpy(features.chromosomes),
        "pos": from_numpy(features.positions),
        "id": features.table["id"],
        "first allele": pc.min_element_wise(*alleles),
        "second allele": pc.max_element_wise(*alleles),
    }
    return to_numpy(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]), np.int64).copy()


def counts_major_allele(dosages: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Per column of (samples, variants). Of two equally common alleles, the first homozygote's is the major one."""
    surplus = np.nan_to_num(dosages - 1)
    total = surplus.sum(axis=0, dtype=np.float64)
    first = surplus[(surplus != 0).argmax(axis=0), np.arange(surplus.shape[1])]
    return np.where(total == 0, first, total) > 0
