"""Genotypes written as two alleles, such as `AG`, in tables and .ped files."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import from_texts, to_numpy
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import Matrix, PackedMatrix
from pipelines.data.vocabulary import is_missing
from pipelines.errors import InputError, some_of
from pipelines.formats.spool import MatrixSpool
from pipelines.threads import blocks, in_threads

LETTER_PAIR = r"([ACGTBDIN0.-])[/|: ]?([ACGTBDIN0.-])|([ACGT]+|\.)[/| ]([ACGT]+|\.)"
UNREADABLE = -1
_PAIR = re.compile(LETTER_PAIR)
_NO_CALL = {"0", "N", "-", ".", "NA", ""}
_HALF_CALL = 1
_FEW_HALF_CALLS = 20
_BLOCK_CALLS = 1 << 20


class AllelePairs:
    """Numbers each pair of alleles as it is met, after the numbers of a missing call and of half a call."""

    def __init__(self) -> None:
        self._numbers = {(UNKNOWN, UNKNOWN): 0, (UNKNOWN, ""): _HALF_CALL}

    def number(self, first: str, second: str) -> int:
        low, high = sorted((first.upper(), second.upper()))
        if {low, high} & _NO_CALL:
            return 0 if {low, high} <= _NO_CALL else _HALF_CALL
        return self._numbers.setdefault((low, high), len(self._numbers))

    def of_cells(self, cells: pa.Array) -> NDArray[np.float32]:
        """For cells that each hold a whole genotype; any other text is `UNREADABLE`."""
        return map_distinct(cells, self._of_cell).astype(np.float32)

    def _of_cell(self, cell: str) -> int:
        if is_missing(cell) or cell in {"0", "-9"}:
            return 0
        match = _PAIR.fullmatch(cell.upper())
        return self.number(*filter(None, match.groups())) if match else UNREADABLE

    def count(self, file: str, calls: NDArray[np.float32], features: Features) -> tuple[Features, Matrix, list[str]]:
        """Dosages from (variants, samples) numbered calls, with the variants that were kept and notes.

        The allele that sorts first is counted: unlike the minor allele, that does not depend on
        who is in the file. A variant with one allele counts the unseen one.
        """
        names = sorted({allele for pair in self._numbers for allele in pair} - _NO_CALL)
        rank = {name: place for place, name in enumerate([*names, UNKNOWN])}
        lows, highs = np.array([[rank[allele or UNKNOWN] for allele in pair] for pair in self._numbers], np.int32).T
        unknown, n_pairs = len(names), len(lows)
        counted, other, usable = (np.empty(len(calls), dtype) for dtype in (np.int32, np.int32, bool))

        def convert(block: slice) -> tuple[PackedMatrix, int]:
            """By a table of each variant's dosage for each pair, which is far smaller than the calls."""
            cells = calls[block].astype(np.int64) + n_pairs * np.arange(block.stop - block.start)[:, None]
            seen = np.bincount(cells.ravel("K"), minlength=n_pairs * len(cells)).reshape(-1, n_pairs)
            called = (seen > 0) & (np.arange(n_pairs) > _HALF_CALL)
            first, last = np.where(called, lows, unknown).min(axis=1), np.where(called, highs, -1).max(axis=1)
            is_end = [(alleles == first[:, None]) | (alleles == last[:, None]) for alleles in (lows, highs)]
            usable[block] = (is_end[0] & is_end[1] | ~called).all(axis=1)
            counted[block], other[block] = np.where(first < last, first, unknown), np.where(last < 0, unknown, last)
            copies = sum((alleles == counted[block, None]).astype(np.float32) for alleles in (lows, highs))
            dosages = np.where(called, copies, np.float32("nan")).ravel()[cells]
            return PackedMatrix.from_dosages(dosages.T), int(seen[:, _HALF_CALL].sum())

        spool, n_halves = MatrixSpool(calls.shape[1]), 0
        for packed, halves in in_threads(convert, blocks(len(calls), _BLOCK_CALLS // max(calls.shape[1], n_pairs) + 1)):
            spool.append(packed)
            n_halves += halves
        if n_halves > max(_FEW_HALF_CALLS, calls.size / 10):
            raise InputError(
                f"{file}: {n_halves:,} of {calls.size:,} calls have one missing allele, so 0 seems to be an allele, as "
                "after `plink --recode 01`. Export the alleles as letters, or as 1 and 2."
            )
        if not usable.any():
            raise InputError(f"{file}: every variant has more than two alleles. Check that the columns line up.")
        table = features.table
        for column, ranks in (("counted_allele", counted), ("other_allele", other)):
            alleles = from_texts(np.array(list(rank), object)[ranks].tolist())
            table = table.set_column(table.column_names.index(column), column, alleles)
        features = Features(table)
        notes = [f"{file}: genotypes are letter pairs; each variant counts the allele that is first in the alphabet."]
        if n_halves:
            notes.append(f"{file}: {n_halves:,} calls with one missing allele were read as missing.")
        if not usable.all():
            skipped = features.take(~usable).texts("id")
            notes.append(f"{file}: skipped {len(skipped):,} variants with over two alleles ({some_of(skipped)}).")
        return features.take(usable), spool.finish().take_columns(usable), notes


def map_distinct(cells: pa.Array, number: Callable[[str], int]) -> NDArray[np.int32]:
    """`number` of each cell, called once per distinct text."""
    encoded = cells.dictionary_encode()
    return np.array(list(map(number, encoded.dictionary.to_pylist())), np.int32)[to_numpy(encoded.indices, np.int32)]
