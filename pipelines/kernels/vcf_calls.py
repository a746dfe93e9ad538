"""Turning the calls of VCF records into packed genotypes or dosages.

A `text` holds whole lines and then `scan.SLACK` bytes. Variables called `at` and `end` are addresses in it.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.scan import WINDOW, address_of, byte_at, lowest_bit, matches, next_of
from pipelines.kernels.vcf_columns import FIXED_COLUMNS

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

KEYS = ("GT", "DS", "GP", "GQ", "DP")
DOSAGE_TOLERANCE = 0.01
PROBABILITY_TOLERANCE = 0.05

_TAB, _LINE_FEED, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _ZERO, _COLON, _E, _A, _N, _BAR = b"\t\n+,-./0:ean|"
_SEMICOLON, _EQUALS, _D, _M, _Q = b";=DMQ"
_INFO = 7
_LOWER_CASE = 0x20
_POWERS_OF_TEN = 10.0 ** np.arange(-40, 41)


class Outcome(IntEnum):
    """What became of a call. From `BAD_GENOTYPE` on, the file is refused."""

    READ = 0
    HAPLOID = 1
    HALF_CALL = 2
    POLYPLOID = 3
    NO_READS = 4
    LOW_QUALITY = 5
    LOW_DEPTH = 6
    FALLBACK = 7
    BAD_GENOTYPE = 8
    UNKNOWN_ALLELE = 9
    BAD_DOSAGE = 10
    BAD_PROBABILITIES = 11
    BAD_QUALITY = 12


@kernel
def read_calls(
    text: Bytes,
    bounds: NDArray[np.int32],
    layouts: Integers,
    variants: Integers,
    rules: tuple[int, int, int],
    packed: Bytes,
    dosages: NDArray[np.float32],
    tally: Integers,
) -> tuple[int, int, int]:
    """Fill one row of `dosages` (variants, samples) per variant or, if that has no rows, of `packed`.

    A row of `variants` is a record, the allele to count, the record's number of alleles, and its row of `layouts`,
    which gives the place in FORMAT of each of `KEYS`, or -1. `rules` are the least GQ, the least DP, and whether
    DS wins over GT. `tally` counts each `Outcome`. Returns the outcome, record and sample of a bad call, or zeros.
    """
    base, n_samples, dense = address_of(text), dosages.shape[1], len(dosages) > 0
    codes = np.zeros(4 * packed.shape[1], np.uint8)
    fours = codes.view(np.uint32)
    for row in range(len(variants)):
        record, allele, n_alleles, layout = variants[row, 0], variants[row, 1], variants[row, 2], variants[row, 3]
        start, stop = bounds[record, 2 * FIXED_COLUMNS], bounds[record, 2 * FIXED_COLUMNS + 1]
        places = layouts[layout, 0], layouts[layout, 1], layouts[layout, 2], layouts[layout, 3], layouts[layout, 4]
        ordinary = not dense and places[0] == 0 and allele == 1
        plain = ordinary and stop - start == 4 * n_samples - 1
        if not (plain and _read_plain_calls(text[start : stop + 1].view(np.uint32), codes)):
            counted = row == 0 or variants[row - 1, 0] != record
            at, sample = base + start, 0
            while sample < n_samples:
                if ordinary and not (rules[0] or rules[1]):
                    at, sample = _read_ordinary_calls(at, sample, n_samples - 1, places[4], codes)
                end = min(next_of(at, _TAB, _LINE_FEED), base + stop)
                value, outcome = _read_call(at, end, places, allele, n_alleles, rules)
                if outcome >= Outcome.BAD_GENOTYPE.value:
                    return outcome, record, sample
                if outcome and counted:
                    tally[outcome] += 1
                if dense:
                    dosages[row, sample] = value
                else:
                    codes[sample] = 1 + 2 * (value == 0) + (value == 1) - (value == 2)
                at, sample = end + 1, sample + 1
        if not dense:
            for index in range(len(fours)):
                packed[row, index] = np.uint32(fours[index] * np.uint32(0x01041040)) >> np.uint32(24)
    return 0, 0, 0


@kernel
def count_qualities(text: Bytes, bounds: NDArray[np.int32], places: Integers, histograms: Integers) -> None:
    """Add the records' GQ, DP, MQ and QD to the rows of `histograms`. `places` has those of GQ and DP in FORMAT."""
    base = address_of(text)
    for record in range(len(bounds)):
        gq, dp = places[record, 0], places[record, 1]
        at, stop = base + bounds[record, 2 * FIXED_COLUMNS], base + bounds[record, 2 * FIXED_COLUMNS + 1]
        while at < stop and max(gq, dp) >= 0:
            end = min(next_of(at, _TAB, _LINE_FEED), stop)
            for row, place in enumerate((gq, dp)):
                if place >= 0:
                    _count_value(_field(at, end, place), end, histograms, row)
            at = end + 1
        at, stop = base + bounds[record, 2 * _INFO], base + bounds[record, 2 * _INFO + 1]
        while at < stop:
            end = next_of(at, _SEMICOLON, _TAB)
            key = byte_at(at), byte_at(at + 1), byte_at(at + 2)
            if key == (_M, _Q, _EQUALS) or key == (_Q, _D, _EQUALS):
                _count_value(at + 3, end, histograms, 2 if key[0] == _M else 3)
            at = end + 1


