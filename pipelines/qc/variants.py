"""The variant filters, in the protocol's order: differential missingness, MAF, call rate, Hardy-Weinberg."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE, Cohort
from pipelines.data.features import Inheritance
from pipelines.data.matrix import Indices
from pipelines.data.training import Labels
from pipelines.errors import InputError
from pipelines.qc.calls import is_autosomal, suited_missing_limit
from pipelines.qc.ledger import Check, losses
from pipelines.qc.settings import PROTOCOL_MAX_MISSING, Profile, VariantFilters, threshold
from pipelines.qc.variant_measures import in_hwe_test, measure_variants
from pipelines.stats import hwe
from pipelines.stats.sample_stats import evenly_spaced, is_common

Structure = Callable[[NDArray[np.bool_]], NDArray[np.float64] | None]
"""Gives the (samples, components) ancestry scores that stand out from noise, for which it may read the variants in
the mask. Called only if they are needed."""

_TYPICAL_VARIANTS = 4096
_CLEARLY_FITS = 0.01
_FEW_FAILING = 0.01
"""Up to this share, ancestry shows as well without the variants that fail, and later steps can use the same PCs."""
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
    missingness_limit = threshold(filters.missingness_p, 1e-5, profile)
    hwe_limit = threshold(filters.hwe_p, 1e-5, profile)
    measures = measure_variants(cohort, status, missingness_limit, hwe_limit)
    result = FilteredVariants(np.ones(len(cohort.features), np.bool_))

    if not missingness_limit:
        result.skip("test-missing", "turned off")
    elif not ((status == 0).any() and (status == 1).any()):
        result.skip("test-missing", "it needs cases and controls")
    else:
        rule = f"missing calls differ between cases and controls at p < {missingness_limit:g}"
        result.remove("test-missing", measures.missingness_p < missingness_limit, rule)

    if limit := threshold(filters.min_maf, 0.01, profile):
        result.remove("maf", ~is_common(measures.frequency, limit), f"the minor allele frequency is below {limit:g}")
    else:
        result.skip("maf", "turned off")

    suited = PROTOCOL_MAX_MISSING
    if profile == "safe":
        suited = suited_missing_limit(measures.missing[result.kept], len(status))
    if limit := threshold(filters.max_missing, suited, profile):
        result.remove("geno", measures.missing > limit, f"more than {limit:.3g} of calls are missing")
    else:
        result.skip("geno", "turned off")

    if not hwe_limit:
        result.skip("hwe", "turned off")
        return result
    failing = result.kept & (measures.hwe_p < hwe_limit)
    rule = f"Hardy-Weinberg p is below {hwe_limit:g} in {'controls' if (status == 0).any() else 'all samples'}"
    if (cohort.features.inheritance == Inheritance.X).any():
        has_women = (cohort.samples.sex[in_hwe_test(status)] == FEMALE).any()
        rule += " (on X, in women)" if has_women else " (not on X, since none is recorded as a woman)"
    if profile != "anderson" and failing.any():
        few = failing.sum() <= _FEW_FAILING * result.kept.sum()
        scores = structure(result.kept & ~failing if few else result.kept)
        excused = _explained(cohort, in_hwe_test(status), result.kept, failing, hwe_limit, scores)
        if (status == 0).any() and (status == 1).any():
            # A strong effect on a common trait takes its carriers out of the controls; a bad assay shows in everyone.
            excused = np.union1d(excused, _explained(cohort, status >= 0, result.kept, failing, _CLEARLY_FITS, scores))
        failing[excused] = False
        rule += f"; {len(excused):,} more are kept because ancestry, inbreeding or the trait explains it" * bool(
            len(excused)
        )
    result.remove("hwe", failing, rule)
    return result


def _explained(
    cohort: Cohort,
    tested: NDArray[np.bool_],
    kept: NDArray[np.bool_],
    failing: NDArray[np.bool_],
    limit: float,
    scores: NDArray[np.float64] | None,
) -> Indices:
    """The failing variants that pass within ancestry strata, given how far the typical variant departs."""
    strata = np.full(len(tested), -1)
    strata[tested] = hwe.ancestry_strata(None if scores is None else scores[tested], int(tested.sum()))

    def chi_squares(columns: Indices, groups: Indices) -> NDArray[np.float64]:
        return hwe.stratified_chi_square(cohort.matrix.take_columns(columns).hard_calls(), groups)

    typical = evenly_spaced(np.flatnonzero(kept & is_autosomal(cohort.features)), _TYPICAL_VARIANTS)
    critical = hwe.inflation(chi_squares(typical, strata)) * hwe.critical_chi_square(limit)
    columns = np.flatnonzero(failing)
    on_x = cohort.features.inheritance[columns] == Inheritance.X
    found = np.empty(len(columns))
    found[~on_x] = chi_squares(columns[~on_x], strata)
    found[on_x] = chi_squares(columns[on_x], np.where(cohort.samples.sex == FEMALE, strata, -1))
    return columns[~(found > critical)]
