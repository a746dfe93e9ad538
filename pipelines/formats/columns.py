"""Long tables of a few known columns, such as a .bim, as Arrow text."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pipelines import limits
from pipelines.data.arrow import text_buffers
from pipelines.errors import InputError
from pipelines.formats import streams
from pipelines.formats.text import flat_cells, in_blocks, open_table, take_columns
from pipelines.threads import in_threads


class _Untidy(Exception):
    """Some cell needs trimming or unquoting, which Arrow's own parser does not do as `open_table` does."""


def read_columns(path: Path, names: Sequence[str], *, wanted: Sequence[str] | None = None, skip: int = 0) -> pa.Table:
    """The `wanted` columns, or all, of a table that has no header after its first `skip` lines."""
    table, wanted = open_table(path, headed=False, min_width=len(names), skip=skip), list(wanted or names)
    if len(table.header) != len(names):
        raise InputError(
            f"{path.name}, line {table.first[0]}: {len(table.header)} fields, "
            f"but there must be {len(names)} ({', '.join(names)})."
        )
    try:
        with streams.reading(path.name), closing(streams.pieces_of(path)) as pieces:
            blocks = _blocks_after(path.name, pieces, skip)
            return pa.concat_tables(
                in_threads(lambda text: _parse(text, names, table.delimiter).select(wanted), blocks)
            )
    except (_Untidy, pa.ArrowInvalid):
        return pa.concat_tables(
            pa.table([take_columns(cells, len(names), [names.index(name)]) for name in wanted], names=wanted)
            for cells in map(flat_cells, in_blocks(table.all_rows()))
        )


def _blocks_after(file: str, pieces: Iterator[bytes], skip: int) -> Iterator[bytes]:
    size = 0
    for text in streams.line_blocks(file, pieces, 0):
        if isinstance(text, streams.StreamError):
            raise text
        size += len(text)
        limits.check_limit(file, "bytes of text", size, limits.MAX_TABLE_BYTES)
        *skipped, rest = text.split(b"\n", skip)
        skip -= len(skipped)
        if rest:
            yield rest


def _parse(text: bytes, names: Sequence[str], delimiter: str) -> pa.Table:
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(delimiter=delimiter, quote_char=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    for bounds, data in (text_buffers(chunk) for column in table.columns for chunk in column.chunks):
        # As signed bytes, blanks, control characters, quotes and all that is not ASCII sort lowest.
        if data.view(np.int8).min(initial=127) <= ord('"') or (bounds[1:] == bounds[:-1]).any():
            raise _Untidy
    return table