@inlined
def _count_value(at: int, end: int, histograms: Integers, row: int) -> None:
    value, _ = _number(at, end)
    if 0 <= value < np.inf:
        histograms[row, int(min(value, histograms.shape[1] - 1))] += 1


@inlined
def _read_plain_calls(calls: NDArray[np.uint32], codes: Bytes) -> bool:
    """The loop that vectorises: calls of three bytes and a tab, such as 0|1 or ./. and nothing else."""
    plain = True
    for sample in range(len(calls)):
        call = calls[sample]
        alleles, separator = np.uint32(call & 0xFF00FF), np.uint32(call & 0xFF00)
        called = np.uint32(alleles & 0xFE00FE) == np.uint32(_ZERO * 0x10001)
        plain &= (called | (alleles == np.uint32(_DOT * 0x10001))) & (
            (separator == np.uint32(_SLASH << 8)) | (separator == np.uint32(_BAR << 8))
        )
        first, second = np.uint32(call & 1), np.uint32((call >> 16) & 1)
        codes[sample] = np.uint8(3 - (first | second) - 2 * (first & second)) if called else np.uint8(1)
    return plain


@inlined
def _read_ordinary_calls(at: int, sample: int, last: int, dp: int, codes: Bytes) -> tuple[int, int]:
    """The short way through calls such as 0/1:12,9:21, up to the first that needs a rule, or else to `last`."""
    while sample < last:
        first, second = byte_at(at) - _ZERO, byte_at(at + 2) - _ZERO
        if ((first | second) >> 1) or not _joins(at + 1) or byte_at(at + 3) != _COLON:
            break
        end = next_of(at, _TAB, _TAB)
        if dp > 0 and byte_at(_field(at + 4, end, dp - 1)) == _ZERO:
            break
        codes[np.uint64(sample)] = 3 - (first | second) - 2 * (first & second)
        at, sample = end + 1, sample + 1
    return at, sample


