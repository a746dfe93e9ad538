"""What a cohort's columns are: variants with their place and alleles, or genes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.data.arrow import from_numpy, to_numpy
from pipelines.data.matrix import Selector

FeatureKind = Literal["variant", "expression"]
SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("chrom", pa.string()),
        ("pos", pa.int64()),
        ("counted_allele", pa.string()),
        ("other_allele", pa.string()),
    ]
)
UNKNOWN = "0"
"""PLINK's mark for an unknown chromosome or allele. An unknown position is 0."""
POSITION_BITS = 40
MAX_POSITION = 2**POSITION_BITS - 1


class Inheritance(IntEnum):
    UNPLACED = 0
    AUTOSOMAL = 1
    X = 2
    Y = 3
    PSEUDOAUTOSOMAL = 4
    MITOCHONDRIAL = 5


_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_SYNONYMS = {"M": "MT", "PAR1": "XY", "PAR2": "XY", ".": UNKNOWN, "": UNKNOWN, "NA": UNKNOWN}
_INHERITANCE = {
    UNKNOWN: Inheritance.UNPLACED,
    "X": Inheritance.X,
    "Y": Inheritance.Y,
    "XY": Inheritance.PSEUDOAUTOSOMAL,
    "MT": Inheritance.MITOCHONDRIAL,
}


def normalise_chromosomes(spellings: Sequence[str]) -> list[str]:
    """One name per chromosome: `chr1` is `1`, and in human data `23` is `X`.

    A number above 26, or a 23 beside an X, shows another species, where 23 and up are autosomes.
    """
    names = [spelling.upper().removeprefix("CHR").removesuffix(".0") for spelling in spellings]
    names = [str(int(name)) if name.isdecimal() else _SYNONYMS.get(name, name) for name in names]
    if any(name.isdecimal() and int(name) > 26 for name in names) or {"23", "X"} <= set(names):
        return names
    return [_HUMAN_NUMBERS.get(name, name) for name in names]


@dataclass(frozen=True, eq=False)
class Features:
    """Columns follow `SCHEMA`, spelled as in the user's file. Values count `counted_allele`."""

    stored: pa.Table
    kind: FeatureKind = "variant"
    index: NDArray[np.int64] | None = None
    """The stored rows in view. Subsetting two million ids waits until someone reads them."""
    _shared: dict[str, Any] = field(default_factory=dict, repr=False)
    """What was derived from `stored`, for all of its views."""

    @classmethod
    def of(cls, ids: Any, kind: FeatureKind = "variant", **columns: Any) -> Self:
        """From ids and any other columns of `SCHEMA`; the rest are unknown."""
        unknown = {
            name: [0 if name == "pos" else UNKNOWN] * len(ids) for name in SCHEMA.names[1:] if name not in columns
        }
        return cls(pa.table({"id": ids, **unknown, **columns}, schema=SCHEMA), kind)

    def __len__(self) -> int:
        return self.stored.num_rows if self.index is None else len(self.index)

    def take(self, columns: Selector) -> "Features":
        if self.index is None and "rows" not in self._shared:
            self._shared["rows"] = np.arange(len(self))
        index = self._shared["rows"] if self.index is None else self.index
        return Features(self.stored, self.kind, index[columns], self._shared)

    @cached_property
    def table(self) -> pa.Table:
        if self.index is None:
            return self.stored
        # Chunk by chunk, because Arrow would join them all for each handful of rows that is looked up.
        if "batches" not in self._shared:
            batches = self.stored.to_batches()
            self._shared["batches"] = batches, np.cumsum([0, *map(len, batches)])
        batches, starts = self._shared["batches"]
        order = None if (self.index[1:] >= self.index[:-1]).all() else np.argsort(self.index)
        rows = self.index if order is None else self.index[order]
        cuts = np.searchsorted(rows, starts)
        parts = [
            batches[at].take(from_numpy(rows[cuts[at] : cuts[at + 1]] - starts[at]))
            for at in np.flatnonzero(np.diff(cuts))
        ]
        table = pa.Table.from_batches(parts, self.stored.schema)
        return table if order is None else table.take(from_numpy(np.argsort(order)))

    def texts(self, column: str) -> list[str]:
        return self.table[column].to_pylist()

    @cached_property
    def positions(self) -> NDArray[np.int64]:
        return self._in_view(to_numpy(self.stored["pos"], np.int64))

    @property
    def chromosome_names(self) -> list[str]:
        """Normalised names, numbered ones first and in order. Some may have no feature in view."""
        return self._stored_chromosomes()[0]

    @cached_property
    def chromosomes(self) -> NDArray[np.int32]:
        """Each feature's index into `chromosome_names`."""
        return self._in_view(self._stored_chromosomes()[1])

    @cached_property
    def inheritance(self) -> NDArray[np.int8]:
        """Each feature's `Inheritance`. An unfamiliar contig counts as autosomal."""
        kinds = [_INHERITANCE.get(name, Inheritance.AUTOSOMAL) for name in self.chromosome_names]
        return np.array(kinds, np.int8)[self.chromosomes]

    def genome_order(self) -> NDArray[np.int64]:
        """Indices by chromosome, then position, then place in the file."""
        return np.argsort(self.places(), kind="stable")

    def places(self) -> NDArray[np.int64]:
        """One number per chromosome and position, in genome order."""
        places = np.left_shift(self.chromosomes, POSITION_BITS, dtype=np.int64)
        places += self.positions
        return places

    def _in_view(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.index is None else values[self.index]

    def _stored_chromosomes(self) -> tuple[list[str], NDArray[np.int32]]:
        if "chromosomes" not in self._shared:
            encoded = self.stored["chrom"].dictionary_encode().combine_chunks()
            names = normalise_chromosomes(encoded.dictionary.to_pylist())
            ordered = sorted(set(names), key=lambda name: (0, int(name), "") if name.isdecimal() else (1, 0, name))
            rank = {name: place for place, name in enumerate(ordered)}
            codes = np.array([rank[name] for name in names], np.int32)[to_numpy(encoded.indices, np.int32)]
            self._shared["chromosomes"] = ordered, codes
        return self._shared["chromosomes"]
