"""Parsing one block of a VCF's lines."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.arrow import text_buffers, to_numpy
from pipelines.formats.records import Block, Records, as_text, layouts_of, read_records
from pipelines.formats.sites import RecordError
from pipelines.formats.streams import is_unterminated
from pipelines.formats.variant_options import VariantFileOptions
from pipelines.formats.vcf_lines import COLUMNS, Lines, cut_lines, read_plain_calls
from pipelines.kernels.call_codes import KEYS

Integers = NDArray[np.int64]

_GT, _QUALITIES = KEYS.index("GT"), [KEYS.index("GQ"), KEYS.index("DP")]
_SITE_QUALITY = re.compile(b"MQ=|QD=")


def parse_block(text: bytes, samples: list[str], options: VariantFileOptions) -> Block:
    """`text` comes from `line_blocks`. The index in a `RecordError` is that of the line."""
    lines = cut_lines(text)
    is_plain, plain_rows = read_plain_calls(text, lines.calls, len(samples))
    count = _count_whole_records(text, lines.calls, is_plain, len(samples))
    whole = replace(lines, calls=lines.calls[:count])
    try:
        for record in np.flatnonzero(np.frombuffer(text, np.uint8)[lines.starts[:count]] == ord("#"))[:1]:
            raise RecordError(record, "a header line stands among the records. Give joined files one by one instead")
        if count and is_unterminated(text):
            _check_last_call(_calls(text, whole.calls[-1]))
        block = read_records(_records(text, whole, is_plain, plain_rows), lines.count, samples, options)
        if count < len(lines.numbers):
            n_columns = text.count(b"\t", lines.starts[count], lines.stops[count]) + 1
            raise RecordError(
                count,
                f"there are {n_columns:,} tab-separated columns, and the #CHROM line has "
                f"{len(COLUMNS) + len(samples):,}. The file may be cut short, joined from several or saved with "
                "spaces for tabs",
            )
    except RecordError as error:
        raise RecordError(lines.numbers[error.record], str(error)) from None
    return block


def _count_whole_records(text: bytes, calls: Integers, is_plain: NDArray[np.bool_], n_samples: int) -> int:
    """Those before the first with another number of calls."""
    if is_plain.all():
        return len(calls)
    from pipelines.kernels.vcf_calls import count_calls

    others = np.flatnonzero(~is_plain)
    return int(others[count_calls(np.frombuffer(text, np.uint8), calls[others]) != n_samples].min(initial=len(calls)))


def _records(text: bytes, lines: Lines, is_plain: NDArray[np.bool_], plain_rows: NDArray[np.uint8]) -> Records:
    data = np.frombuffer(text, np.uint8)
    columns = {name: as_text(lines.column(name), name) for name in COLUMNS if name not in {"QUAL", "INFO"}}
    formats = columns["FORMAT"].dictionary_encode()
    layouts, layout_of = layouts_of(formats.dictionary.to_pylist()), to_numpy(formats.indices, np.int32)

    def read_calls(
        layouts: Integers, variants: Integers, rules: Any, packed: NDArray[np.uint8], *others: Any
    ) -> tuple[int, int, int]:
        """The kernel gets only the rows that are not among the `plain_rows`."""
        records, alleles, _, layout = variants.T
        is_read = is_plain[records] & (alleles == 1) & (layouts[layout, _GT] == 0) & (len(packed) > 0)
        rows = np.flatnonzero(~is_read)
        if is_read.any():
            plain_rows.take(records, 0, packed, "clip")
        if not len(rows):
            return 0, 0, 0
        from pipelines.kernels import vcf_calls

        return vcf_calls.read_calls(data, lines.calls, rows, layouts, variants, rules, packed, *others)

    def count_qualities(records: Integers, histograms: Integers) -> None:
        places, info = layouts[:, _QUALITIES].take(layout_of[records], 0), lines.column("INFO", records)
        bounds, letters = text_buffers(info)
        if (places >= 0).any() or _SITE_QUALITY.search(letters.data):
            from pipelines.kernels import vcf_calls

            # INFO ends where FORMAT starts, which ends where the calls start.
            stops = lines.calls[records, 0] - np.diff(text_buffers(lines.column("FORMAT", records))[0]) - 2
            vcf_calls.count_qualities(data, lines.calls[records], stops - np.diff(bounds), places, histograms)

    def spell_call(record: int, sample: int) -> str:
        return _calls(text, lines.calls[record])[sample].decode(errors="replace")

    return Records(data, columns, layouts, layout_of, read_calls, count_qualities, spell_call)


def _calls(text: bytes, bounds: Integers) -> list[bytes]:
    return text[bounds[0] : bounds[1]].split(b"\t")


def _check_last_call(calls: list[bytes]) -> None:
    """A file cut within its very last call has all its columns, and 0/1 cut to 0 would pass for haploid."""
    shapes = [(call.count(b":"), call.count(b"/") + call.count(b"|")) for call in calls]
    if shapes[-1] < min(shapes[:-1], default=(0, 1)):
        raise RecordError(0, "the file seems to be cut within its last call. If it is whole, end it with a line break")