@inlined
def _read_call(
    at: int, end: int, places: tuple[int, int, int, int, int], allele: int, n_alleles: int, rules: tuple[int, int, int]
) -> tuple[float, int]:
    """Copies of `allele`, NaN if missing, and the `Outcome`."""
    gt, ds, gp, gq, dp = places
    min_gq, min_dp, prefer_dosages = rules
    value, outcome, haploid, all_reference = np.nan, Outcome.READ.value, False, False
    if gt >= 0:
        value, outcome, all_reference = _genotype(_field(at, end, gt), end, allele, n_alleles)
        haploid = outcome == Outcome.HAPLOID.value
        if outcome >= Outcome.BAD_GENOTYPE.value or outcome == Outcome.POLYPLOID.value:
            return value, outcome
    if ds >= 0 and (prefer_dosages or np.isnan(value)):
        dosage = _dosage(_field(at, end, ds), end, allele, n_alleles) * (1 + haploid)
        if dosage < -DOSAGE_TOLERANCE or dosage > 2 + DOSAGE_TOLERANCE:
            return value, Outcome.BAD_DOSAGE.value
        if not np.isnan(dosage):
            value, all_reference = min(max(dosage, 0.0), 2.0), False
            if not haploid:
                outcome = Outcome.READ.value if prefer_dosages or gt < 0 else Outcome.FALLBACK.value
        elif not np.isnan(value):
            outcome = Outcome.FALLBACK.value
    elif gp >= 0:
        value, outcome = _expected_dosage(_field(at, end, gp), end, allele, n_alleles)
    if np.isnan(value):
        return value, outcome
    if min_gq and gq >= 0:
        quality, _ = _number(_field(at, end, gq), end)
        if 0 <= quality < min_gq or np.isinf(quality):
            return np.nan, Outcome.BAD_QUALITY.value if np.isinf(quality) else Outcome.LOW_QUALITY.value
    if dp >= 0:
        at = _field(at, end, dp)
        if min_dp or byte_at(at) == _ZERO:
            depth, _ = _number(at, end)
            if 0 <= depth < min_dp or np.isinf(depth):
                return np.nan, Outcome.BAD_QUALITY.value if np.isinf(depth) else Outcome.LOW_DEPTH.value
            if depth == 0 and all_reference:
                return np.nan, Outcome.NO_READS.value
    return value, outcome


@inlined
def _genotype(at: int, end: int, allele: int, n_alleles: int) -> tuple[float, int, bool]:
    """Copies of `allele`, the `Outcome`, and whether every allele is the reference."""
    first, second = byte_at(at) - _ZERO, byte_at(at + 2) - _ZERO
    digits = np.uint64(min(n_alleles, 10))
    if (np.uint64(first) < digits) & (np.uint64(second) < digits) & _joins(at + 1) & _ends_field(at + 3, end):
        return float((first == allele) + (second == allele)), Outcome.READ.value, first + second == 0
    if _ends_field(at, end):
        return np.nan, Outcome.READ.value, False
    at += _joins(at)  # since VCF 4.4 the first allele may state its phase too
    ploidy = n_missing = copies = highest = 0
    while True:
        start, index = at, 0
        while _is_digit(at) and index < n_alleles:
            index, at = 10 * index + byte_at(at) - _ZERO, at + 1
        if index >= n_alleles:
            return np.nan, Outcome.UNKNOWN_ALLELE.value, False
        if at == start:
            if byte_at(at) != _DOT:
                return np.nan, Outcome.BAD_GENOTYPE.value, False
            n_missing, at = n_missing + 1, at + 1
        ploidy, copies, highest = ploidy + 1, copies + (index == allele), max(highest, index)
        if _ends_field(at, end):
            break
        if not _joins(at):
            return np.nan, Outcome.BAD_GENOTYPE.value, False
        at += 1
    if n_missing == ploidy:
        return np.nan, Outcome.READ.value, False
    if n_missing or ploidy > 2:
        return np.nan, Outcome.POLYPLOID.value if ploidy > 2 else Outcome.HALF_CALL.value, False
    return 2.0 * copies / ploidy, Outcome.HAPLOID.value if ploidy == 1 else Outcome.READ.value, highest == 0


@inlined
def _dosage(at: int, end: int, allele: int, n_alleles: int) -> float:
    """The DS of `allele`: NaN if missing, infinite unless the field holds one number per ALT."""
    chosen, count = np.nan, 0
    while True:
        value, at = _number(at, end)
        count += 1
        if np.isinf(value):
            return value
        chosen = value if count == allele else chosen
        if _ends_field(at, end):
            return chosen if count == n_alleles - 1 or (count == 1 and np.isnan(value)) else np.inf
        at += 1


