"""The one reader of delimited text and spreadsheets.

A row travels as one string whose cells are joined by `SEPARATOR`, so that a table of any width
is cut into cells by Arrow, a block at a time.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.arrow import from_numpy
from pipelines.errors import InputError, some_of
from pipelines.formats.headers import count_titles, extent, is_one_short
from pipelines.formats.streams import open_content, reading

SEPARATOR = "\0"
Line = tuple[int, str]
"""A line or row with its number in the file, from 1."""

_COMPRESSED = {".gz", ".bgz", ".bz2", ".zst"}
_BLANKS = " "
_DELIMITERS = ("\t", ";", ",", _BLANKS)
_BLOCK_CHARACTERS = 1 << 21
_MAX_LINE_CHARACTERS = 1 << 28
_HEAD_LINES = 40
_HEAD_CHARACTERS = 1 << 20
_FEWEST_BLOCK_ROWS = 5
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_QUOTED = re.compile(r'"[^"]*"')


def format_suffix(path: Path) -> str:
    """The suffix under any compression, in lower case: `.tsv` for `a.TSV.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in {".xlsx", ".xlsm", ".xls", ".ods"}


def read_lines(path: Path, skip: int = 0) -> Iterator[Line]:
    """The lines after `skip` that are not blank, decompressed and decoded as UTF-8, without their endings."""
    name, size = path.name, 0
    with reading(name), io.TextIOWrapper(open_content(path), "utf-8-sig", "surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, _MAX_LINE_CHARACTERS + 1), ""), 1):
            size += len(line)
            if len(line) > _MAX_LINE_CHARACTERS or size > limits.MAX_TABLE_BYTES:
                limits.check_limit(name, "characters in a line", len(line), _MAX_LINE_CHARACTERS)
                limits.check_limit(name, "bytes of text", size, limits.MAX_TABLE_BYTES)
            if number <= skip or line.isspace():
                continue
            if SEPARATOR in line or (not line.isascii() and _UNDECODED.search(line)):
                raise InputError(f"{name}, line {number}: this is not UTF-8 text. Save it as UTF-8 or .xlsx.")
            yield number, line.rstrip("\n")


def split_lines(file: str, lines: Iterable[Line], delimiter: str) -> Iterator[Line]:
    """Rows from lines. A space as `delimiter` stands for any run of blanks. Rows of blanks or dashes are left out."""
    lines = iter(lines)
    for number, line in lines:
        if '"' in line:
            row = _split_quoted(file, number, line, lines, delimiter)
        elif delimiter == _BLANKS:
            is_regular = "\t" not in line and "  " not in line
            row = line.strip().replace(" ", SEPARATOR) if is_regular else SEPARATOR.join(line.split())
        else:
            row = line.replace(delimiter, SEPARATOR)
        if row.strip(SEPARATOR + " \t-"):
            yield number, row


def _split_quoted(file: str, number: int, line: str, further: Iterator[Line], delimiter: str) -> str:
    """A field with line breaks draws on the `further` lines."""
    if delimiter == _BLANKS:
        line = line.replace("\t", " ").strip()
    elif '" ' in line and line.count('"') % 2 == 0:
        # Blanks after a closing quote are padding, which the strict reader would refuse.
        line = re.sub(f'("(?:[^"]|"")*+")(?: +(?={delimiter}|$))?', r"\1", line)
    lines = chain([line + "\n"], (text + "\n" for _, text in further))
    try:
        return SEPARATOR.join(next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)))
    except csv.Error as error:
        raise InputError(f"{file}, line {number}: a quoted field is not closed properly ({error}).") from None


def cells_of(row: str) -> list[str]:
    return list(map(str.strip, row.split(SEPARATOR)))


def cell_at(row: str, place: int) -> str:
    return row.split(SEPARATOR, place + 1)[place].strip()


def flat_cells(rows: Sequence[Line]) -> pa.Array:
    """All cells of `rows` as one array, row after row."""
    data = np.frombuffer(SEPARATOR.join([*(row for _, row in rows), ""]).encode(), np.int8)
    is_letter = data != ord(SEPARATOR)
    ends, letters = np.flatnonzero(~is_letter), data[is_letter]
    offsets = np.append(0, ends - np.arange(len(ends)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    cells = pa.Array.from_buffers(pa.large_string(), len(ends), buffers).cast(pa.string())
    # As signed bytes, blanks and all that is not ASCII sort lowest.
    return cells if letters.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(cells)


def take_columns(cells: pa.Array, width: int, columns: Sequence[int] | NDArray[np.int64]) -> pa.Array:
    """Some columns of `flat_cells`, still row after row."""
    return cells.take(from_numpy((np.arange(0, len(cells), width)[:, None] + np.asarray(columns, np.int64)).ravel()))


def in_blocks(rows: Iterable[Line], characters: int | None = None) -> Iterator[list[Line]]:
    block: list[Line] = []
    size = 0
    for row in rows:
        block.append(row)
        size += len(row[1])
        if size >= (characters or _BLOCK_CHARACTERS) and len(block) >= _FEWEST_BLOCK_ROWS:
            yield block
            block, size = [], 0
    if block:
        yield block


def take_head(rows: Iterator[Line], most: int = _HEAD_LINES) -> list[Line]:
    """The first rows, to judge a table by; fewer if they are long."""
    return next(in_blocks(islice(rows, most), _HEAD_CHARACTERS), [])


@dataclass(frozen=True)
class Table:
    """An open table, which can be read once. Whether its first row is a header is the caller's decision."""

    file: str
    first: Line
    rest: Iterator[Line]
    """Each has as many cells as `first`."""
    delimiter: str = "\t"
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, file: str, rows: Iterable[Line], delimiter: str = "\t", *, headed: bool = True) -> "Table":
        """With `headed`, titles are skipped, and a header that is one cell short gets an empty first cell."""
        rows = iter(rows)
        head = take_head(rows)
        if not head:
            raise InputError(f"{file}: the file is empty.")
        cells = [cells_of(row) for _, row in head]
        titles = count_titles(cells) if headed else 0
        first, body = cells[titles], cells[titles + 1 :]
        if headed and is_one_short(first, body):
            first = ["", *first[: extent(first)]]
        width = max(extent(row) for row in [first, *body] if extent(row) <= len(first))
        rest = _of_width(file, chain(head[titles + 1 :], rows), width, head[titles][0])
        notes = [f"{file}: skipped {titles} line(s) above the header."] if titles else []
        return cls(file, (head[titles][0], SEPARATOR.join(first[:width])), rest, delimiter, notes)

    @property
    def header(self) -> list[str]:
        return cells_of(self.first[1])

    def check_names(self, names: Sequence[str]) -> None:
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise InputError(
                f"{self.file}, line {self.first[0]}: the column name {some_of(repeated)} is repeated. "
                "Give each column a name of its own."
            )

    def body(self) -> Iterator[Line]:
        """The rows under the header, of which there must be one."""
        if (row := next(self.rest, None)) is None:
            raise InputError(f"{self.file}: there are no data rows under the header on line {self.first[0]}.")
        return chain([row], self.rest)

    def all_rows(self) -> Iterator[Line]:
        return chain([self.first], self.rest)


def open_table(
    path: Path, *, headed: bool = True, min_width: int = 2, skip: int = 0, sheet: str | None = None
) -> Table:
    """The delimiter is the one that cuts the first lines, after `skip`, most evenly into at least `min_width` cells."""
    if is_spreadsheet(path):
        from pipelines.formats.spreadsheet import read_sheet

        rows, notes = read_sheet(path, sheet)
        table = Table.of(path.name, ((number, SEPARATOR.join(cells)) for number, cells in rows), headed=headed)
        return replace(table, notes=[*notes, *table.notes])
    lines = read_lines(path, skip)
    head = take_head(lines)
    delimiter = _choose_delimiter([line for _, line in head], min_width)
    return Table.of(path.name, split_lines(path.name, chain(head, lines), delimiter), delimiter, headed=headed)


def _choose_delimiter(lines: Sequence[str], min_width: int) -> str:
    lines = _QUOTED.sub("q", "\n".join(lines)).split("\n")
    best, best_count = _BLANKS, 0
    for delimiter in _DELIMITERS:
        widths = [len(line.split()) if delimiter == _BLANKS else line.count(delimiter) + 1 for line in lines]
        count = max((count for width, count in Counter(widths).items() if width >= min_width), default=0)
        if count > best_count:
            best, best_count = delimiter, count
        if best_count == len(lines):
            break
    return best


def _of_width(file: str, rows: Iterable[Line], width: int, first_line: int) -> Iterator[Line]:
    for number, row in rows:
        count = row.count(SEPARATOR) + 1
        if count > width:
            row, *extra = row.rsplit(SEPARATOR, count - width)
            count = count if "".join(extra).strip() else width
        if count != width:
            raise InputError(
                f"{file}, line {number}: {count} field(s), but line {first_line} has {width}. "
                "Write NA for a missing value, and put quotes round text that holds the delimiter."
            )
        yield number, row
