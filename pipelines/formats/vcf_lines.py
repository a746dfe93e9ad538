"""Cutting a block of a VCF's lines into columns, and reading the calls that are nothing but a diploid GT.

Neither loads numba, which takes longer than reading most files that hold only such calls.
"""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, to_numpy
from pipelines.kernels.call_codes import SLACK
from pipelines.threads import blocks

COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")

Bytes = NDArray[np.uint8]

_TAB, _RETURN, _SPACE = b"\t\r "
_BLANKS = bytes(range(1, _SPACE + 1))
_REFERENCE, _REFERENCE_PHASED, _MISSING, _MISSING_PHASED = np.frombuffer(b"0/0\t0|0\t./.\t.|.\t", "<u4")
_WITHOUT_ALLELES = np.uint32(0xFFFEFFFE)
"""Makes a 0 of a 1 in either place."""
_CACHED_CALLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Lines:
    count: int
    numbers: NDArray[np.int64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    """Of each record: its line from 0, and its place in the block without trailing blanks. Blank lines hold none."""
    calls: NDArray[np.int64]
    """(records, 2): where the calls start and stop, up to the first record that has too few columns for any."""
    cells: pa.Array
    """Of those records in turn, the `COLUMNS` and then all the rest."""

    def column(self, name: str, records: NDArray[np.int64] | None = None) -> pa.Array:
        records = np.arange(len(self.calls)) if records is None else records
        return self.cells.take(from_numpy(records * (len(COLUMNS) + 1) + COLUMNS.index(name)))


def cut_lines(text: bytes) -> Lines:
    """`text` holds whole lines and then `SLACK` bytes."""
    data = np.frombuffer(text, np.uint8)
    ends = np.fromiter(map(len, io.BytesIO(text)), np.int64)[:-1].cumsum() - 1
    starts, stops = np.append(0, ends + 1)[:-1], ends - (data[ends - 1] == _RETURN)
    for line in np.flatnonzero(data[stops - 1] <= _SPACE).tolist():
        stops[line] = starts[line] + len(text[starts[line] : stops[line]].rstrip(_BLANKS))
    numbers = np.flatnonzero(stops > starts)
    starts, stops = starts[numbers], stops[numbers]
    offsets = np.append(starts, len(text) - SLACK).astype(np.int32)
    records = pa.Array.from_buffers(pa.binary(), len(numbers), [None, pa.py_buffer(offsets), pa.py_buffer(text)])
    fields = pc.split_pattern(records, b"\t", max_splits=len(COLUMNS))
    firsts, bounds = to_numpy(fields.offsets, np.int32), np.frombuffer(fields.values.buffers()[1], np.int32)
    calls = np.column_stack([offsets[1:] - (bounds[firsts[1:]] - bounds[firsts[1:] - 1]), stops])
    is_short = (np.diff(firsts) <= len(COLUMNS)) | (calls[:, 0] >= calls[:, 1])
    return Lines(
        len(ends), numbers, starts, stops, calls[: is_short.argmax() if is_short.any() else None], fields.values
    )


def read_plain_calls(text: bytes, calls: NDArray[np.int64], n_samples: int) -> tuple[NDArray[np.bool_], Bytes]:
    """Which records have only calls such as 0/1, 1|1 and ./., and for those a row of packed copies of allele 1."""
    size, width = 4 * n_samples, (n_samples + 3) // 4
    is_plain, packed = calls[:, 1] - calls[:, 0] == size - 1, np.empty((len(calls), width), np.uint8)
    records = np.flatnonzero(is_plain)
    for block in blocks(len(records), _CACHED_CALLS // n_samples + 1):
        chosen = records[block]
        rows = np.ndarray(len(text) - size + 1, f"V{size}", text, strides=1)[calls[chosen, 0]]
        rows.view(np.uint8)[size - 1 :: size] = _TAB
        words = rows.view("<u4")
        missing = (words == _MISSING) | (words == _MISSING_PHASED)
        first, second = words.astype(np.uint8) & 1, (words >> 16).astype(np.uint8) & 1
        words &= _WITHOUT_ALLELES
        understood = missing | (words == _REFERENCE) | (words == _REFERENCE_PHASED)
        if not understood.all():
            is_plain[chosen] = understood.reshape(-1, n_samples).all(axis=1)
        codes = np.zeros((len(chosen), 4 * width), np.uint8)
        codes[:, :n_samples] = (3 - (first | second) - 2 * (first & second | missing)).reshape(-1, n_samples)
        packed[chosen] = (codes.view("<u4") * np.uint32(0x01041040) >> 24).astype(np.uint8)
    return is_plain, packed
