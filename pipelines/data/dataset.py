"""Everything read from a user's files, before a job says what each column is for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pipelines.data.cohort import Cohort, Texts
from pipelines.data.pairs import Pairs

TABLE_FORMAT = "table"
"""The format of DATA in which a column's role is not fixed, so that a job may name any column."""
_MOST_LISTED_VALUES = 12


@dataclass(frozen=True, eq=False)
class Trait:
    """A per-sample column, as text, in the cohort's order; None where the sample is not in its file."""

    values: Texts
    file: str
    """The file's name, for messages."""
    plink_coded: bool = False
    """From a .fam, .psam or .ped, where 0 means missing."""
    in_data: bool = False
    """From DATA itself, not from a phenotype table."""
    unmatched: Mapping[str, int] = field(default_factory=dict)
    """How often each value occurs in the file's rows that are no sample's. Empty if there are many values."""

    def classes(self) -> dict[str, int]:
        """How often each value occurs. Empty for measurements and ids, whose values are many or hardly repeat."""
        counts = Counter(filter(None, self.values))
        return dict(counts.most_common()) if len(counts) <= min(_MOST_LISTED_VALUES, counts.total() / 2) else {}


@dataclass(frozen=True, eq=False)
class Dataset:
    cohort: Cohort
    traits: Mapping[str, Trait] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What was recoded or skipped on reading, with counts."""
    format: str = "memory"
    relatives: Pairs | None = None
    """From a relationship matrix that came with the data."""

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))

    def summary(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "samples": len(self.cohort.samples),
            "features": len(self.cohort.features),
            "feature_kind": self.cohort.features.kind,
            "columns": list(self.traits),
            "column_values": {name: counts for name, trait in self.traits.items() if (counts := trait.classes())},
            "notes": list(self.notes),
        }
