"""Turning the calls of VCF records into packed genotypes or dosages.

A `text` holds whole lines and then `scan.SLACK` bytes. Variables called `at` and `end` are addresses in it.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.call_fields import ABSENT, TEXT, Field, ends_field, is_digit
from pipelines.kernels.call_rules import (
    Genotype,
    Outcome,
    Rules,
    code_of,
    code_of_pair,
    count_value,
    genotype_of,
    pack_codes,
    value_of_call,
)
from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.scan import WINDOW, address_of, byte_at, lowest_bit, matches, next_of
from pipelines.kernels.vcf_columns import FIXED_COLUMNS

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

_TAB, _LINE_FEED, _DOT, _SLASH, _ZERO, _COLON, _BAR = b"\t\n./0:|"
_SEMICOLON, _EQUALS, _D, _M, _Q = b";=DMQ"
_INFO = 7


@kernel
def read_calls(
    text: Bytes,
    bounds: NDArray[np.int32],
    layouts: Integers,
    variants: Integers,
    rules: Rules,
    packed: Bytes,
    dosages: NDArray[np.float32],
    tally: Integers,
) -> tuple[int, int, int]:
    """Fill one row of `dosages` (variants, samples) per variant or, if that has no rows, of `packed`.

    A row of `variants` is a record, the allele to count, the record's number of alleles, and its row of `layouts`,
    which gives the place in FORMAT of each of `KEYS`, or -1. `tally` counts each `Outcome`. Returns the outcome,
    record and sample of a bad call, or zeros.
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
                    codes[sample] = code_of(value)
                at, sample = end + 1, sample + 1
        if not dense:
            pack_codes(fours, packed, row)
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
                count_value(_field(at, end, place), histograms, row)
            at = end + 1
        at, stop = base + bounds[record, 2 * _INFO], base + bounds[record, 2 * _INFO + 1]
        while at < stop:
            end = next_of(at, _SEMICOLON, _TAB)
            key = byte_at(at), byte_at(at + 1), byte_at(at + 2)
            if key == (_M, _Q, _EQUALS) or key == (_Q, _D, _EQUALS):
                count_value((at + 3, end, TEXT), histograms, 2 if key[0] == _M else 3)
            at = end + 1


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
        codes[sample] = np.uint8(code_of_pair(first, second)) if called else np.uint8(1)  # type: ignore[arg-type]
    return plain


@inlined
def _read_ordinary_calls(at: int, sample: int, last: int, dp: int, codes: Bytes) -> tuple[int, int]:
    """The short way through calls such as 0/1:12,9:21, up to the first that needs a rule, or else to `last`."""
    while sample < last:
        first, second = byte_at(at) - _ZERO, byte_at(at + 2) - _ZERO
        if ((first | second) >> 1) or not _joins(at + 1) or byte_at(at + 3) != _COLON:
            break
        end = next_of(at, _TAB, _TAB)
        if dp > 0 and byte_at(_field(at + 4, end, dp - 1)[0]) == _ZERO:
            break
        codes[np.uint64(sample)] = code_of_pair(first, second)
        at, sample = end + 1, sample + 1
    return at, sample


@inlined
def _read_call(
    at: int, end: int, places: tuple[int, int, int, int, int], allele: int, n_alleles: int, rules: Rules
) -> tuple[float, int]:
    gt, ds, gp, gq, dp = places
    genotype = _genotype(_field(at, end, gt)[0], end, allele, n_alleles)
    depth = _field(at, end, dp)
    if not (rules[1] or byte_at(depth[0]) == _ZERO):
        depth = end, end, ABSENT
    fields = _field(at, end, ds), _field(at, end, gp), _field(at, end, gq if rules[0] else -1), depth
    return value_of_call(genotype, gt >= 0, fields, allele, n_alleles, rules)


@inlined
def _genotype(at: int, end: int, allele: int, n_alleles: int) -> Genotype:
    first, second = byte_at(at) - _ZERO, byte_at(at + 2) - _ZERO
    digits = np.uint64(min(n_alleles, 10))
    if (np.uint64(first) < digits) & (np.uint64(second) < digits) & _joins(at + 1) & ends_field(at + 3, end):
        return float((first == allele) + (second == allele)), Outcome.READ.value, first + second == 0
    if ends_field(at, end):
        return np.nan, Outcome.READ.value, False
    at += _joins(at)  # since VCF 4.4 the first allele may state its phase too
    ploidy = n_missing = copies = highest = 0
    while True:
        start, index = at, 0
        while is_digit(at, end) and index < n_alleles:
            index, at = 10 * index + byte_at(at) - _ZERO, at + 1
        if index >= n_alleles:
            return np.nan, Outcome.UNKNOWN_ALLELE.value, False
        if at == start:
            if byte_at(at) != _DOT:
                return np.nan, Outcome.BAD_GENOTYPE.value, False
            n_missing, at = n_missing + 1, at + 1
        ploidy, copies, highest = ploidy + 1, copies + (index == allele), max(highest, index)
        if ends_field(at, end):
            break
        if not _joins(at):
            return np.nan, Outcome.BAD_GENOTYPE.value, False
        at += 1
    return genotype_of(ploidy, n_missing, copies, highest)


@inlined
def _field(at: int, end: int, place: int) -> Field:
    """It is empty if the call stops short of it."""
    if place < 0:
        return end, end, ABSENT
    while place and at < end:
        colons = matches(at, _COLON)
        while place > 1 and colons:
            colons, place = colons & (colons - 1), place - 1
        at, place = (at + lowest_bit(colons) + 1, 0) if colons else (at + WINDOW, place)
    return min(at, end), end, TEXT


@inlined
def _joins(at: int) -> bool:
    return (byte_at(at) == _SLASH) | (byte_at(at) == _BAR)
