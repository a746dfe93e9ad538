"""The cells of a large table as numbers in a mapped file, with its columns of text beside them."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.arrow import from_numpy, from_texts, to_numpy
from pipelines.data.matrix import DenseMatrix
from pipelines.data.vocabulary import MISSING, NUMBER
from pipelines.errors import InputError
from pipelines.formats.decimal_commas import has_decimal_commas
from pipelines.formats.letters import LETTER_PAIR, UNREADABLE, AllelePairs
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.text import Line, Table, flat_cells, in_blocks, take_columns
from pipelines.threads import in_threads

_ANY_NUMBER = rf"^(?:{NUMBER}|[+-]?inf(?:inity)?)$"
_SAMPLED_CELLS = 100_000
_FEWEST_SAMPLED_ROWS = 5
_ALT_COUNTS = {"1": "2"} | {
    first + mark + second: "NA" if "." in (first, second) else str(int(first) + int(second))
    for first, mark, second in product("01.", "/|", "01.")
}


@dataclass(frozen=True, eq=False)
class Grid:
    values: NDArray[np.float32]
    """(rows, columns of values) as in the file; missing is NaN."""
    columns: NDArray[np.int64]
    """The place in the header of each column of values."""
    texts: dict[int, list[str]]
    """The other columns, by their place in the header."""
    lines: list[int]
    pairs: AllelePairs | None
    """If the cells are letter genotypes, `values` holds their numbers in this."""


def read_grid(table: Table, rows: Iterable[Line], as_text: Collection[int], *, find_text: bool, max_rows: int) -> Grid:
    """With `find_text`, columns that are mostly text in the first rows are kept as text too."""
    header, blocks = table.header, in_blocks(rows)
    if (first := next(blocks, None)) is None:
        raise InputError(f"{table.file}: there are no rows of values under the header on line {table.first[0]}.")
    is_value = np.ones(len(header), bool)
    is_value[list(as_text)] = False
    sample = flat_cells(first[: max(_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS // len(header))])
    vcf_columns = _columns_of_vcf_calls(sample, len(header))
    if has_vcf_calls := 2 * np.count_nonzero(vcf_columns[is_value]) > np.count_nonzero(is_value):
        is_value &= vcf_columns
        sample = _as_alt_counts(sample)
    numbers, letters, words = _count_kinds(sample, len(header))
    has_letters = 3 * np.count_nonzero((letters > numbers + words)[is_value]) > np.count_nonzero(numbers[is_value])
    pairs = AllelePairs() if has_letters else None
    if find_text:
        is_value &= letters >= numbers + words if has_letters else numbers >= letters + words
    columns, text_columns = np.flatnonzero(is_value), np.flatnonzero(~is_value).tolist()
    if not len(columns):
        raise InputError(f"{table.file}: no column holds genotypes or expression levels. Is this the phenotype table?")
    sample = take_columns(sample, len(header), columns)
    decimal_commas = has_decimal_commas(sample.filter(pc.match_substring(sample, ",")).to_pylist(), table.delimiter)

    def parse(block: Sequence[Line]) -> tuple[Sequence[Line], NDArray[np.float32], list[str]]:
        cells = flat_cells(block)
        chosen = take_columns(cells, len(header), columns)
        chosen = _as_alt_counts(chosen) if has_vcf_calls else chosen
        values, unreadable = (
            _as_calls(chosen, pairs) if pairs else _as_numbers(_with_points(chosen) if decimal_commas else chosen)
        )
        if unreadable is not None:
            row, column = divmod(unreadable, len(columns))
            raise InputError(
                f"{table.file}, line {block[row][0]}, column {header[columns[column]]!r}: "
                f"{chosen[unreadable].as_py()!r} is not {'a genotype such as AG' if pairs else 'a plain number'}. "
                "Correct it or write NA; name a column or row that is no feature with --trait-columns."
            )
        return block, values.reshape(len(block), -1), take_columns(cells, len(header), text_columns).to_pylist()

    spool, lines, texts = MatrixSpool(len(columns)), [], []
    # Letter pairs are numbered as they are met, so their blocks must take turns.
    for block, values, block_texts in (map if pairs else in_threads)(parse, chain([first], blocks)):
        lines += [number for number, _ in block]
        limits.check_limit(table.file, "rows", len(lines), max_rows)
        spool.append(DenseMatrix.of(values.T))
        texts += block_texts
    by_place = {place: texts[offset :: len(text_columns)] for offset, place in enumerate(text_columns)}
    return Grid(spool.finish().stored, columns, by_place, lines, pairs)


def _columns_of_vcf_calls(cells: pa.Array, width: int) -> NDArray[np.bool_]:
    """None unless some call has a 1: among letter pairs, `0/0` is a missing call."""
    found = pc.index_in(cells, from_texts([call for call in _ALT_COUNTS if len(call) > 1]))
    calls = to_numpy(found.is_valid(), bool)
    has_alt = any("1" in call for call in cells.filter(found.is_valid()).unique().to_pylist())
    return calls.reshape(-1, width).any(axis=0) & has_alt


def _as_alt_counts(cells: pa.Array) -> pa.Array:
    """Calls as a VCF spells them. A haploid call is 0 or 2, as there. Any other cell stays."""
    counts = from_texts(list(_ALT_COUNTS.values())).take(pc.index_in(cells, from_texts(list(_ALT_COUNTS))))
    return pc.coalesce(counts, cells)


def _with_points(cells: pa.Array) -> pa.Array:
    """A point beside decimal commas may mark thousands, so such a cell is made unreadable."""
    return pc.replace_substring(pc.replace_substring_regex(cells, r"[0-9]\.", "ambiguous"), ",", ".")


def _are_missing(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells), value_set=from_texts(sorted(MISSING)))


def _matching(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return to_numpy(pc.match_substring_regex(cells, pattern, ignore_case=True), bool)


def _count_kinds(cells: pa.Array, width: int) -> list[NDArray[np.int64]]:
    """Per column, how many cells are numbers, letter genotypes and other words."""
    present = ~to_numpy(_are_missing(cells), bool) & ~to_numpy(pc.is_in(cells, from_texts(["00", "--", "-9"])), bool)
    # Digits with a stray comma or unit count as numbers, so that they are refused rather than set aside.
    numbers = present & _matching(cells, rf"{_ANY_NUMBER}|^[+-]?[0-9][0-9.,]*$")
    others = np.flatnonzero(present & ~numbers)
    are_letters = _matching(cells.take(from_numpy(others)), f"^(?:{LETTER_PAIR})$")
    kinds = np.flatnonzero(numbers), others[are_letters], others[~are_letters]
    return [np.bincount(places % width, minlength=width) for places in kinds]


def _as_numbers(cells: pa.Array) -> tuple[NDArray[np.float32], int | None]:
    """The values, or the index of the first cell that is none."""
    with suppress(pa.ArrowInvalid):
        return to_numpy(cells, np.float32), None
    missing = _are_missing(cells)
    with suppress(pa.ArrowInvalid):
        return to_numpy(pc.if_else(missing, from_texts(["nan"])[0], cells), np.float32), None
    return np.empty(0, np.float32), int((~to_numpy(missing, bool) & ~_matching(cells, _ANY_NUMBER)).argmax())


def _as_calls(cells: pa.Array, pairs: AllelePairs) -> tuple[NDArray[np.float32], int | None]:
    calls = pairs.of_cells(cells)
    unreadable = calls == UNREADABLE
    return calls, int(unreadable.argmax()) if unreadable.any() else None
