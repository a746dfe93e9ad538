"""The checks that judge one sample at a time: sex, missing calls, heterozygosity and ancestry."""

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import FEMALE, MALE
from pipelines.data.features import Inheritance
from pipelines.qc.calls import columns_on, is_autosomal, suited_missing_limit
from pipelines.qc.ledger import Ledger
from pipelines.qc.settings import PROTOCOL_MAX_MISSING, SampleQc
from pipelines.runtime import Runtime
from pipelines.stats.sample_stats import (
    allele_frequencies,
    count_calls,
    deviations_from_ancestry,
    evenly_spaced,
    inbreeding,
    is_common,
)

_FEWEST_X_VARIANTS = 100
_SEX_GAP = 0.2
_FEWEST_HET_CALLS = 200
_FEWEST_HET_SAMPLES = 20
_FAILED_ASSAY_EXCESS = 0.1
_HANDFUL = 5
_SMALLEST_HET_DEVIATION = 0.1
"""Of the median. On a million variants, harmless differences are many SD."""
_MAD_TO_SD = 1.4826
_PCA_SD = 6


def check_sex(ledger: Ledger, settings: SampleQc, runtime: Runtime) -> None:
    if not (settings.profile != "none" if settings.check_sex is None else settings.check_sex):
        return ledger.skip("sex", "turned off")
    on_x = ledger.remaining.take_columns(columns_on(ledger.cohort.features, Inheritance.X))
    genotypes, recorded = on_x.genotypes(), on_x.samples.sex
    counts = genotypes.counts(recorded == MALE, 2)
    frequencies = allele_frequencies(counts[:, 0], counts[:, 1])
    usable = (frequencies > 0) & (frequencies < 1)
    if not settings.to_the_letter:
        usable = is_common(frequencies, 0.05)
    if usable.sum() < (1 if settings.to_the_letter else _FEWEST_X_VARIANTS):
        return ledger.skip("sex", f"{usable.sum()} informative X variants are too few")
    f = inbreeding(genotypes.take_columns(usable), frequencies[usable], runtime)
    ledger.record("sex_f", f, settings.max_female_f, settings.min_male_f)
    if not recorded.any():
        return ledger.skip("sex", "no sample has a recorded sex")
    called = np.select([f > settings.min_male_f, f < settings.max_female_f], [MALE, FEMALE], 0)
    opposite = (called != recorded) & (called != 0) & (recorded != 0)
    if not settings.to_the_letter and _shades_into_men(f[recorded == FEMALE], settings.min_male_f):
        called[opposite & (recorded == FEMALE)] = 0
        opposite &= recorded == MALE
    ledger.flag("sex_opposite", opposite)
    ledger.flag("sex_ambiguous", called == 0)
    ledger.flag("sex_unrecorded", recorded == 0)
    rule = f"on {usable.sum():,} X variants, F is "
    if settings.to_the_letter:
        rule += f"not below {settings.max_female_f:g} in a woman or above {settings.min_male_f:g} in a man"
        return ledger.remove("sex", (called != recorded) | (called == 0), rule, "check_sex")
    rule += f"above {settings.min_male_f:g} in a woman or below {settings.max_female_f:g} in a man"
    return ledger.remove("sex", opposite, rule, "check_sex")


def _shades_into_men(women_f: NDArray[np.float64], min_male_f: float) -> bool:
    """On one short region, or with inbreeding, women's F runs up to 1 without a gap, and proves nothing."""
    in_gap = (women_f > min_male_f - _SEX_GAP) & (women_f <= min_male_f)
    return bool(in_gap.sum() > max(2, 0.02 * len(women_f)))


def check_missing(ledger: Ledger, settings: SampleQc, runtime: Runtime) -> None:
    """Also records heterozygosity, which comes from the same pass."""
    cohort = ledger.remaining
    genotypes, features = cohort.genotypes(), cohort.features
    failed_above = 1.0
    if not settings.to_the_letter:
        spread = genotypes.take_columns(evenly_spaced(np.arange(len(features)), 4096))
        failed_above = float(np.median(spread.counts()[:, 0, 3])) / len(ledger.rows) + _FAILED_ASSAY_EXCESS
    autosomal, on_y = is_autosomal(features), features.inheritance == Inheritance.Y
    main = count_calls(genotypes.take_columns(autosomal), runtime, failed_above)
    others = count_calls(genotypes.take_columns(~autosomal & ~on_y), runtime.part(1, 1), failed_above)
    judged = main.variants + others.variants
    missing, possible = main.missing + others.missing, np.full(len(ledger.rows), judged)
    if settings.to_the_letter:
        males = cohort.samples.sex == MALE
        missing += males * count_calls(genotypes.take_columns(on_y), runtime.part(1, 1)).missing
        possible += males * on_y.sum()
    rates = missing / np.maximum(1, possible)
    suited = PROTOCOL_MAX_MISSING
    if not settings.to_the_letter:
        # On a small panel, a handful of missing calls says nothing about the DNA.
        suited = max(suited_missing_limit(rates, max(1, judged)), min(0.2, _HANDFUL / max(1, judged)))
    limit = settings.or_default(settings.max_sample_missing, suited)
    ledger.record("missing", rates, *[limit] * bool(limit))
    ledger.record("heterozygosity", main.heterozygosity)
    ledger.flag("high_missing", rates > (limit or suited))
    if not limit:
        return ledger.skip("mind", "turned off")
    rule = f"more than {limit:.3g} of calls are missing"
    if failed := int((~on_y).sum()) - judged:
        rule += f" (failed assays left out: {failed:,})"
    return ledger.remove("mind", rates > limit, rule, "max_sample_missing")


