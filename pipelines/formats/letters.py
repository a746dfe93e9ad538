"""Genotypes written as two alleles, such as `AG`, in tables and .ped files."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, from_texts, to_numpy
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import Matrix, PackedMatrix
from pipelines.data.vocabulary import is_missing
from pipelines.errors import InputError, some_of
from pipelines.formats.spool import MatrixSpool
from pipelines.threads import blocks, in_threads

LETTER_PAIR = r"([ACGTBDIN0.-])[/|: ]?([ACGTBDIN0.-])|([ACGT]+|\.)[/| ]([ACGT]+|\.)"
UNREADABLE = -1
BLOCK_CALLS = 1 << 19

_PAIR = re.compile(LETTER_PAIR)
_NO_CALL = {"0", "N", "-", ".", "NA", ""}
_FEW_HALF_CALLS = 20

Numbers = NDArray[np.unsignedinteger[Any]]
Bytes = NDArray[np.uint8]


class Alleles(dict[str, int]):
    """Numbers each allele as it is met; a missing one is 0. An ASCII character's number fits a byte."""

    def __init__(self) -> None:
        self.names = [UNKNOWN]
        self.of_ascii = bytes(self[chr(code)] for code in range(128)).ljust(256, b"\0")
        """For `bytes.translate`."""

    def __missing__(self, name: str) -> int:
        if name != name.upper():
            self[name] = self[name.upper()]
        elif name in _NO_CALL:
            self[name] = 0
        else:
            self[name] = len(self.names)
            self.names.append(name)
        return self[name]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The smallest that holds the numbers so far."""
        return np.min_scalar_type(len(self.names))


class AlleleCoder:
    """Packs the calls of some variants, a few samples at a time, before it is known which allele will be counted."""

    def __init__(self, n_variants: int) -> None:
        self.first: Numbers = np.zeros(n_variants, np.uint8)
        self.second: Numbers = np.zeros(n_variants, np.uint8)
        """Each variant's alleles in the order in which they were met; 0 if not yet."""
        self.has_third = np.zeros(n_variants, bool)
        self.n_half_calls = 0

    def pack(self, one: Numbers, other: Numbers) -> Bytes:
        """From (samples, variants) alleles to (fours of samples, variants) codes that count `first`, as in a .bed."""
        has_one, has_other = one != 0, other != 0
        self.n_half_calls += np.count_nonzero(has_one ^ has_other)
        called = (has_one & has_other).view(np.uint8)
        one, other = one * called, other * called
        self.first = self.first + (self.first == 0) * np.maximum(one, other).max(axis=0)
        one, other = (side * (side != self.first).view(np.uint8) for side in (one, other))
        self.second = self.second + (self.second == 0) * np.maximum(one, other).max(axis=0)
        has_one, has_other = one != 0, other != 0
        self.has_third |= (has_one & (one != self.second) | has_other & (other != self.second)).any(axis=0)
        codes = np.zeros((-(-len(one) // 4) * 4, one.shape[1]), np.uint8)
        codes[: len(one)] = 2 * (has_one | has_other).view(np.uint8) + (has_one & has_other) + (1 - called)
        return codes[::4] + 4 * codes[1::4] + 16 * codes[2::4] + 64 * codes[3::4]


def count_alleles(
    file: str, alleles: Alleles, coders: Sequence[AlleleCoder], codes: Bytes, n_samples: int, features: Features
) -> tuple[Features, Matrix, list[str]]:
    """The variants that are kept, their dosages and notes, from the (variants, fours of samples) codes of `coders`.

    The allele that sorts first is counted: unlike the minor allele, that does not depend on
    who is in the file. A variant with one allele counts the unseen one.
    """
    n_halves, n_calls = sum(coder.n_half_calls for coder in coders), n_samples * len(codes)
    if n_halves > max(_FEW_HALF_CALLS, n_calls / 10):
        raise InputError(
            f"{file}: {n_halves:,} of {n_calls:,} calls have one missing allele, so 0 seems to be an allele, as "
            "after `plink --recode 01`. Export the alleles as letters, or as 1 and 2."
        )
    usable = ~np.concatenate([coder.has_third for coder in coders])
    if not usable.any():
        raise InputError(f"{file}: every variant has more than two alleles. Check that the columns line up.")
    first, second = np.hstack([[coder.first, coder.second] for coder in coders])
    ranks = np.argsort(np.argsort(np.array(["", *alleles.names[1:]], object)))
    turned = ranks[second] < ranks[first]
    spool = MatrixSpool(n_samples)
    for block in blocks(len(codes), 4 * BLOCK_CALLS // n_samples + 1):
        part = np.ascontiguousarray(codes[block])
        homozygotes = ~(part ^ part // 2) & 0x55
        part = part ^ homozygotes * (3 * turned[block, None].view(np.uint8))
        spool.append(PackedMatrix.of(part, n_samples).take_columns(usable[block]))
    table, names = features.table, from_texts(alleles.names)
    for column, is_second in (("counted_allele", turned), ("other_allele", ~turned)):
        chosen = names.take(from_numpy(np.where(is_second, second, first)))
        table = table.set_column(table.column_names.index(column), column, chosen)
    features = Features(table)
    notes = [f"{file}: genotypes are letter pairs; each variant counts the allele that is first in the alphabet."]
    if n_halves:
        notes.append(f"{file}: {n_halves:,} calls with one missing allele were read as missing.")
    if not usable.all():
        skipped = features.take(~usable).texts("id")
        notes.append(f"{file}: skipped {len(skipped):,} variants with over two alleles ({some_of(skipped)}).")
    return features.take(usable), spool.finish(), notes


class AllelePairs:
    """Numbers each pair of alleles as it is met, for a table whose cells each hold a whole genotype."""

    def __init__(self) -> None:
        self._alleles = Alleles()
        self._numbers = {(0, 0): 0}

    def of_cells(self, cells: pa.Array) -> NDArray[np.float32]:
        """Any other text than a genotype is `UNREADABLE`."""
        encoded = cells.dictionary_encode()
        numbers = np.array([self._of_cell(cell) for cell in encoded.dictionary.to_pylist()], np.float32)
        return numbers[to_numpy(encoded.indices, np.int32)]

    def _of_cell(self, cell: str) -> int:
        if is_missing(cell) or cell in {"0", "-9"}:
            return 0
        if not (match := _PAIR.fullmatch(cell.upper())):
            return UNREADABLE
        one, other = (self._alleles[name] for name in match.groups() if name)
        return self._numbers.setdefault((one, other), len(self._numbers))

    def count(self, file: str, calls: NDArray[np.float32], features: Features) -> tuple[Features, Matrix, list[str]]:
        """As `count_alleles`, from (variants, samples) numbered calls."""
        ones, others = np.array(list(self._numbers), self._alleles.dtype).T
        n_samples = calls.shape[1]

        def pack(block: slice) -> tuple[AlleleCoder, Bytes]:
            coder, numbers = AlleleCoder(block.stop - block.start), calls[block].T.astype(np.intp, order="C")
            return coder, coder.pack(ones.take(numbers), others.take(numbers))

        spool, coders = MatrixSpool(n_samples), []
        for coder, codes in in_threads(pack, blocks(len(calls), BLOCK_CALLS // n_samples + 1)):
            coders.append(coder)
            spool.append(PackedMatrix.of(codes.T, n_samples))
        return count_alleles(file, self._alleles, coders, spool.finish().stored, n_samples, features)
