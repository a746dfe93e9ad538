"""The variant filters, in the protocol's order: differential missingness, MAF, call rate, Hardy-Weinberg."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE, MALE, Cohort
from pipelines.data.features import Inheritance
from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.data.training import UNLABELLED, Labels
from pipelines.errors import InputError
from pipelines.qc.calls import columns_on, is_autosomal, suited_missing_limit, with_nearest_calls
from pipelines.qc.ledger import Check, losses
from pipelines.qc.settings import PROTOCOL_MAX_MISSING, Profile, VariantFilters, threshold
from pipelines.stats import hwe
from pipelines.stats.exact_tests import fisher_p, hardy_weinberg_p
from pipelines.stats.sample_stats import allele_frequencies, evenly_spaced, is_common

Counts = NDArray[np.int32]
Structure = Callable[[], NDArray[np.float64] | None]
"""Gives the (samples, components) ancestry scores that stand out from noise. Called only if they are needed."""

_CONTROL, _CASE, _UNKNOWN = range(3)
_SETTINGS = {"test-missing": "missingness_p", "maf": "min_maf", "geno": "max_missing", "hwe": "hwe_p"}


@dataclass(eq=False)
class FilteredVariants:
    kept: NDArray[np.bool_]
    checks: list[Check] = field(default_factory=list)

    def remove(self, step: str, failing: NDArray[np.bool_], rule: str) -> None:
        removed = np.flatnonzero(self.kept & failing)
        self.kept[removed] = False
        self.checks.append(Check("variant", step, removed, np.count_nonzero(self.kept), rule))
        if not self.checks[-1].left:
            worst = max(self.checks, key=lambda check: len(check.removed))
            raise InputError(
                f"Variant QC removed all {len(self.kept):,} variants ({losses(self.checks)}). Most went because "
                f"{worst.rule}: change the setting {_SETTINGS[worst.step]}; 0 turns it off."
            )

    def skip(self, step: str, reason: str) -> None:
        self.checks.append(Check("variant", step, np.empty(0, np.int64), np.count_nonzero(self.kept), reason, False))


def filter_variants(
    cohort: Cohort, status: Labels, filters: VariantFilters, profile: Profile, structure: Structure
) -> FilteredVariants:
    """`status` is 0 for a control, 1 for a case, or `UNLABELLED`."""
    status = np.where(status == UNLABELLED, _UNKNOWN, status).astype(np.int8)
    genotypes = with_nearest_calls(cohort).genotypes()
    by_status = genotypes.counts(status, max(2, int(status.max()) + 1))
    on_y = columns_on(cohort.features, Inheritance.Y)
    sex = cohort.samples.sex
    has_y = sex == MALE if (sex == MALE).any() else sex != FEMALE
    by_status[on_y] = genotypes.take_columns(on_y).counts(np.where(has_y, status, -1), by_status.shape[1])
    counts = by_status[:, _CONTROL] + by_status[:, _CASE]
    if by_status.shape[1] > _UNKNOWN:
        counts += by_status[:, _UNKNOWN]
    result = FilteredVariants(np.ones(len(counts), np.bool_))

    if not (limit := threshold(filters.missingness_p, 1e-5, profile)):
        result.skip("test-missing", "turned off")
    elif not ((status == _CONTROL).any() and (status == _CASE).any()):
        result.skip("test-missing", "it needs cases and controls")
    else:
        p = _missingness_p(by_status, status, limit)
        p[on_y] = _missingness_p(by_status[on_y], status[has_y], limit)
        result.remove("test-missing", p < limit, f"missing calls differ between cases and controls at p < {limit:g}")

    if limit := threshold(filters.min_maf, 0.01, profile):
        common = is_common(_frequencies(cohort, genotypes, counts), limit)
        result.remove("maf", ~common, f"the minor allele frequency is below {limit:g}")
    else:
        result.skip("maf", "turned off")

    rates = counts[:, 3] / len(status)
    rates[on_y] = counts[on_y, 3] / max(1, has_y.sum())
    suited = suited_missing_limit(rates[result.kept], len(status)) if profile == "safe" else PROTOCOL_MAX_MISSING
    if limit := threshold(filters.max_missing, suited, profile):
        result.remove("geno", rates > limit, f"more than {limit:.3g} of calls are missing")
    else:
        result.skip("geno", "turned off")

    if limit := threshold(filters.hwe_p, 1e-5, profile):
        has_controls = bool((status == _CONTROL).any())
        tested = status == _CONTROL if has_controls else np.ones(len(status), np.bool_)
        counts = by_status[:, _CONTROL] if has_controls else counts
        if not isinstance(cohort.matrix, PackedMatrix):
            # Rounding uncertain dosages makes too many heterozygotes.
            genotypes = cohort.genotypes()
            counts = genotypes.counts(tested - 1, 1)[:, 0]
        test = _HardyWeinberg(cohort, genotypes, tested, limit)
        test.apply(
            result, counts, "controls" if has_controls else "all samples", None if profile == "anderson" else structure
        )
    else:
        result.skip("hwe", "turned off")
    return result


def _missingness_p(by_status: Counts, status: Labels, below: float) -> NDArray[np.float64]:
    sizes = int((status == _CONTROL).sum()), int((status == _CASE).sum())
    return fisher_p(by_status[:, _CONTROL, 3], by_status[:, _CASE, 3], sizes, below)


def _frequencies(cohort: Cohort, genotypes: PackedMatrix, counts: Counts) -> NDArray[np.float64]:
    """Men count once on X, as in PLINK."""
    frequencies = allele_frequencies(counts)
    on_x = columns_on(cohort.features, Inheritance.X)
    by_sex = genotypes.take_columns(on_x).counts(cohort.samples.sex == MALE, 2)
    frequencies[on_x] = allele_frequencies(by_sex[:, 0], by_sex[:, 1])
    return frequencies


@dataclass(frozen=True, eq=False)
class _HardyWeinberg:
    cohort: Cohort
    genotypes: PackedMatrix
    tested: NDArray[np.bool_]
    limit: float

    @property
    def women(self) -> NDArray[np.bool_]:
        return self.tested & (self.cohort.samples.sex == FEMALE)

    def apply(self, result: FilteredVariants, counts: Counts, who: str, structure: Structure | None) -> None:
        """`counts` are those of the tested samples. With `structure`, ancestry and inbreeding are an excuse."""
        inheritance = self.cohort.features.inheritance
        on_x = columns_on(self.cohort.features, Inheritance.X)
        p = hardy_weinberg_p(counts, self.limit)
        p[on_x] = hardy_weinberg_p(self.genotypes.take_columns(on_x).counts(self.women - 1, 1)[:, 0], self.limit)
        failing = (
            result.kept & (p < self.limit) & (inheritance != Inheritance.Y) & (inheritance != Inheritance.MITOCHONDRIAL)
        )
        rule = f"Hardy-Weinberg p is below {self.limit:g} in {who}"
        if len(on_x):
            rule += " (on X, in women)" if self.women.any() else " (not on X, since none is recorded as a woman)"
        if structure is not None and failing.any():
            doubtful = np.flatnonzero(failing)
            excused = doubtful[self._is_explained(doubtful, result.kept, structure())]
            failing[excused] = False
            rule += f"; {len(excused):,} more are kept because ancestry or inbreeding explains it" * bool(len(excused))
        result.remove("hwe", failing, rule)

    def _is_explained(
        self, columns: Indices, kept: NDArray[np.bool_], scores: NDArray[np.float64] | None
    ) -> NDArray[np.bool_]:
        strata = np.full(len(self.tested), -1)
        strata[self.tested] = hwe.ancestry_strata(
            None if scores is None else scores[self.tested], int(self.tested.sum())
        )
        typical = evenly_spaced(np.flatnonzero(kept & is_autosomal(self.cohort.features)), 4096)
        inflation = hwe.inflation(hwe.stratified_chi_square(self.genotypes.take_columns(typical), strata))
        on_x = self.cohort.features.inheritance[columns] == Inheritance.X
        chi_squares = np.empty(len(columns))
        for chosen, groups in ((~on_x, strata), (on_x, np.where(self.women, strata, -1))):
            chi_squares[chosen] = hwe.stratified_chi_square(self.genotypes.take_columns(columns[chosen]), groups)
        return ~(chi_squares > inflation * hwe.critical_chi_square(self.limit))
