"""Turning the calls of VCF records into packed genotypes or dosages.

A `text` holds whole lines and then `SLACK` bytes. Variables called `at` and `end` are addresses in it.
`calls` is (records, 2): where each record's calls start and stop.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.call_codes import Outcome
from pipelines.kernels.call_fields import ABSENT, TEXT, Field, ends_field, is_digit
from pipelines.kernels.call_rules import (
    Genotype,
    Rules,
    code_of_pair,
    count_value,
    genotype_of,
    keep_call,
    pack_codes,
    value_of_call,
)
from pipelines.kernels.jit import borrowing_kernel, inlined, kernel
from pipelines.kernels.scan import WINDOW, address_of, byte_at, matches, next_of
from pipelines.kernels.simd import popcount
from pipelines.kernels.words import lowest_bit

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

_TAB, _LINE_FEED, _DOT, _SLASH, _ZERO, _COLON, _BAR = b"\t\n./0:|"
_SEMICOLON, _EQUALS, _D, _M, _Q = b";=DMQ"


@kernel
def count_calls(text: Bytes, calls: Integers) -> Integers:
    base, counts = address_of(text), np.empty(len(calls), np.int64)
    for record in range(len(calls)):
        at, end, count = base + calls[record, 0], base + calls[record, 1], 1
        while at + WINDOW <= end:
            at, count = at + WINDOW, count + popcount(matches(at, _TAB))
        counts[record] = count + popcount(matches(at, _TAB) & ((1 << (end - at)) - 1))
    return counts


@borrowing_kernel
def read_calls(
    text: Bytes,
    calls: Integers,
    rows: Integers,
    layouts: Integers,
    variants: Integers,
    rules: Rules,
    packed: Bytes,
    dosages: NDArray[np.float32],
    tally: Integers,
    codes: Bytes,
) -> tuple[int, int, int]:
    """Fill these `rows` of `dosages` (variants, samples) or, if that has no rows, of `packed`.

    A row of `variants` is a record, the allele to count, the record's number of alleles, and its row of `layouts`,
    which gives the place in FORMAT of each of `KEYS`, or -1. `tally` counts each `Outcome`. `codes` is zeros,
    four for each byte of a packed row. Returns the outcome, record and sample of a bad call, or zeros.
    """
    base, n_samples, dense = address_of(text), dosages.shape[1], len(dosages) > 0
    fours = codes.view(np.uint32)
    for row in rows:
        record, allele, n_alleles, layout = variants[row, 0], variants[row, 1], variants[row, 2], variants[row, 3]
        places = layouts[layout, 0], layouts[layout, 1], layouts[layout, 2], layouts[layout, 3], layouts[layout, 4]
        ordinary = not (dense or rules[0] or rules[1]) and places[0] == 0 and allele == 1
        counted = row == 0 or variants[row - 1, 0] != record
        at, stop, sample = base + calls[record, 0], base + calls[record, 1], 0
        while sample < n_samples:
            if ordinary:
                at, sample = _read_ordinary_calls(at, sample, n_samples - 1, places[4], codes)
            end = min(next_of(at, _TAB, _LINE_FEED), stop)
            value, outcome = _read_call(at, end, places, allele, n_alleles, rules)
            if outcome >= Outcome.BAD_GENOTYPE.value:
                return outcome, record, sample
            keep_call(value, outcome, counted, tally, dosages, row, codes, sample)
            at, sample = end + 1, sample + 1
        if not dense:
            pack_codes(fours, packed, row)
    return 0, 0, 0


@kernel
def count_qualities(text: Bytes, calls: Integers, info: Integers, places: Integers, histograms: Integers) -> None:
    """Add the records' GQ, DP, MQ and QD to the rows of `histograms`.

    `info` is where each INFO starts, and `places` has those of GQ and DP in FORMAT.
    """
    base = address_of(text)
    for record in range(len(calls)):
        gq, dp = places[record, 0], places[record, 1]
        at, stop = base + calls[record, 0], base + calls[record, 1]
        while at < stop and max(gq, dp) >= 0:
            end = min(next_of(at, _TAB, _LINE_FEED), stop)
            for row, place in enumerate((gq, dp)):
                count_value(_field(at, end, place), histograms, row)
            at = end + 1
        at = base + info[record]
        stop = next_of(at, _TAB, _TAB)
        while at < stop:
            end = next_of(at, _SEMICOLON, _TAB)
            key = byte_at(at), byte_at(at + 1), byte_at(at + 2)
            if key == (_M, _Q, _EQUALS) or key == (_Q, _D, _EQUALS):
                count_value((at + 3, end, TEXT), histograms, 2 if key[0] == _M else 3)
            at = end + 1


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
