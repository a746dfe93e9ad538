"""The numbers in one field of a call, whether a VCF spells them or a BCF stores them.

As with `scan`, numba's cache does not see changes to this file.
"""

import numpy as np

from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.scan import byte_at, float32_at, int32_at

Field = tuple[int, int, int]
"""Its address, the address that it cannot pass, and its kind. Text also ends at a colon."""

ABSENT = -1
EMPTY, INT8, INT16, INT32, FLOAT, TEXT = 0, 1, 2, 3, 5, 7
"""BCF's type codes."""

_PLUS, _COMMA, _MINUS, _DOT, _ZERO, _COLON, _E, _A, _N = b"+,-.0:ean"
_LOWER_CASE = 0x20
_MISSING_FLOAT = 0x7F800001
_POWERS_OF_TEN = 10.0 ** np.arange(-40, 41)


@inlined
def size_of(kind: int) -> int:
    return 4 if kind in (INT32, FLOAT) else 2 if kind == INT16 else 1


@inlined
def integer_at(at: int, kind: int) -> int:
    """Of a float, its bits."""
    unused = 64 - 8 * size_of(kind)
    return int32_at(at) << unused >> unused


@inlined
def missing_code(kind: int) -> int:
    """One more than this marks the end of a vector that is shorter than its room."""
    return _MISSING_FLOAT if kind == FLOAT else -1 << (8 * size_of(kind) - 1)


@inlined
def next_number(at: int, end: int, kind: int) -> tuple[float, int, bool]:
    """A value (NaN if missing, infinite if it is no number), the next one's address, and whether it is the last."""
    if kind == TEXT:
        value, at = _number(at, end)
        return value, at + 1, ends_field(at, end)
    missing, code, after = missing_code(kind), integer_at(at, kind), at + size_of(kind)
    value = float32_at(at) if kind == FLOAT else float(code) if code > missing + 1 else np.nan
    return value, after, after >= end or integer_at(after, kind) == missing + 1


@inlined
def first_number(field: Field) -> float:
    return np.nan if field[2] == ABSENT else next_number(field[0], field[1], field[2])[0]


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
    while is_digit(at, end):
        value, at = 10 * value + (byte_at(at) - _ZERO), at + 1
    n_digits = at - start
    if at < end and byte_at(at) == _DOT:
        at += 1
        while is_digit(at, end):
            value, exponent, at = 10 * value + (byte_at(at) - _ZERO), exponent - 1, at + 1
    if n_digits - exponent == 0:
        is_nan = _letter(at) == _N and _letter(at + 1) == _A and _letter(at + 2) == _N and _ends_value(at + 3, end)
        return (np.nan, at + 3) if is_nan else (np.inf, at)
    if at < end and _letter(at) == _E:
        sign = -1 if byte_at(at + 1) == _MINUS else 1
        at += 1 + ((byte_at(at + 1) == _MINUS) | (byte_at(at + 1) == _PLUS))
        start, power = at, 0
        while is_digit(at, end) and power < 1000:
            power, at = 10 * power + byte_at(at) - _ZERO, at + 1
        if at == start:
            return np.inf, at
        exponent += sign * power
    if not _ends_value(at, end) or value > 1e30:
        return np.inf, at
    value *= _POWERS_OF_TEN[min(max(exponent, -40), 40) + 40]
    return -value if negative else value, at


@inlined
def is_digit(at: int, end: int) -> bool:
    return (at < end) & (np.uint64(byte_at(at) - _ZERO) < np.uint64(10))  # type: ignore[return-value]


@inlined
def _letter(at: int) -> int:
    return byte_at(at) | _LOWER_CASE


@inlined
def ends_field(at: int, end: int) -> bool:
    return (at >= end) | (byte_at(at) == _COLON)


@inlined
def _ends_value(at: int, end: int) -> bool:
    return ends_field(at, end) | (byte_at(at) == _COMMA)
