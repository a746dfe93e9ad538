"""The cells of multi-locus genotype tables as inputs, so that a linear layer after it is a look-up table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Form, Values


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
        counts = np.nansum(genotype_shares(dosages), axis=0)
        return cls(tables, counts / np.maximum(1, counts.sum(axis=1, keepdims=True)))

    def apply(self, values: Values) -> Values:
        shares = genotype_shares(values[:, : len(self.frequencies)])
        shares = np.where(np.isnan(shares), self.frequencies, shares)
        outputs = []
        for table in self.tables:
            cells = np.ones((len(values), 1))
            for variant in table:
                cells = (cells[:, :, None] * shares[:, variant, None, :]).reshape(len(values), 3 * cells.shape[1])
            outputs.append(cells)
        return np.hstack([*outputs, values[:, len(self.frequencies) :]])


def genotype_shares(dosages: Values) -> Values:
    return np.maximum(0, 1 - np.abs(np.clip(dosages, 0, 2)[:, :, None] - np.arange(3.0)))
