"""Counts or intensities as logs, with each sample's library size divided out."""

from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.fitted.form import Form, Values


@dataclass(frozen=True, eq=False)
class LogLevels(Form):
    """`log2(level / size + 1)` of some inputs, where a negative level counts as 0; then the covariates.

    A sample's size is its median ratio to the training rows over a fixed panel, so no other sample is needed.
    """

    n_features: int
    """Later inputs are covariates."""
    genes: Indices
    panel: Indices
    typical: Values
    """The training rows' median level of each gene of the panel."""

    def __post_init__(self) -> None:
        used = np.append(self.genes, self.panel)
        in_range = ((used >= 0) & (used < self.n_features)).all()
        if not in_range or self.typical.shape != self.panel.shape or not (self.typical > 0).all():
            raise ValueError("the arrays of a LogLevels do not fit each other")

    def sizes(self, values: Values) -> Values:
        """1 for a sample in which the panel shows nothing."""
        ratios = np.ma.masked_invalid(np.maximum(values[:, self.panel], 0) / self.typical)
        if not ratios.size:
            return np.ones(len(values))
        medians, means = np.ma.median(ratios, axis=1).filled(0), ratios.mean(axis=1).filled(0)
        # In a very shallow library most counts are 0.
        return np.where(medians > 0, medians, np.where(means > 0, means, 1))

    def apply(self, values: Values) -> Values:
        logs = np.log2(np.maximum(values[:, self.genes], 0) / self.sizes(values)[:, None] + 1)
        return np.hstack([logs, values[:, self.n_features :]], dtype=np.float32)

    def narrowed(self, genes: Indices) -> tuple[Indices, "LogLevels"]:
        """The inputs that it takes to give only `genes`, and the form that reads just those."""
        inputs = np.union1d(genes, self.panel)
        genes, panel = np.searchsorted(inputs, genes), np.searchsorted(inputs, self.panel)
        return inputs, replace(self, n_features=len(inputs), genes=genes, panel=panel)
