"""Finding and checking the parts of BCF 2.2 records (section 6 of the VCF 4.3 specification).

`data` starts with a record and ends with `SLACK` spare bytes. Whatever `find_fields` has passed lies within it.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.call_codes import KEYS, SLACK
from pipelines.kernels.call_fields import EMPTY, FLOAT, INT8, INT32, TEXT, integer_at, size_of
from pipelines.kernels.jit import borrowing_kernel, inlined, kernel
from pipelines.kernels.scan import address_of, byte_at, int32_at

Bytes = NDArray[np.uint8]
Table = NDArray[np.int32]

FIELD_KEYS = (*KEYS, "MQ", "QD")
"""Of FORMAT, then of INFO."""
UNDECLARED, UNUSED, FIRST_ROLE = 0, 1, 2
"""The role of a key is one of the first two, or the third plus its place in `FIELD_KEYS`."""
CONTIG, POSITION, FILTER, PRESENT = range(4)
NO_FILTER, SEVERAL_FILTERS = -1, -2

_N_KEYS = len(KEYS)
_LENGTHS_BYTES, _FIXED_BYTES = 8, 24
_LONG_VECTOR = 15
_COMMA, _DOT, _SPACE = b",. "


class Damage(IntEnum):
    LAYOUT = 1
    SAMPLES = 2
    KEY = 3
    NAME = 4


@kernel
def count_records(data: Bytes) -> tuple[int, int, int]:
    """How many records are whole, the bytes that they take, and the bytes that the next one needs."""
    base, at, count, size = address_of(data), 0, 0, len(data) - SLACK
    while at + _LENGTHS_BYTES <= size:
        needed = _LENGTHS_BYTES + _length_at(base + at) + _length_at(base + at + 4)
        if at + needed > size:
            return count, at, needed
        at, count = at + needed, count + 1
    return count, at, _LENGTHS_BYTES


@borrowing_kernel
def find_fields(
    data: Bytes, n_samples: int, roles: Bytes, sites: Table, names: Bytes, bounds: Table, fields: Table
) -> tuple[int, int]:
    """Fill a row per record. Returns the first `Damage` and its record, or zeros.

    `sites` gets `CONTIG`, `POSITION` (from 0), `FILTER`, and in `PRESENT` a bit for each of `KEYS`. `names`, twice
    as long as `data`, gets each ID, REF and ALT as a VCF spells them, and `bounds` their offsets as Arrow has them.
    `fields`, all zeros, gets for each of `FIELD_KEYS` that holds values its start in `data`, its bytes per sample and
    its kind.
    """
    base, written = address_of(data), 0
    end = base
    for record in range(len(sites)):
        at = end + _LENGTHS_BYTES
        calls = at + _length_at(end)
        end = calls + _length_at(end + 4)
        if at + _FIXED_BYTES > calls:
            return Damage.LAYOUT.value, record
        sites[record, CONTIG], sites[record, POSITION], sites[record, PRESENT] = int32_at(at), int32_at(at + 4), 0
        n_info, n_alleles = int32_at(at + 16) & 0xFFFF, _length_at(at + 16) >> 16
        n_formats = _length_at(at + 20) >> 24
        if n_formats and int32_at(at + 20) & 0xFFFFFF != n_samples:
            return Damage.SAMPLES.value, record
        at += _FIXED_BYTES

        for index in range(max(3, 1 + n_alleles)):
            start, size, kind = _vector(at, calls, 1) if index <= n_alleles else (at, 0, EMPTY)
            if size < 0 or (size and kind != TEXT):
                return Damage.LAYOUT.value, record
            if index >= 3:
                names[written], written = _COMMA, written + 1
            at, length = start + size, 0
            while length < size and byte_at(start + length):
                letter = byte_at(start + length)
                if letter < _SPACE or (index and letter == _COMMA):
                    return Damage.NAME.value, record
                names[written + length], length = letter, length + 1
            if not length:
                names[written], length = _DOT, 1
            written += length
            bounds[3 * record + min(index, 2) + 1] = written

        start, size, kind = _vector(at, calls, 1)
        if size < 0 or (size and kind > INT32):
            return Damage.LAYOUT.value, record
        at, first = start + size, integer_at(start, kind)
        if size and _role(roles, first) == UNDECLARED:
            return Damage.KEY.value, record
        sites[record, FILTER] = NO_FILTER if not size else first if size == size_of(kind) else SEVERAL_FILTERS

        for index in range(n_info + n_formats):
            is_format = index >= n_info
            if index == n_info and at != calls:
                return Damage.LAYOUT.value, record
            limit, repeats = (end, n_samples) if is_format else (calls, 1)
            key, at = _integer(at, limit)
            start, size, kind = _vector(at, limit, repeats)
            if key < 0 or size < 0:
                return Damage.LAYOUT.value, record
            if _role(roles, key) == UNDECLARED:
                return Damage.KEY.value, record
            at, place = start + size * repeats, _role(roles, key) - FIRST_ROLE
            if size and place >= 0 and is_format == (place < _N_KEYS) and not fields[record, place, 0]:
                fields[record, place, 0], fields[record, place, 1], fields[record, place, 2] = start - base, size, kind
                sites[record, PRESENT] |= is_format << place
        if at != end:
            return Damage.LAYOUT.value, record
    return 0, 0


@inlined
def _length_at(at: int) -> int:
    return int32_at(at) & 0xFFFFFFFF


@inlined
def _role(roles: Bytes, key: int) -> int:
    return np.int64(roles[key]) if 0 <= key < len(roles) else UNDECLARED  # type: ignore[return-value]


@inlined
def _integer(at: int, limit: int) -> tuple[int, int]:
    """One typed integer, or -1, and the address after it."""
    kind = byte_at(at) - 0x10
    if not INT8 <= kind <= INT32 or at + 1 + size_of(kind) > limit:
        return -1, at
    return integer_at(at + 1, kind), at + 1 + size_of(kind)


@inlined
def _vector(at: int, limit: int, repeats: int) -> tuple[int, int, int]:
    """Where the values of `repeats` vectors of one type start, the bytes of each (-1 if damaged), and their kind."""
    kind, count, start = byte_at(at) & 0xF, byte_at(at) >> 4, at + 1
    if count == _LONG_VECTOR:
        count, start = _integer(start, limit)
    size = 0 if kind == EMPTY else count * size_of(kind)
    is_sound = count >= 0 and start + size * repeats <= limit and (kind <= INT32 or kind in (FLOAT, TEXT))
    return start, size if is_sound else -1, kind