@kernel
def _expected_dosage(at: int, end: int, allele: int, n_alleles: int) -> tuple[float, int]:
    """From GP, which holds probabilities or, as VCF 4.2 had it, their Phred scores."""
    for phred in (False, True):
        next_at, count, low, high = at, 0, 0, 0
        total = diploid = haploid = 0.0
        while True:
            value, next_at = _number(next_at, end)
            if np.isinf(value) or value < 0:
                return np.nan, Outcome.BAD_PROBABILITIES.value
            chance = 10 ** (-value / 10) if phred else value
            total += chance
            diploid += chance * ((low == allele) + (high == allele))
            haploid += chance * (count == allele)
            count += 1
            low, high = (0, high + 1) if low == high else (low + 1, high)
            if _ends_field(next_at, end):
                break
            next_at += 1
        if np.isnan(total) or (total == 0 and not phred):
            return np.nan, Outcome.READ.value
        if abs(total - 1) <= PROBABILITY_TOLERANCE:
            if count == n_alleles:
                return 2 * haploid / total, Outcome.HAPLOID.value
            if 2 * count == n_alleles * (n_alleles + 1):
                return diploid / total, Outcome.READ.value
    return np.nan, Outcome.BAD_PROBABILITIES.value


@kernel
def _number(at: int, end: int) -> tuple[float, int]:
    """One of a field's values, NaN if missing and infinite if it is no number, and the address after it."""
    if _ends_value(at, end):
        return np.nan, at
    if byte_at(at) == _DOT and _ends_value(at + 1, end):
        return np.nan, at + 1
    negative = byte_at(at) == _MINUS
    at += negative | (byte_at(at) == _PLUS)
    start, value, exponent = at, 0.0, 0
    while _is_digit(at):
        value, at = 10 * value + (byte_at(at) - _ZERO), at + 1
    n_digits = at - start
    if byte_at(at) == _DOT:
        at += 1
        while _is_digit(at):
            value, exponent, at = 10 * value + (byte_at(at) - _ZERO), exponent - 1, at + 1
    if n_digits - exponent == 0:
        is_nan = _letter(at) == _N and _letter(at + 1) == _A and _letter(at + 2) == _N and _ends_value(at + 3, end)
        return (np.nan, at + 3) if is_nan else (np.inf, at)
    if _letter(at) == _E:
        sign = -1 if byte_at(at + 1) == _MINUS else 1
        at += 1 + ((byte_at(at + 1) == _MINUS) | (byte_at(at + 1) == _PLUS))
        start, power = at, 0
        while _is_digit(at) and power < 1000:
            power, at = 10 * power + byte_at(at) - _ZERO, at + 1
        if at == start:
            return np.inf, at
        exponent += sign * power
    if not _ends_value(at, end) or value > 1e30:
        return np.inf, at
    value *= _POWERS_OF_TEN[min(max(exponent, -40), 40) + 40]
    return -value if negative else value, at


@inlined
def _field(at: int, end: int, place: int) -> int:
    """Where a call's field starts; `end` if the call stops short of it."""
    while place and at < end:
        colons = matches(at, _COLON)
        while place > 1 and colons:
            colons, place = colons & (colons - 1), place - 1
        at, place = (at + lowest_bit(colons) + 1, 0) if colons else (at + WINDOW, place)
    return min(at, end)


@inlined
def _is_digit(at: int) -> bool:
    return np.uint64(byte_at(at) - _ZERO) < np.uint64(10)  # type: ignore[return-value]


@inlined
def _letter(at: int) -> int:
    return byte_at(at) | _LOWER_CASE


@inlined
def _joins(at: int) -> bool:
    return (byte_at(at) == _SLASH) | (byte_at(at) == _BAR)


@inlined
def _ends_field(at: int, end: int) -> bool:
    return (at >= end) | (byte_at(at) == _COLON)


@inlined
def _ends_value(at: int, end: int) -> bool:
    return _ends_field(at, end) | (byte_at(at) == _COMMA)
