"""The relatedness check: the protocol removes relatives, `safe` only duplicates."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.qc.calls import has_map, is_autosomal
from pipelines.qc.ledger import Ledger
from pipelines.qc.settings import SampleQc
from pipelines.runtime import Runtime
from pipelines.stats.kinship import KinshipNoise, RelatedPairs, related_pairs, screened_pairs
from pipelines.stats.ld import prune
from pipelines.stats.sample_stats import allele_frequencies, evenly_spaced, is_common

_RELATED, _DUPLICATE = 0.185, 0.9
_MOST_VARIANTS = 65_536
_FEWEST_VARIANTS = 200
_NOISE = 4.0
"""Over the root of the number of variants, the kinship that unrelated pairs hardly ever reach."""
_NEAR_DUPLICATE = 0.05
_HARMLESS_LINKS = 0.005
"""Per sample, the links by chance that leave groups small. They gather on the most heterozygous samples."""
_MOSTLY_REAL = 2


@dataclass(frozen=True, eq=False)
class Relatives:
    pairs: RelatedPairs
    """Numbered by row of the whole cohort."""
    duplicates: NDArray[np.bool_]
    """Which pairs are one person, or identical twins."""
    doubtful: NDArray[np.bool_]
    """Which pairs are no closer than many unrelated ones come by chance."""


def pruned_columns(ledger: Ledger, settings: SampleQc) -> Indices:
    """The protocol's variants for relatedness and PCA: autosomal, MAF of 1% or more, pruned if there is a map."""
    cohort = ledger.remaining
    columns = np.flatnonzero(is_autosomal(cohort.features))
    counts = cohort.genotypes().take_columns(columns).counts()[:, 0]
    columns = columns[is_common(allele_frequencies(counts), 0.01)]
    if not (len(columns) and settings.ld_r2 and has_map(cohort.features)):
        return columns
    founders = _is_founder(ledger.cohort.samples)[ledger.rows]
    measured = cohort.take_rows(founders) if founders.sum() > 1 else cohort
    return columns[
        prune(measured.take_columns(columns), window=settings.ld_window, step=settings.ld_step, max_r2=settings.ld_r2)
    ]


def _is_founder(samples: Samples) -> NDArray[np.bool_]:
    """PLINK measures LD without those who have both parents in the file."""
    present = set(zip(samples.family, samples.id, strict=True))
    parents = zip(samples.family, samples.father, samples.mother, strict=True)
    return np.array([not {(family, father), (family, mother)} <= present for family, father, mother in parents])


def remove_relatives(ledger: Ledger, settings: SampleQc, runtime: Runtime) -> Relatives | None:
    limit = settings.or_default(settings.related_pi_hat, _RELATED)
    if not limit:
        ledger.skip("ibd", "turned off")
        return None
    runtime.report(0, "Pruning variants by LD")
    with runtime.timed("qc_prune"):
        columns = pruned_columns(ledger, settings)
    if not len(columns):
        ledger.skip("ibd", "no common autosomal variants")
        return None
    with runtime.timed("qc_kinship"):
        pairs = related_pairs(ledger.remaining.genotypes().take_columns(columns), "pi_hat", limit, runtime.part(0.5, 1))
    relatives = Relatives(_renumbered(pairs, ledger.rows), pairs.pi_hat >= _DUPLICATE, np.zeros(len(pairs), np.bool_))
    rule = f"one of each of {len(pairs):,} pairs with PI_HAT of {limit:g} or more on {len(columns):,} variants"
    # Ranked at the precision that PLINK prints, so that near ties fall as they do for its users.
    failing = _one_of_each(ledger.statistics["missing"][ledger.rows], pairs, pairs.pi_hat.round(4))
    ledger.remove("ibd", failing, rule, "related_pi_hat")
    return relatives


