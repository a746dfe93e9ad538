"""PLINK's text filesets (.ped, .map)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Cohort
from pipelines.data.dataset import Dataset
from pipelines.data.matrix import DenseMatrix
from pipelines.errors import InputError
from pipelines.formats.columns import read_columns
from pipelines.formats.letters import UNREADABLE, AllelePairs, map_distinct
from pipelines.formats.pedigree import PEDIGREE_FIELDS, read_pedigree
from pipelines.formats.sources import Source
from pipelines.formats.spool import MatrixSpool
from pipelines.formats.text import (
    SEPARATOR,
    Line,
    flat_cells,
    in_blocks,
    open_table,
    read_lines,
    split_lines,
    take_columns,
)
from pipelines.formats.variant_columns import features_from


def read_ped(prefix: Path) -> Dataset:
    ped, map_file = Source("ped", prefix).members()
    has_distances = len(open_table(map_file, headed=False, min_width=3).header) != 3
    names = ("chrom", "id", "cm", "pos") if has_distances else ("chrom", "id", "pos")
    features, notes = features_from(map_file.name, read_columns(map_file, names))
    limits.check_limit(map_file.name, "variants", len(features), limits.MAX_FEATURES)
    pairs, people = AllelePairs(), []
    # The spool's features are the file's rows here; counting turns them round.
    spool = MatrixSpool(len(features))
    for block in in_blocks(_rows(ped, len(features))):
        fields = [(number, row.split(SEPARATOR, PEDIGREE_FIELDS)) for number, row in block]
        people += [(number, cells[:PEDIGREE_FIELDS]) for number, cells in fields]
        limits.check_limit(ped.name, "samples", len(people), limits.MAX_SAMPLES)
        calls = _number_letters([cells[-1] for _, cells in fields], len(features), pairs)
        if calls is None:
            calls = _number_calls(flat_cells(block), len(block), len(features), pairs).reshape(len(block), -1)
        if (calls == UNREADABLE).any():
            row, variant = np.argwhere(calls == UNREADABLE)[0]
            raise InputError(f"{ped.name}, line {block[row][0]}: variant {variant + 1} does not have two alleles.")
        spool.append(DenseMatrix.of(calls.T))
    if not people:
        raise InputError(f"{ped.name}: the file is empty.")
    samples, traits, sample_notes = read_pedigree(ped.name, people)
    features, matrix, counting_notes = pairs.count(ped.name, spool.finish().stored.T, features)
    return Dataset(Cohort(samples, features, matrix), traits, (*notes, *sample_notes, *counting_notes), "ped")


def _rows(ped: Path, n_variants: int) -> Iterator[Line]:
    """Rows with two fields per variant, or all with one (PLINK's compound genotypes)."""
    allowed = [PEDIGREE_FIELDS + 2 * n_variants, PEDIGREE_FIELDS + n_variants]
    for number, row in split_lines(ped.name, read_lines(ped), " "):
        if row.startswith("#"):
            continue
        if (count := row.count(SEPARATOR) + 1) not in allowed:
            raise InputError(
                f"{ped.name}, line {number}: {count:,} fields, but {n_variants:,} variants (.map) need {allowed[0]:,}. "
                "The row is damaged, or the .map belongs to another fileset."
            )
        allowed = [count]
        yield number, row


def _number_letters(genotypes: list[str], n_variants: int, pairs: AllelePairs) -> NDArray[np.int32] | None:
    """For the usual rows, in which each allele is one character, so that a call has a fixed place. Otherwise None."""
    if not all(len(text) == 4 * n_variants - 1 and text.isascii() for text in genotypes):
        return None
    calls = np.frombuffer(SEPARATOR.join([*genotypes, ""]).encode(), "<u4")
    if (calls & 0xFF00FF00).any():
        return None
    letters = (calls | calls >> 8).astype(np.uint16)
    numbers = np.zeros(1 << 16, np.int32)
    for both in np.flatnonzero(np.bincount(letters)).tolist():
        numbers[both] = pairs.number(*(chr(code).strip(SEPARATOR + " ") for code in divmod(both, 256)))
    return numbers.take(letters).reshape(len(genotypes), n_variants)


def _number_calls(cells: pa.Array, n_rows: int, n_variants: int, pairs: AllelePairs) -> NDArray[np.int32]:
    width = len(cells) // n_rows
    if width == PEDIGREE_FIELDS + n_variants:
        compound = take_columns(cells, width, np.arange(PEDIGREE_FIELDS, width))
        return map_distinct(compound, lambda cell: pairs.number(cell[0], cell[1]) if len(cell) == 2 else UNREADABLE)
    first, second = (take_columns(cells, width, np.arange(PEDIGREE_FIELDS + side, width, 2)) for side in (0, 1))
    joined = pc.binary_join_element_wise(first, second, from_texts([SEPARATOR])[0])
    return map_distinct(joined, lambda cell: pairs.number(*cell.split(SEPARATOR)))
