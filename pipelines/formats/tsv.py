"""Writing result tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pipelines.threads import blocks, in_threads

_BLOCK_ROWS = 1 << 15
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$|^.$"


def write_tsv(path: Path, columns: Mapping[str, Any]) -> None:
    """Write lists, NumPy or Arrow arrays under a header. NaN and None are empty cells.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    table = pa.table([_as_arrow(values) for values in columns.values()], names=list(columns))
    header = pa.table([pa.array([name]) for name in columns], names=list(columns))
    with path.open("wb") as file:
        file.write(_as_lines(header))
        file.writelines(in_threads(lambda block: _as_lines(table[block]), blocks(table.num_rows, _BLOCK_ROWS)))


def _as_arrow(values: Any) -> Any:
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)


def _as_lines(table: pa.Table) -> Any:
    inert = [_inert(column.combine_chunks()) if column.type == pa.string() else column for column in table.columns]
    table = pa.table(inert, names=table.column_names)
    lines = pa.BufferOutputStream()
    try:
        csv.write_csv(table, lines, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))
    except pa.ArrowInvalid:
        # A cell holds a quote, tab or line break, which only quoting can carry.
        lines = pa.BufferOutputStream()
        csv.write_csv(table, lines, csv.WriteOptions(include_header=False, delimiter="\t"))
    return lines.getvalue()


def _inert(texts: pa.Array) -> pa.Array:
    _, offsets, data = texts.buffers()
    if data is None or not data.size:
        return texts
    starts = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts)]
    if not np.isin(np.frombuffer(data, np.uint8).take(starts, mode="clip"), list(b"=+-@\t\r"), kind="table").any():
        return texts
    runs = pc.and_not(pc.match_substring_regex(texts, r"^[=+\-@\t\r]"), pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)