def remove_duplicates(ledger: Ledger, settings: SampleQc, runtime: Runtime) -> Relatives | None:
    """Also finds the relatives, who stay."""
    related = settings.or_default(settings.related_pi_hat, _RELATED) / 2
    duplicate = settings.or_default(settings.duplicate_pi_hat, _DUPLICATE) / 2
    if not (related or duplicate):
        ledger.skip("ibd", "turned off")
        return None
    with runtime.timed("qc_kinship"):
        columns = _common_columns(ledger.remaining)
        if len(columns) < _FEWEST_VARIANTS:
            ledger.skip("ibd", f"{len(columns)} common autosomal variants cannot show relatives or duplicates")
            return None
        if settings.related_pi_hat is None and related:
            related = max(related, _NOISE / len(columns) ** 0.5)
        lowest = min(related or 1, duplicate or 1)
        genotypes = ledger.remaining.genotypes().take_columns(columns)
        pairs = screened_pairs(genotypes, lowest, runtime)
        certain = _beyond_chance(genotypes, pairs, lowest) if settings.related_pi_hat is None and related else lowest
    level = duplicate or _DUPLICATE / 2
    same = pairs.kinship >= level
    # Real duplicates stand apart. On one short region, or among inbred lines, they are just the tail of the rest.
    near = int((pairs.kinship >= level - _NEAR_DUPLICATE).sum() - same.sum())
    blurred = settings.duplicate_pi_hat is None and near > max(same.sum(), len(ledger.rows) / 10, 5)
    relatives = Relatives(_renumbered(pairs, ledger.rows), same & (not blurred), (pairs.kinship < certain) & ~same)
    ledger.flag("duplicate", _members(pairs.take(relatives.duplicates), len(ledger.rows)))
    ledger.flag("related", _members(pairs.take(~relatives.duplicates & ~relatives.doubtful), len(ledger.rows)))
    found = f"{len(pairs):,} pairs have kinship of {lowest:.3g} or more on {len(columns):,} variants"
    if relatives.doubtful.any():
        found += f", but chance can explain the {relatives.doubtful.sum():,} below {certain:.3g}"
    if blurred or not duplicate:
        reason = "duplicates cannot be told from close relatives" if blurred else "duplicates are kept"
        ledger.skip("ibd", f"{reason}; {found}")
    else:
        rule = f"one of each duplicate pair (kinship of {duplicate:g} or more); {found}"
        # Keeping the copy without an outcome would take the person out of the study.
        unlabelled = 0 if ledger.has_outcome is None else ~ledger.has_outcome[ledger.rows]
        faults = ledger.statistics["missing"][ledger.rows] + unlabelled
        ledger.remove("ibd", _one_of_each(faults, pairs.take(same), pairs.kinship[same]), rule, "duplicate_pi_hat")
    return relatives


def _beyond_chance(genotypes: PackedMatrix, pairs: RelatedPairs, lowest: float) -> float:
    """The kinship from which `pairs`, all those from `lowest` up, can be believed. Linked variants raise it."""
    n_samples = genotypes.shape[0]
    harmless, n_pairs = _HARMLESS_LINKS * n_samples, comb(n_samples, 2)
    if len(pairs) <= harmless:
        return lowest
    noise = KinshipNoise.of(genotypes)
    level = noise.level_reached_by(harmless / n_pairs)
    # In a closed population the estimates are noisy too, but the weak links far outnumber those of chance.
    mostly_real = (pairs.kinship < level).sum() > _MOSTLY_REAL * n_pairs * noise.share_reaching(lowest)
    return lowest if mostly_real else max(level, lowest)


def _common_columns(cohort: Cohort) -> Indices:
    """Well-called variants with a MAF of 5% or more, spread over the file. KING needs no pruning."""
    autosomal = np.flatnonzero(is_autosomal(cohort.features))
    for most in (2 * _MOST_VARIANTS, 20 * _MOST_VARIANTS):  # most sequenced variants are rare
        columns = evenly_spaced(autosomal, most)
        counts = cohort.genotypes().take_columns(columns).counts()[:, 0]
        usual_missing = np.median(counts[:, 3]) if len(columns) else 0
        well_called = counts[:, 3] <= usual_missing + 0.1 * len(cohort.samples)
        columns = columns[well_called & is_common(allele_frequencies(counts), 0.05)]
        if len(columns) >= _MOST_VARIANTS // 2 or len(autosomal) <= most:
            break
    return evenly_spaced(columns, _MOST_VARIANTS)


def _renumbered(pairs: RelatedPairs, rows: Indices) -> RelatedPairs:
    return replace(pairs, first=rows[pairs.first], second=rows[pairs.second])


def _members(pairs: RelatedPairs, n_samples: int) -> NDArray[np.bool_]:
    return np.bincount(np.concatenate([pairs.first, pairs.second]), minlength=n_samples) > 0


def _one_of_each(faults: NDArray[np.float64], pairs: RelatedPairs, closeness: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Closest pairs first; if both are still in, the one with more faults goes, or on a tie the second."""
    fault_of = faults.tolist()
    order = np.argsort(-closeness, kind="stable")
    gone = [False] * len(faults)
    for first, second in zip(pairs.first[order].tolist(), pairs.second[order].tolist(), strict=True):
        if not (gone[first] or gone[second]):
            gone[first if fault_of[first] > fault_of[second] else second] = True
    return np.array(gone)
