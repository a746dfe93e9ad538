"""Spelling a table's cells, a column at a time.

Each line has room of its own in `out`, with `SLACK` bytes to spare because whole words are written.
`ends[line]` is where its next cell goes. Every cell is followed by a tab.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined, kernel
from pipelines.kernels.simd import VECTOR_BYTES, load, store
from pipelines.kernels.words import leading_zeros, load_word, lowest_bit, store_word

Bytes = NDArray[np.uint8]
Places = NDArray[np.int64]
Offsets = NDArray[np.int32]

SLACK = 16
INTEGER_WIDTH = 21
ROUNDED_WIDTH = 14

_TAB, _NEWLINE, _RETURN, _QUOTE, _PLUS, _MINUS, _POINT, _EQUALS, _AT, _E = b'\t\n\r"+-.=@e'
_ZEROS, _ZERO_POINT, _INFINITY = (np.frombuffer(text, "<u8")[0] for text in (b"00000000", b"0.000000", b"inf     "))
# A power of ten is the product of two of these, so that those for the smallest numbers do not overflow.
_POWERS = np.array([float(f"1e{power}") for power in range(-170, 171)])


@inlined
def _eight_digits(value: np.uint64) -> np.uint64:
    """The digits of a number below 10**8, one per byte, the first in the lowest."""
    high = value // np.uint64(10_000)
    fours = high | (value - high * np.uint64(10_000)) << np.uint64(32)
    high = (fours * np.uint64(10_486) >> np.uint64(20)) & np.uint64(0x0000007F0000007F)
    twos = high | (fours - high * np.uint64(100)) << np.uint64(16)
    high = (twos * np.uint64(103) >> np.uint64(10)) & np.uint64(0x000F000F000F000F)
    return high | (twos - high * np.uint64(10)) << np.uint64(8)


@inlined
def _put_small(out: Bytes, at: int, value: np.uint64) -> int:
    digits = _eight_digits(value)
    skipped = lowest_bit(digits | np.uint64(1 << 56)) >> 3
    store_word(out, at, (digits | _ZEROS) >> np.uint64(8 * skipped))
    return at + 8 - skipped


@kernel
def append_integers(values: NDArray[np.int64], out: Bytes, ends: Places) -> None:
    group = np.uint64(10**8)
    for line in range(len(values)):
        at, value = ends[line], np.uint64(abs(values[line]))
        out[at] = _MINUS
        at += values[line] < 0
        if value >= group * group:
            at = _put_small(out, at, value // (group * group))
            store_word(out, at, _eight_digits(value // group % group) | _ZEROS)
            at += 8
        elif value >= group:
            at = _put_small(out, at, value // group)
        if value >= group:
            store_word(out, at, _eight_digits(value % group) | _ZEROS)
            at += 8
        else:
            at = _put_small(out, at, value)
        out[at] = _TAB
        ends[line] = at + 1


@inlined
def _six_digits(value: float, exponent: int) -> np.uint64:
    shift = 5 - exponent
    if shift < 170 and shift > -170:
        return np.uint64(np.int64(value * _POWERS[170 + shift] + 0.5))
    # min() keeps the compiler from multiplying the two powers first.
    return np.uint64(min(value * _POWERS[170 + shift // 2], 1e300) * _POWERS[170 + shift - shift // 2] + 0.5)


@kernel
def append_rounded(values: NDArray[np.float64], out: Bytes, ends: Places) -> None:
    """Six significant digits, laid out like `%g`. NaN is an empty cell."""
    bits = values.view(np.int64)
    for line in range(len(values)):
        at, value = ends[line], abs(values[line])
        out[at] = _MINUS
        at += values[line] < 0
        if value == 0:
            out[at] = ord("0")
            at += 1
        elif value == np.inf:
            store_word(out, at, _INFINITY)
            at += 3
        elif value == value:
            binary = int(bits[line] >> 52) & 0x7FF
            # log10(2) is 78913 / 2**18; the estimate is right or one too low.
            exponent = ((binary - 1023) * 78913) >> 18 if binary else math.floor(math.log10(value))
            exponent += int(_six_digits(value, exponent) >= 1_000_000)
            digits = _eight_digits(_six_digits(value, exponent)) >> np.uint64(16)
            count, text = 8 - (leading_zeros(digits) >> 3), digits | _ZEROS
            if -4 <= exponent < 0:
                store_word(out, at, _ZERO_POINT)
                store_word(out, at + 1 - exponent, text)
                at += 1 - exponent + count
            else:
                whole = exponent + 1 if 0 <= exponent < 6 else 1
                store_word(out, at, text)
                store_word(out, at + whole, (text >> np.uint64(8 * whole) << np.uint64(8)) | np.uint64(_POINT))
                at += count + 1 if count > whole else whole
                if not 0 <= exponent < 6:
                    out[at], out[at + 1], out[at + 2] = _E, _MINUS if exponent < 0 else _PLUS, ord("0")
                    at = _put_small(out, at + 2 + (abs(exponent) < 10), np.uint64(abs(exponent)))
        out[at] = _TAB
        ends[line] = at + 1


@kernel
def append_texts(data: Bytes, starts: Offsets, stops: Offsets, out: Bytes, ends: Places) -> None:
    for line in range(len(starts)):
        at, start, length = ends[line], np.int64(starts[line]), np.int64(stops[line] - starts[line])
        if length <= SLACK and start + SLACK <= len(data):
            store_word(out, at, load_word(data, start))
            store_word(out, at + 8, load_word(data, start + 8))
        else:
            for index in range(length):
                out[at + index] = data[start + index]
        out[at + length] = _TAB
        ends[line] = at + length + 1


@kernel
def are_plain(data: Bytes, offsets: Offsets) -> bool:
    """Whether no text needs quotes, and none could start a formula."""
    special = np.uint8(0)
    for index in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        special |= np.uint8((data[index] <= _RETURN) | (data[index] == _QUOTE))
    for line in range(len(offsets) - 1):
        if offsets[line + 1] - offsets[line] > 1:
            first = data[np.uint32(offsets[line])]
            special |= np.uint8((first == _EQUALS) | (first == _PLUS) | (first == _MINUS) | (first == _AT))
    return not special


@kernel
def close_up(spaced: Bytes, starts: Places, ends: Places, out: Bytes) -> int:
    """Copy the lines to `out`, each last tab a line break; returns their size. Both have a vector to spare."""
    size = 0
    for line in range(len(starts)):
        for offset in range(0, ends[line] - starts[line], VECTOR_BYTES):
            store(out, size + offset, load(spaced, starts[line] + offset, np.uint64))
        size += ends[line] - starts[line]
        out[size - 1] = _NEWLINE
    return size
