"""Cutting VCF lines into columns. A `text` holds whole lines and then `scan.SLACK` bytes."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import kernel
from pipelines.kernels.scan import SLACK, WINDOW, address_of, byte_at, lowest_bit, matches, next_of
from pipelines.kernels.simd import VECTOR_BYTES, load, popcount, store

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

FIXED_COLUMNS = 9

_TAB, _LINE_FEED, _SPACE = b"\t\n "


@kernel
def find_columns(text: Bytes, n_samples: int, bounds: NDArray[np.int32], lines: Integers) -> tuple[int, int, int]:
    """Fill `bounds[record]` with the start and stop of each fixed column, then of all the calls together.

    `lines[record]` is the record's line in `text`, from 0; blank lines hold none. Returns the counts of records
    and of lines, and 0, or stops before a line with the wrong number of columns and returns that number last.
    """
    base = address_of(text)
    at, n_records, n_lines = base, 0, 0
    while at < base + len(text) - SLACK:
        start, n_columns = at, 1
        while not matches(at, _LINE_FEED):
            n_columns += popcount(matches(at, _TAB))
            at += WINDOW
        rest = lowest_bit(matches(at, _LINE_FEED))
        n_columns += popcount(matches(at, _TAB) & ((1 << rest) - 1))
        end = at + rest
        at = end + 1
        while end > start and byte_at(end - 1) <= _SPACE and byte_at(end - 1):
            end -= 1
            n_columns -= byte_at(end) == _TAB
        if end > start:
            if n_columns != FIXED_COLUMNS + n_samples:
                return n_records, n_lines, n_columns
            for column in range(FIXED_COLUMNS + 1):
                stop = next_of(start, _TAB, _TAB) if column < FIXED_COLUMNS else end
                bounds[n_records, 2 * column], bounds[n_records, 2 * column + 1] = start - base, stop - base
                start = stop + 1
            lines[n_records] = n_lines
            n_records += 1
        n_lines += 1
    return n_records, n_lines, 0


@kernel
def copy_column(text: Bytes, bounds: NDArray[np.int32], column: int) -> tuple[NDArray[np.int32], Bytes]:
    """A fixed column's cells as Arrow lays them out: offsets, and the bytes end to end."""
    offsets = np.zeros(len(bounds) + 1, np.int32)
    for record in range(len(bounds)):
        offsets[record + 1] = offsets[record] + bounds[record, 2 * column + 1] - bounds[record, 2 * column]
    cells = np.empty(offsets[-1] + SLACK, np.uint8)
    for record in range(len(bounds)):
        # What a vector writes beyond its cell is overwritten by the next.
        for done in range(0, offsets[record + 1] - offsets[record], VECTOR_BYTES):
            store(cells, offsets[record] + done, load(text, bounds[record, 2 * column] + done, np.uint8))
    return offsets, cells
