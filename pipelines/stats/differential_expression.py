"""Which features differ between two or more classes: a one-way analysis of variance of each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.matrix import Indices, Matrix, PackedMatrix
from pipelines.data.training import Labels
from pipelines.findings import Finding
from pipelines.schema import Fraction, Settings
from pipelines.threads import for_each_block

Floats = NDArray[np.float64]

_CELLS_PER_BLOCK = 1 << 19
_GENES_SHOWN = 20
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Differences:
    f: Floats
    """NaN for a feature that was not tested."""
    p: Floats
    n_discoveries: int
    """How many pass the false discovery rate."""
    selected: Indices
    """Strongest first."""

    def finding(self, cohort: Cohort) -> Finding:
        top = self.selected[:_GENES_SHOWN]
        rows = zip(cohort.features.take(top).texts("id"), self.f[top].tolist(), self.p[top].tolist(), strict=True)
        text = (
            f"On training rows, {np.isfinite(self.f).sum():,} of {len(self.f):,} features could be tested, "
            f"{self.n_discoveries:,} pass the false discovery rate, and {len(self.selected):,} go on. "
            "The test takes samples as independent, so repeated samples of a donor make p too small."
        )
        return Finding("Differential expression", text, [{"id": name, "F": f, "p": p} for name, f, p in rows])


class Screen(Settings):
    fdr: Fraction = 0.05
    """Genes that pass this Benjamini-Hochberg false discovery rate go on."""
    min_genes: int = Field(500, ge=1, le=20_000)
    """If fewer pass, this many of the strongest go on."""
    max_genes: int = Field(1000, ge=1, le=20_000)
    """If more pass, this many of the strongest go on. It overrules `min_genes`."""
    max_missing: Fraction = 0.2
    """A gene that a larger share of the training rows lack is not tested."""

    def select(self, matrix: Matrix, labels: Labels) -> Differences:
        f, p = analyse_variance(matrix, labels, self.max_missing)
        ranked = np.lexsort([-f, p])[: np.isfinite(f).sum()]
        passing = np.flatnonzero(p[ranked] * len(ranked) <= self.fdr * np.arange(1, len(ranked) + 1))
        found = int(passing.max(initial=-1)) + 1
        return Differences(f, p, found, ranked[: min(max(found, self.min_genes), self.max_genes)])


def analyse_variance(matrix: Matrix, labels: Labels, max_missing: float = 1.0) -> tuple[Floats, Floats]:
    """Each feature's F and p, on the samples that have it. NaN if it is constant or too few have it."""
    from scipy.special import fdtrc

    counts, sums, squares = _class_sums(matrix, labels)
    n, present = counts.sum(axis=1), (counts > 0).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        of_mean = sums.sum(axis=1) ** 2 / n
        total, between = squares - of_mean, np.maximum((sums**2 / np.maximum(counts, 1)).sum(axis=1) - of_mean, 0)
        f = between / (present - 1) / (np.maximum(total - between, _ROUNDING * total) / (n - present))
    testable = (total > _ROUNDING * squares) & (present > 1) & (n > present)
    f = np.where(testable & (len(labels) - n <= max_missing * len(labels)), f, np.nan)
    return f, fdtrc(present - 1, n - present, f)


def _class_sums(matrix: Matrix, labels: Labels) -> tuple[Floats, Floats, Floats]:
    """(features, classes) numbers and sums of values, and each feature's sum of squares."""
    if isinstance(matrix, PackedMatrix):
        calls = matrix.counts(labels)
        zeros, ones, twos = (calls[:, :, dosage].astype(np.float64) for dosage in range(3))
        return zeros + ones + twos, ones + 2 * twos, (ones + 4 * twos).sum(axis=1)
    membership = np.eye(labels.max() + 1)[labels]
    counts, sums = np.empty((2, matrix.shape[1], membership.shape[1]))
    squares = np.empty(matrix.shape[1])

    def add_up(block: slice) -> None:
        values = matrix.take_columns(block).dense().T.astype(np.float64)
        # Any shift gives the same F, and this one keeps the squares from swamping a small variance.
        values -= np.fmin.reduce(values, axis=1, keepdims=True)
        missing = np.isnan(values)
        values[missing] = 0
        counts[block] = np.einsum("fs,sc->fc", 1.0 - missing, membership)
        sums[block] = np.einsum("fs,sc->fc", values, membership)
        squares[block] = np.einsum("fs,fs->f", values, values)

    for_each_block(add_up, matrix.shape[1], _CELLS_PER_BLOCK // len(labels) + 1)
    return counts, sums, squares
