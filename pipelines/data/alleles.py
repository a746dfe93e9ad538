"""Comparing two descriptions of a variant: the same alleles, swapped, or read off the other strand."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import to_numpy

Strand = Literal["same", "opposite", "mixed", "unknown"]
Mask = NDArray[np.bool_]

UNKNOWN_ALLELES = frozenset({"0", ".", "", "N", "?"})
AGREEMENT = 0.98
"""The share of SNPs that speaks for a whole file. Any two real files disagree on a few."""
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def reverse_complement(allele: str) -> str:
    return allele.translate(_COMPLEMENT)[::-1]


def is_bases(allele: str) -> bool:
    return bool(allele) and not allele.strip("ACGT")


def strand_of(same: int, opposite: int) -> Strand:
    """What the counts of unambiguous SNPs on each strand say about the A/T and C/G ones."""
    if not same + opposite:
        return "unknown"
    if max(same, opposite) < AGREEMENT * (same + opposite):
        return "mixed"
    return "same" if same > opposite else "opposite"


@dataclass(frozen=True, eq=False)
class Comparison:
    """One value per pair of a wanted and an offered variant."""

    direct: NDArray[np.int8]
    """On the same strand: 1 if they count the same allele, -1 if swapped, 0 if they do not fit."""
    complemented: NDArray[np.int8]
    """The same, on the other strand."""
    complete: Mask
    """All four alleles are known."""
    unchecked: Mask
    """One side names no allele."""
    indel: Mask
    coded: Mask
    """The alleles are labels such as 1/2, A/B or I/D, which have no complement."""


def compare_alleles(wanted: pa.Table, offered: pa.Table) -> Comparison:
    """Row by row. An unknown allele, as at a monomorphic site, fits any other."""
    columns = [table[name] for table in (wanted, offered) for name in ("counted_allele", "other_allele")]
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks, pa.string()).combine_chunks().dictionary_encode()
    spellings = [allele.upper() for allele in encoded.dictionary.to_pylist()]
    numbers = dict.fromkeys(UNKNOWN_ALLELES, 0)

    def per_row(values: list[int]) -> NDArray[np.int32]:
        return np.array(values, np.int32)[to_numpy(encoded.indices, np.int32)].reshape(4, -1)

    alleles = per_row([numbers.setdefault(allele, len(numbers)) for allele in spellings])
    opposite = per_row([numbers.setdefault(reverse_complement(allele), len(numbers)) for allele in spellings])
    lengths = per_row([len(allele) for allele in spellings])
    known = alleles > 0
    coded = (known & (per_row([is_bases(allele) for allele in spellings]) == 0)).any(axis=0)
    unchecked = ~known[:2].any(axis=0) | ~known[2:].any(axis=0)
    return Comparison(
        np.where(unchecked, 1, _orientation(alleles[:2], alleles[2:])).astype(np.int8),
        np.where(unchecked | coded, 0, _orientation(alleles[:2], opposite[2:])).astype(np.int8),
        known.all(axis=0),
        unchecked,
        ~coded & (lengths > 1).any(axis=0),
        coded,
    )


def _orientation(wanted: NDArray[np.int32], offered: NDArray[np.int32]) -> NDArray[np.int64]:
    def agreeing(theirs: NDArray[np.int32]) -> NDArray[np.int64]:
        both = (wanted > 0) & (theirs > 0)
        return np.where((both & (wanted != theirs)).any(axis=0), -1, both.sum(axis=0))

    straight, crossed = agreeing(offered), agreeing(offered[::-1])
    return np.where(crossed > straight, -1, straight >= 0)
