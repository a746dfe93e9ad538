"""What is kept of a VCF's quality fields: small histograms, and the filters that it was read with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MEASURES = ("GQ", "DP", "MQ", "QD")
"""Two fields of a call, then two of a record's INFO."""
BINS = 151


@dataclass(frozen=True, eq=False)
class CallQuality:
    filters: Mapping[str, int | bool | str]
    """The reader's settings, by name."""
    histograms: NDArray[np.int64]
    """(`MEASURES`, `BINS`) counts before any GQ or DP filter, by whole value; the last bin holds all higher ones.

    For all but small files they are estimated from a part of the records.
    """

    @classmethod
    def joined(cls, parts: Iterable["CallQuality | None"]) -> "CallQuality | None":
        """Of files that were read together, and so with the same filters."""
        known = [part for part in parts if part is not None]
        return cls(known[0].filters, np.sum([part.histograms for part in known], axis=0)) if known else None

    def counts(self, measure: str) -> NDArray[np.int64]:
        return self.histograms[MEASURES.index(measure)]

    def share_below(self, measure: str, limit: int) -> float | None:
        """None if the histogram does not reach `limit`."""
        counts = self.counts(measure)
        return float(counts[:limit].sum() / counts.sum()) if limit < BINS else None
