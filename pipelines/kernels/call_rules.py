"""What a call of a VCF or BCF is worth, and how it is stored.

As with `scan`, numba's cache does not see changes to this file.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.call_codes import Outcome
from pipelines.kernels.call_fields import ABSENT, Field, first_number, next_number
from pipelines.kernels.jit import inlined, kernel

DOSAGE_TOLERANCE = 0.01
PROBABILITY_TOLERANCE = 0.05

Rules = tuple[int, int, int]
"""The least GQ, the least DP, and whether DS wins over GT."""
Genotype = tuple[float, int, bool]
"""Copies of the counted allele (NaN if missing), the `Outcome`, and whether every allele is the reference."""


@inlined
def genotype_of(ploidy: int, n_missing: int, copies: int, highest_allele: int) -> Genotype:
    if n_missing == ploidy:
        return np.nan, Outcome.READ.value, False
    if n_missing or ploidy > 2:
        return np.nan, Outcome.POLYPLOID.value if ploidy > 2 else Outcome.HALF_CALL.value, False
    if ploidy == 1:
        return 2.0 * copies, Outcome.HAPLOID.value, highest_allele == 0
    return float(copies), Outcome.READ.value, highest_allele == 0


@inlined
def value_of_call(
    genotype: Genotype,
    has_gt: bool,
    fields: tuple[Field, Field, Field, Field],
    allele: int,
    n_alleles: int,
    rules: Rules,
) -> tuple[float, int]:
    """Copies of `allele`, NaN if missing, and the `Outcome`. `fields` are DS, GP, GQ and DP."""
    value, outcome, all_reference = genotype
    ds, gp, gq, dp = fields
    min_gq, min_dp, prefer_dosages = rules
    haploid = outcome == Outcome.HAPLOID.value
    if outcome >= Outcome.BAD_GENOTYPE.value or outcome == Outcome.POLYPLOID.value:
        return value, outcome
    if ds[2] != ABSENT and (prefer_dosages or np.isnan(value)):
        dosage = _dosage(ds, allele, n_alleles) * (1 + haploid)
        if dosage < -DOSAGE_TOLERANCE or dosage > 2 + DOSAGE_TOLERANCE:
            return value, Outcome.BAD_DOSAGE.value
        if not np.isnan(dosage):
            value, all_reference = min(max(dosage, 0.0), 2.0), False
            if not haploid:
                outcome = Outcome.FALLBACK.value if has_gt and not prefer_dosages else Outcome.READ.value
        elif not np.isnan(value):
            outcome = Outcome.FALLBACK.value
    elif gp[2] != ABSENT:
        value, outcome = _expected_dosage(gp[0], gp[1], gp[2], allele, n_alleles)
    if np.isnan(value):
        return value, outcome
    if min_gq:
        quality = first_number(gq)
        if 0 <= quality < min_gq or np.isinf(quality):
            return np.nan, Outcome.BAD_QUALITY.value if np.isinf(quality) else Outcome.LOW_QUALITY.value
    depth = first_number(dp)
    if 0 <= depth < min_dp or np.isinf(depth):
        return np.nan, Outcome.BAD_QUALITY.value if np.isinf(depth) else Outcome.LOW_DEPTH.value
    if depth == 0 and all_reference:
        return np.nan, Outcome.NO_READS.value
    return value, outcome


@inlined
def _dosage(field: Field, allele: int, n_alleles: int) -> float:
    """The DS of `allele`: NaN if missing, infinite unless the field holds one number per ALT."""
    at, end, kind = field
    chosen, count = np.nan, 0
    while True:
        value, at, is_last = next_number(at, end, kind)
        count += 1
        if np.isinf(value):
            return value
        chosen = value if count == allele else chosen
        if is_last:
            return chosen if count == n_alleles - 1 or (count == 1 and np.isnan(value)) else np.inf


@kernel
def _expected_dosage(at: int, end: int, kind: int, allele: int, n_alleles: int) -> tuple[float, int]:
    """From GP, which holds probabilities or, as VCF 4.2 had it, their Phred scores."""
    for phred in (False, True):
        next_at, count, low, high = at, 0, 0, 0
        total = diploid = haploid = 0.0
        while True:
            value, next_at, is_last = next_number(next_at, end, kind)
            if np.isinf(value) or value < 0:
                return np.nan, Outcome.BAD_PROBABILITIES.value
            chance = 10 ** (-value / 10) if phred else value
            total += chance
            diploid += chance * ((low == allele) + (high == allele))
            haploid += chance * (count == allele)
            count += 1
            low, high = (0, high + 1) if low == high else (low + 1, high)
            if is_last:
                break
        if np.isnan(total) or (total == 0 and not phred):
            return np.nan, Outcome.READ.value
        if abs(total - 1) <= PROBABILITY_TOLERANCE:
            if count == n_alleles:
                return 2 * haploid / total, Outcome.HAPLOID.value
            if 2 * count == n_alleles * (n_alleles + 1):
                return diploid / total, Outcome.READ.value
    return np.nan, Outcome.BAD_PROBABILITIES.value


@inlined
def keep_call(
    value: float,
    outcome: int,
    counted: bool,
    tally: NDArray[np.int64],
    dosages: NDArray[np.float32],
    row: int,
    codes: NDArray[np.uint8],
    sample: int,
) -> None:
    """Store 0, 1, 2 or NaN copies in `dosages` or, if that has no rows, as PLINK 1's two bits in `codes`."""
    if outcome and counted:
        tally[outcome] += 1
    if len(dosages):
        dosages[row, sample] = value
    else:
        codes[sample] = 1 + 2 * (value == 0) + (value == 1) - (value == 2)


@inlined
def code_of_pair(first: int, second: int) -> int:
    """The two bits for two alleles, each 1 if it is the counted one and else 0."""
    return 3 - (first | second) - 2 * (first & second)


@inlined
def pack_codes(fours: NDArray[np.uint32], packed: NDArray[np.uint8], row: int) -> None:
    """`fours` is a view of a variant's codes, a byte each."""
    for index in range(len(fours)):
        packed[row, index] = np.uint32(fours[index] * np.uint32(0x01041040)) >> np.uint32(24)


@inlined
def count_value(field: Field, histograms: NDArray[np.int64], row: int) -> None:
    value = first_number(field)
    if 0 <= value < np.inf:
        histograms[row, int(min(value, histograms.shape[1] - 1))] += 1
