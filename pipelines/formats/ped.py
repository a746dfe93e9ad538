"""PLINK's text filesets (.ped, .map)."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pipelines import limits
from pipelines.data.cohort import Cohort
from pipelines.data.dataset import Dataset
from pipelines.errors import InputError
from pipelines.formats.columns import read_columns
from pipelines.formats.letters import BLOCK_CALLS, AlleleCoder, Alleles, Numbers, count_alleles
from pipelines.formats.pedigree import PEDIGREE_FIELDS, read_pedigree
from pipelines.formats.scratch import nameless_file
from pipelines.formats.sources import Source
from pipelines.formats.text import cells_of, open_table, read_lines, split_lines
from pipelines.formats.variant_columns import features_from

Person = tuple[int, list[str]]
"""A line's number and its first fields."""


def read_ped(prefix: Path) -> Dataset:
    ped, map_file = Source("ped", prefix).members()
    has_distances = len(open_table(map_file, headed=False, min_width=3).header) != 3
    names = ("chrom", "id", "cm", "pos") if has_distances else ("chrom", "id", "pos")
    features, notes = features_from(map_file.name, read_columns(map_file, names))
    limits.check_limit(map_file.name, "variants", len(features), limits.MAX_FEATURES)
    alleles, coder, people = Alleles(), AlleleCoder(len(features)), list[Person]()
    rows = _rows(ped, len(features), alleles)
    with nameless_file() as file:
        # Four samples share a byte.
        while block := list(islice(rows, 4 * (BLOCK_CALLS // (4 * len(features)) + 1))):
            people += [person for person, _ in block]
            limits.check_limit(ped.name, "samples", len(people), limits.MAX_SAMPLES)
            file.write(coder.pack(*_sides(np.array([calls for _, calls in block]))).data)
        if not people:
            raise InputError(f"{ped.name}: the file is empty.")
        file.flush()
        codes = np.memmap(file, np.uint8, "r").reshape(-1, len(features)).T
    samples, traits, sample_notes = read_pedigree(ped.name, people)
    features, matrix, counting_notes = count_alleles(ped.name, alleles, [coder], codes, len(samples), features)
    return Dataset(Cohort(samples, features, matrix), traits, (*notes, *sample_notes, *counting_notes), "ped")


def _sides(calls: Numbers) -> tuple[Numbers, Numbers]:
    """The first and the second allele of each call. Casts are vectorised, which a copy of every other value is not."""
    pairs = calls.view(f"u{2 * calls.itemsize}")
    return pairs.astype(calls.dtype), (pairs >> 8 * calls.itemsize).astype(calls.dtype)


def _rows(ped: Path, n_variants: int, alleles: Alleles) -> Iterator[tuple[Person, Numbers]]:
    """Rows have two fields per variant, or all have one (PLINK's compound genotypes). Each gives two numbers."""
    allowed = [2 * n_variants, n_variants]
    lines = read_lines(ped)
    for number, line in lines:
        if line.lstrip().startswith("#"):
            continue
        *person, rest = line.split(None, PEDIGREE_FIELDS)
        calls = None if '"' in line or 2 * n_variants not in allowed else _single_letters(rest, n_variants, alleles)
        if calls is not None:
            allowed = [2 * n_variants]
            yield (number, person), calls
            continue
        for _, row in split_lines(ped.name, [(number, line)], " "):
            cells, place = cells_of(row), f"{ped.name}, line {number}"
            person, names = cells[:PEDIGREE_FIELDS], cells[PEDIGREE_FIELDS:]
            if len(names) not in allowed:
                raise InputError(
                    f"{place}: {len(cells):,} fields, but {n_variants:,} variants (.map) need "
                    f"{PEDIGREE_FIELDS + allowed[0]:,}. The row is damaged, or the .map belongs to another fileset."
                )
            allowed = [len(names)]
            if len(names) == n_variants:
                names = _compound_alleles(place, names)
            numbers = list(map(alleles.__getitem__, names))
            yield (number, person), np.array(numbers, alleles.dtype)


def _single_letters(text: str, n_variants: int, alleles: Alleles) -> Numbers | None:
    """For the usual row, in which one blank follows each one-letter allele, so that its place is fixed. Else None."""
    text = text.rstrip()
    if len(text) != 4 * n_variants - 1 or not text.isascii():
        return None
    letters, blanks = _sides(np.frombuffer(f"{text} ".encode(), np.uint8))
    if letters.min() <= ord(" ") or not ((blanks == ord(" ")) | (blanks == ord("\t"))).all():
        return None
    return np.frombuffer(letters.tobytes().translate(alleles.of_ascii), np.uint8)


def _compound_alleles(place: str, calls: list[str]) -> list[str]:
    if set(map(len, calls)) != {2}:
        variant = next(at for at, call in enumerate(calls, 1) if len(call) != 2)
        raise InputError(f"{place}: variant {variant} does not have two alleles.")
    return list("".join(calls))
