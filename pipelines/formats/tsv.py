"""Writing result tables."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from pipelines.data.arrow import from_numpy, from_texts, to_numpy
from pipelines.threads import blocks, in_threads

_BLOCK_CELLS = 1 << 17
_ARROW_CELLS = 1 << 21
"""Arrow writes this many before numba and the kernels would have loaded."""
_FORMULA = re.compile(r"(?![+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\Z)[=+\-@\t\r].", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')

_Cells = tuple[Callable[..., None], int | NDArray[np.int32]]
"""A kernel that appends some cells to their lines, and the most bytes that each takes."""


@dataclass(frozen=True)
class Rounded:
    """A column of floats to write with six significant digits."""

    values: NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Coded:
    """A column of texts given as indices into `names`."""

    values: NDArray[np.integer[Any]]
    names: Sequence[str]


def write_tsv(path: Path, columns: Mapping[str, Any]) -> None:
    """Write lists, NumPy or Arrow arrays under a header. NaN and None are empty cells.

    Floats keep every digit unless `Rounded`. Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    lengths = {len(values.values if isinstance(values, Rounded | Coded) else values) for values in columns.values()}
    if len(lengths) != 1:
        raise ValueError(f"The columns of {path.name} differ in length: {sorted(lengths)}.")
    with path.open("wb") as file:
        file.write(("\t".join(map(_escaped, columns)) + "\n").encode())
        if min(lengths) * len(columns) <= _ARROW_CELLS and all(map(_is_plain_arrow, columns.values())):
            options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
            csv.write_csv(pa.table(list(columns.values()), list(columns)), file, options)
            return
        sources = [_source(values) for values in columns.values()]
        file.writelines(in_threads(partial(_lines, sources), blocks(lengths.pop(), _BLOCK_CELLS // len(columns) + 1)))


def _is_plain_arrow(values: Any) -> bool:
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        return False
    return values.type != pa.string() or not pc.any(pc.match_substring_regex(values, r'^[=+\-@].|["\t\r\n]')).as_py()


def _lines(sources: Sequence[Callable[[slice], _Cells]], block: slice) -> memoryview:
    from pipelines.kernels.simd import VECTOR_BYTES
    from pipelines.kernels.tsv_cells import SLACK, close_up

    cells = [source(block) for source in sources]
    fixed = SLACK + len(cells) + sum(width for _, width in cells if isinstance(width, int))
    room = np.full(block.stop - block.start, fixed)
    for _, width in cells:
        if not isinstance(width, int):
            room += width
    starts = np.cumsum(room) - room
    ends, spaced = starts.copy(), np.empty(starts[-1] + room[-1] + VECTOR_BYTES, np.uint8)
    for append, _ in cells:
        append(spaced, ends)
    lines = np.empty((ends - starts).sum() + VECTOR_BYTES, np.uint8)
    return lines[: close_up(spaced, starts, ends, lines)].data


def _source(values: Any) -> Callable[[slice], _Cells]:
    from pipelines.kernels import tsv_cells as kernels

    if isinstance(values, Rounded):
        return partial(_numbers, kernels.append_rounded, values.values, np.float64, kernels.ROUNDED_WIDTH)
    if isinstance(values, Coded):
        return partial(_coded, values.values, *_encoded(values.names))
    if type(values) is np.ndarray and values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64):
        return partial(_numbers, kernels.append_integers, values, np.int64, kernels.INTEGER_WIDTH)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = _as_arrow(values)
    return lambda block: _arrow(values[block])


def _as_arrow(values: Any) -> pa.Array:
    """Arrow is asked to convert only what has no other way, because that makes it import pandas."""
    if all(value is None or isinstance(value, str) for value in values):
        return from_texts([value or "" for value in values])
    if type(values) in (list, tuple, np.ndarray) and (numbers := np.asarray(values)).dtype.kind in "iuf":
        present = pa.py_buffer(np.packbits(~np.isnan(numbers), bitorder="little"))
        array = from_numpy(numbers)
        return pa.Array.from_buffers(array.type, len(array), [present, array.buffers()[1]])
    return pa.array(values, from_pandas=True)


def _numbers(kernel: Callable[..., None], values: NDArray[Any], dtype: type, width: int, block: slice) -> _Cells:
    return partial(kernel, _read_only(np.ascontiguousarray(values[block], dtype))), width


def _coded(
    codes: NDArray[np.integer[Any]], data: NDArray[np.uint8], offsets: NDArray[np.int32], block: slice
) -> _Cells:
    from pipelines.kernels.tsv_cells import append_texts

    indices = codes[block].astype(np.intp)
    starts, stops = _read_only(offsets.take(indices)), _read_only(offsets[1:].take(indices))
    return partial(append_texts, data, starts, stops), int(np.diff(offsets).max())


def _arrow(values: Any) -> _Cells:
    from pipelines.kernels import tsv_cells as kernels

    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else pa.concat_arrays(values.chunks)
    if values.type == pa.int64() and not values.null_count:
        return partial(kernels.append_integers, to_numpy(values, np.int64)), kernels.INTEGER_WIDTH
    numeric = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    texts = values if values.type == pa.string() else values.cast(pa.string())
    texts = pc.coalesce(texts, from_texts([""])[0]) if texts.null_count else texts
    offsets = _read_only(np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset))
    data = _read_only(np.frombuffer(texts.buffers()[2] or b"", np.uint8))
    if not (numeric or kernels.are_plain(data, offsets)):
        data, offsets = _encoded(texts.to_pylist())
    return partial(kernels.append_texts, data, offsets[:-1], offsets[1:]), np.diff(offsets)


def _encoded(texts: Sequence[str]) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    cells = [_escaped(text).encode() for text in texts]
    # The padding lets the last texts be copied as whole words too.
    data = np.frombuffer(b"".join(cells) + bytes(16), np.uint8)
    return data, _read_only(np.cumsum([0, *map(len, cells)], dtype=np.int32))


def _escaped(text: str) -> str:
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """So that numba compiles each kernel once, whatever an array's origin."""
    view = values.view()
    view.flags.writeable = False
    return view
