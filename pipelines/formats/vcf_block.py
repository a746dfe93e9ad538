"""Parsing one block of a VCF's lines."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from pipelines.data.arrow import to_numpy
from pipelines.formats.records import Block, Records, layouts_of, read_records, text_column
from pipelines.formats.sites import RecordError
from pipelines.formats.streams import is_unterminated
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.kernels.call_rules import KEYS
from pipelines.kernels.vcf_calls import count_qualities, read_calls
from pipelines.kernels.vcf_columns import FIXED_COLUMNS, find_columns

COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")

_QUALITIES = [KEYS.index("GQ"), KEYS.index("DP")]


def parse_block(text: bytes, samples: list[str], options: VariantFileOptions) -> Block:
    """`text` comes from `line_blocks`. The index in a `RecordError` is that of the line."""
    data = np.frombuffer(text, np.uint8)
    capacity = len(text) // (FIXED_COLUMNS + len(samples)) + 1
    bounds, lines = np.empty((capacity, 2 * FIXED_COLUMNS + 2), np.int32), np.empty(capacity, np.int64)
    n_records, n_lines, n_columns = find_columns(data, len(samples), bounds, lines)
    bounds = bounds[:n_records]
    try:
        for record in np.flatnonzero(data[bounds[:, 0]] == ord("#"))[:1]:
            raise RecordError(record, "a header line stands among the records. Give joined files one by one instead")
        if n_records and is_unterminated(text):
            _check_last_call(_calls(text, bounds[-1]))
        block = read_records(_records(text, bounds), n_lines, samples, options)
    except RecordError as error:
        raise RecordError(lines[error.record], str(error)) from None
    if n_columns:
        raise RecordError(
            n_lines,
            f"there are {n_columns:,} tab-separated columns, and the #CHROM line has {FIXED_COLUMNS + len(samples):,}. "
            "The file may be cut short, joined from several or saved with spaces for tabs",
        )
    return block


def _records(text: bytes, bounds: NDArray[np.int32]) -> Records:
    data = np.frombuffer(text, np.uint8)
    columns = {
        name: text_column(data, bounds, place, name)
        for place, name in enumerate(COLUMNS)
        if name not in {"QUAL", "INFO"}
    }
    formats = columns["FORMAT"].dictionary_encode()
    layouts, layout_of = layouts_of(formats.dictionary.to_pylist()), to_numpy(formats.indices, np.int32)
    qualities = layouts[:, _QUALITIES]
    return Records(
        data,
        columns,
        layouts,
        layout_of,
        partial(read_calls, data, bounds),
        lambda rows, histograms: count_qualities(data, bounds[rows], qualities.take(layout_of[rows], 0), histograms),
        lambda record, sample: _calls(text, bounds[record])[sample].decode(errors="replace"),
    )


def _calls(text: bytes, bounds: NDArray[np.int32]) -> list[bytes]:
    return text[bounds[-2] : bounds[-1]].split(b"\t")


def _check_last_call(calls: list[bytes]) -> None:
    """A file cut within its very last call has all its columns, and 0/1 cut to 0 would pass for haploid."""
    shapes = [(call.count(b":"), call.count(b"/") + call.count(b"|")) for call in calls]
    if shapes[-1] < min(shapes[:-1], default=(0, 1)):
        raise RecordError(0, "the file seems to be cut within its last call. If it is whole, end it with a line break")