def check_heterozygosity(ledger: Ledger, settings: SampleQc) -> None:
    limit = settings.or_default(settings.het_sd, 3 if settings.to_the_letter else 5)
    rates = ledger.statistics["heterozygosity"][ledger.rows]
    known = ~np.isnan(rates)
    n_variants = int(is_autosomal(ledger.cohort.features).sum())
    if not limit:
        return ledger.skip("het", "turned off")
    if known.sum() < (3 if settings.to_the_letter else _FEWEST_HET_SAMPLES):
        return ledger.skip("het", f"{known.sum()} samples with autosomal calls are too few")
    if settings.to_the_letter:
        centre, reach = rates[known].mean(), limit * rates[known].std(ddof=1)
        ledger.limits["heterozygosity"] = (centre - reach, centre + reach)
        failing = np.abs(rates - centre) > reach + 1e-12
        rule = f"heterozygosity is beyond {limit:g} SD, outside {centre - reach:.4f} to {centre + reach:.4f}"
    elif settings.het_sd is None and (typical := np.median(rates[known]) * n_variants) < _FEWEST_HET_CALLS:
        return ledger.skip("het", f"{typical:.0f} heterozygous calls in a typical sample are too few")
    else:
        scores = np.empty((known.sum(), 0)) if ledger.structure is None else ledger.structure[ledger.rows[known]]
        deviations = _robust_deviations(rates[known], scores)
        reach = limit * _MAD_TO_SD * np.median(deviations)
        if settings.het_sd is None:
            reach = max(reach, _SMALLEST_HET_DEVIATION * np.median(rates[known]))
        failing = np.zeros(len(rates), np.bool_)
        failing[known] = deviations > reach + 1e-12
        rule = f"heterozygosity is more than {reach:.4f} ({limit:g} robust SD or more) from that of the same ancestry"
    ledger.flag("het_outlier", failing)
    return ledger.remove("het", failing, rule, "het_sd")


def _robust_deviations(rates: NDArray[np.float64], scores: NDArray[np.float64]) -> NDArray[np.float64]:
    # Duplicated or related outliers can share a component, so that each vouches for the other.
    bearers = (scores**2).sum(axis=0) ** 2 / (scores**4).sum(axis=0)
    return np.abs(deviations_from_ancestry(rates, scores[:, bearers >= 5]))


def check_ancestry(ledger: Ledger, settings: SampleQc) -> None:
    components = [ledger.statistics[name][ledger.rows] for name in ("pc1", "pc2") if name in ledger.statistics]
    has_cut_offs = settings.has_pc_cut_offs
    limit = settings.or_default(settings.pca_sd, _PCA_SD if settings.to_the_letter and not has_cut_offs else 0)
    if not components:
        reason = "too few samples or independent autosomal variants" if settings.needs_components else "turned off"
        return ledger.skip("pca", reason)
    deviations = np.max([np.abs(scores - scores.mean()) / scores.std(ddof=1) for scores in components], axis=0)
    failing = deviations > (limit or np.inf)
    rules = [f"PC1 or PC2 is beyond {limit:g} SD"] * bool(limit)
    for number, (scores, (low, high)) in enumerate(zip(components, settings.pc_cut_offs, strict=False), 1):
        for cut, side, is_outside in ((low, "below", np.less), (high, "above", np.greater)):
            if cut is not None:
                failing |= is_outside(scores, cut)
                rules.append(f"PC{number} is {side} {cut:g}")
    ledger.flag("ancestry_outlier", failing | (deviations > _PCA_SD))
    if not rules:
        return ledger.skip("pca", f"outliers beyond {_PCA_SD} SD are only flagged")
    setting = "min_pc1, max_pc1, min_pc2 or max_pc2" if has_cut_offs else "pca_sd"
    return ledger.remove("pca", failing, ", or ".join(rules), setting)
