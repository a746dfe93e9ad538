"""Turning the calls of BCF records into packed genotypes or dosages. `fields` come from `bcf_records.find_fields`."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.call_codes import Outcome
from pipelines.kernels.call_fields import ABSENT, INT8, INT16, INT32, TEXT, Field, integer_at, missing_code, size_of
from pipelines.kernels.call_rules import (
    Genotype,
    Rules,
    count_value,
    genotype_of,
    keep_call,
    pack_codes,
    value_of_call,
)
from pipelines.kernels.jit import borrowing_kernel, inlined, kernel
from pipelines.kernels.scan import address_of, byte_at

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Column = tuple[int, int, int]
"""A field of all samples: its address, its bytes per sample and its kind."""

_GT, _DS, _GP, _GQ, _DP, _MQ, _QD = range(7)
_MISSING, _UNDECIDED = 1, 4


@borrowing_kernel
def read_calls(
    data: Bytes,
    fields: NDArray[np.int32],
    n_samples: int,
    layouts: Integers,
    variants: Integers,
    rules: Rules,
    packed: Bytes,
    dosages: NDArray[np.float32],
    tally: Integers,
    codes: Bytes,
) -> tuple[int, int, int]:
    """As `vcf_calls.read_calls`, for all rows. Of `layouts` it only matters which places are -1."""
    base, dense = address_of(data), len(dosages) > 0
    fours = codes.view(np.uint32)
    for row in range(len(variants)):
        record, allele, n_alleles, layout = variants[row, 0], variants[row, 1], variants[row, 2], variants[row, 3]
        gt, ds, gq, dp = (
            _column(base, fields, record, _GT),
            _column(base, fields, record, _DS),
            _column(base, fields, record, _GQ),
            _column(base, fields, record, _DP),
        )
        gp = _column(base, fields, record, _GP) if layouts[layout, _GP] >= 0 else (base, 0, ABSENT)
        quick, seen = not dense and gt[1] == 2 and gt[2] == INT8 and n_alleles == 2, _UNDECIDED
        if quick:
            seen = _read_diploid_calls(data[gt[0] - base : gt[0] - base + 2 * n_samples].view(np.uint16), codes)
            for column, least in ((gq, rules[0]), (dp, max(rules[1], 1))):
                if least and column[2] != ABSENT:
                    seen |= _leave_undecided(column, least, n_samples, codes)
        counted = row == 0 or variants[row - 1, 0] != record
        for sample in range(n_samples if seen & _UNDECIDED else 0):
            if quick and codes[sample] < _UNDECIDED:
                continue
            genotype = _genotype(_field(gt, sample), allele, n_alleles)
            others = _field(ds, sample), _field(gp, sample), _field(gq, sample), _field(dp, sample)
            value, outcome = value_of_call(genotype, gt[2] != ABSENT, others, allele, n_alleles, rules)
            if outcome >= Outcome.BAD_GENOTYPE.value:
                return outcome, record, sample
            keep_call(value, outcome, counted, tally, dosages, row, codes, sample)
        if not dense:
            pack_codes(fours, packed, row)
    return 0, 0, 0


@kernel
def count_qualities(data: Bytes, fields: NDArray[np.int32], n_samples: int, histograms: Integers) -> None:
    """Add the records' GQ, DP, MQ and QD to the rows of `histograms`."""
    for record in range(len(fields)):
        for row in range(len(histograms)):
            column = _column(address_of(data), fields, record, _GQ + row)
            for sample in range(0 if column[2] == ABSENT else n_samples if _GQ + row < _MQ else 1):
                count_value(_field(column, sample), histograms, row)


@inlined
def _column(base: int, fields: NDArray[np.int32], record: int, key: int) -> Column:
    start, size, kind = fields[record, key, 0], fields[record, key, 1], fields[record, key, 2]
    return base + start, np.int64(size), np.int64(kind) if start else ABSENT  # type: ignore[return-value]


@inlined
def _field(column: Column, sample: int) -> Field:
    start, size, kind = column
    at = start + sample * size
    end = at + size
    while kind == TEXT and end > at and not byte_at(end - 1):
        end -= 1
    return at, end, kind


@inlined
def _read_diploid_calls(calls: NDArray[np.uint16], codes: Bytes) -> int:
    """The loop that vectorises: 0/0, 0/1, 1/1 and ./., phased or not. Returns all codes joined by `or`."""
    seen = np.uint8(0)
    for sample in range(len(calls)):
        alleles = np.uint16(calls[sample] & 0xFEFE)
        both, one, none = alleles == 0x0404, (alleles == 0x0402) | (alleles == 0x0204), alleles == 0x0202
        code = np.uint8(0 if both else 2 if one else 3 if none else _UNDECIDED if alleles else _MISSING)
        codes[sample], seen = code, np.uint8(seen | code)
    return int(seen)


@inlined
def _leave_undecided(column: Column, least: int, n_samples: int, codes: Bytes) -> int:
    """Leave to the full rules each call whose value may be under `least`. Returns `_UNDECIDED` if there is one."""
    at, size, kind = column
    if size == 1 and kind == INT8:
        return _mark_low(at, 1, least, n_samples, codes)
    if size == 2 and kind == INT16:
        return _mark_low(at, 2, least, n_samples, codes)
    for sample in range(n_samples):
        codes[sample] = _UNDECIDED
    return _UNDECIDED


@inlined
def _mark_low(at: int, size: int, least: int, n_samples: int, codes: Bytes) -> int:
    """Read unsigned, a missing value is high, and no rule applies to it."""
    seen = np.uint8(0)
    for sample in range(n_samples):
        value = byte_at(at + size * sample) | (byte_at(at + 2 * sample + 1) << 8 if size == 2 else 0)
        mark = np.uint8(_UNDECIDED if value < least else 0)
        codes[sample], seen = codes[sample] | mark, np.uint8(seen | mark)
    return int(seen)


@inlined
def _genotype(field: Field, allele: int, n_alleles: int) -> Genotype:
    """An allele is stored as twice its number from 1, or 0 if missing, plus 1 if phased."""
    at, end, kind = field
    if kind > INT32:
        return np.nan, Outcome.BAD_GENOTYPE.value, False
    missing = missing_code(kind)
    ploidy = n_missing = copies = highest = 0
    # htslib writes one missing number, against the specification, for a call that stops short of GT.
    if integer_at(at, kind) == missing and (
        at + size_of(kind) >= end or integer_at(at + size_of(kind), kind) == missing + 1
    ):
        end = at
    while at < end and integer_at(at, kind) != missing + 1:
        index = (integer_at(at, kind) >> 1) - 1
        if not -1 <= index < n_alleles:
            return np.nan, Outcome.BAD_GENOTYPE.value if index < 0 else Outcome.UNKNOWN_ALLELE.value, False
        ploidy, n_missing, copies = ploidy + 1, n_missing + (index < 0), copies + (index == allele)
        at, highest = at + size_of(kind), max(highest, index)
    return genotype_of(ploidy, n_missing, copies, highest)
