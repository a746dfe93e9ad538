"""What the variant filters judge, from one pass over the genotypes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE, MALE, Cohort
from pipelines.data.features import Inheritance
from pipelines.data.matrix import Matrix, PackedMatrix
from pipelines.data.training import UNLABELLED, Labels
from pipelines.qc.calls import columns_on, nearest_calls
from pipelines.stats.exact_tests import fisher_p, hardy_weinberg_p
from pipelines.stats.sample_stats import allele_frequencies
from pipelines.threads import for_each_block

Floats = NDArray[np.float64]


class VariantMeasures(NamedTuple):
    """A p-value is exact below the limit that was asked for, and 1 where there is no test."""

    missingness_p: Floats
    frequency: Floats
    missing: Floats
    hwe_p: Floats


def in_hwe_test(status: Labels) -> NDArray[np.bool_]:
    """The controls, or everyone if there are none."""
    return (status == 0) | (status != 0).all()


def measure_variants(cohort: Cohort, status: Labels, missingness_limit: float, hwe_limit: float) -> VariantMeasures:
    """Y is judged in men. On X men count once, and Hardy-Weinberg proportions are those of women."""
    matrix, features, sex = cohort.matrix, cohort.features, cohort.samples.sex
    table = _measure_diploid(matrix, status, missingness_limit, hwe_limit)
    measures = VariantMeasures(*table)

    on_y = columns_on(features, Inheritance.Y)
    has_y = sex == MALE if (sex == MALE).any() else sex != FEMALE
    if len(on_y) and has_y.any():
        table[:, on_y] = _measure_diploid(
            matrix.take_rows(has_y).take_columns(on_y), status[has_y], missingness_limit, 0
        )
    measures.hwe_p[on_y] = measures.hwe_p[columns_on(features, Inheritance.MITOCHONDRIAL)] = 1

    if len(on_x := columns_on(features, Inheritance.X)):
        by_sex = nearest_calls(matrix.take_columns(on_x)).counts(sex == MALE, 2)
        measures.frequency[on_x] = allele_frequencies(by_sex[:, 0], by_sex[:, 1])
        women = _hard_counts(matrix.take_columns(on_x), in_hwe_test(status) & (sex == FEMALE))
        measures.hwe_p[on_x] = hardy_weinberg_p(women, hwe_limit)
    return measures


def _measure_diploid(matrix: Matrix, status: Labels, missingness_limit: float, hwe_limit: float) -> Floats:
    table = np.empty((len(VariantMeasures._fields), matrix.shape[1]))
    groups = np.where(status == UNLABELLED, 2, status)
    n_groups = max(2, int(groups.max()) + 1)
    sizes = int((status == 0).sum()), int((status == 1).sum())

    def measure(block: slice) -> None:
        piece = matrix.take_columns(block)
        by_status = nearest_calls(piece).counts(groups, n_groups)
        counts = np.einsum("vgc->vc", by_status)
        tested = by_status[:, 0] if sizes[0] else counts
        if not isinstance(piece, PackedMatrix):
            # Rounding uncertain dosages makes too many heterozygotes.
            tested = _hard_counts(piece, in_hwe_test(status))
        table[:, block] = VariantMeasures(
            fisher_p(by_status[:, 0, 3], by_status[:, 1, 3], sizes, missingness_limit),
            allele_frequencies(counts),
            counts[:, 3] / len(status),
            hardy_weinberg_p(tested, hwe_limit),
        )

    for_each_block(measure, matrix.shape[1], matrix.block_size)
    return table


def _hard_counts(matrix: Matrix, members: NDArray[np.bool_]) -> NDArray[np.int32]:
    return matrix.hard_calls().counts(np.where(members, 0, -1), 1)[:, 0]
