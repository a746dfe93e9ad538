"""The cells of multi-locus genotype tables as inputs, so that a linear layer after it is a look-up table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Form, Values
from pipelines.threads import blocks

_CALLS_PER_BLOCK = 1 << 16


def cell_numbers(calls: Values) -> NDArray[np.int64]:
    """Each row of hard calls as a number in base 3, or -1 if one is missing."""
    return np.nan_to_num(calls @ 3.0 ** np.arange(calls.shape[1])[::-1], nan=-1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class GenotypeCells(Form):
    """For each table, the share of a sample in each of its cells; then the covariates, unchanged.

    A hard call is in one cell, a dosage between two, and a missing call in all three by their frequencies.
    """

    tables: tuple[NDArray[np.int64], ...]
    """The inputs of each table."""
    frequencies: Values
    """(variants, 3) shares of dosages 0, 1 and 2 in the training rows. Later inputs are covariates."""

    @classmethod
    def fit(cls, tables: tuple[NDArray[np.int64], ...], dosages: Values) -> "GenotypeCells":
        return cls(tables, genotype_frequencies(dosages))

    def shares(self, dosages: Values) -> Values:
        """(samples, variants, 3)."""
        shares = genotype_shares(dosages)
        return np.where(np.isnan(shares), self.frequencies, shares)

    def apply(self, values: Values) -> Values:
        shares = self.shares(values[:, : len(self.frequencies)])
        cells = [cell_shares(shares[:, table]) for table in self.tables]
        return np.hstack([*cells, values[:, len(self.frequencies) :]])


def cell_shares(shares: Values) -> Values:
    """From (samples, variants, 3) shares of genotypes to (samples, 3 ** variants) shares of their table's cells."""
    cells = np.ones((len(shares), 1))
    for variant in range(shares.shape[1]):
        cells = (cells[:, :, None] * shares[:, variant, None, :]).reshape(len(shares), 3 * cells.shape[1])
    return cells


def genotype_shares(dosages: Values) -> Values:
    return np.maximum(0, 1 - np.abs(np.clip(dosages, 0, 2)[:, :, None] - np.arange(3.0)))


def genotype_frequencies(dosages: Values) -> Values:
    """(variants, 3) shares of dosages 0, 1 and 2 among the calls; zeros for a variant with none."""
    counts = np.zeros((dosages.shape[1], 3))
    for variants in blocks(len(counts), _CALLS_PER_BLOCK // len(dosages) + 1):
        counts[variants] = np.nansum(genotype_shares(dosages[:, variants]), axis=0)
    return counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
