"""Per-variant additive logistic regression."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.training import Labels
from pipelines.kernels.table_logistic import fit_tables
from pipelines.threads import for_each_block


@dataclass(frozen=True, eq=False)
class Association:
    n: NDArray[np.int32]
    beta: NDArray[np.float64]
    """Log odds ratio per copy of the counted allele."""
    se: NDArray[np.float64]
    p: NDArray[np.float64]


def scan(cohort: Cohort, labels: Labels) -> Association:
    genotypes = cohort.genotypes()
    count = len(cohort.features)
    result = Association(np.empty(count, np.int32), np.empty(count), np.empty(count), np.empty(count))

    def fit_block(block: slice) -> None:
        counts = genotypes.take_columns(block).counts(np.minimum(labels, 1), 2)
        result.n[block] = len(labels) - counts[:, 0, 3] - counts[:, 1, 3]
        fit_tables(counts, result.beta[block], result.se[block], result.p[block])

    for_each_block(fit_block, count, genotypes.block_size)
    return result
