"""People and what was measured on them. A cohort holds no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.data.call_quality import CallQuality
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import Matrix, PackedMatrix, Selector
from pipelines.errors import InputError

if TYPE_CHECKING:
    from pipelines.data.covariates import CovariateColumn

Texts = NDArray[np.object_]
MALE, FEMALE = 1, 2


def as_texts(values: Sequence[Any] | NDArray[Any]) -> Texts:
    return np.array(values, dtype=object)


@dataclass(frozen=True, eq=False)
class Samples:
    """The columns of a .fam file but the last. Unknown is "0", or 0 for sex."""

    id: Texts
    family: Texts
    father: Texts
    mother: Texts
    sex: NDArray[np.int8]

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        unknown = as_texts([UNKNOWN] * len(ids))
        return cls(as_texts(ids), unknown, unknown, unknown, np.zeros(len(ids), np.int8))

    def __len__(self) -> int:
        return len(self.id)

    def take(self, rows: Selector) -> "Samples":
        return Samples(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class Cohort:
    samples: Samples
    features: Features
    matrix: Matrix
    covariates: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """By name: floats with NaN for missing, or texts (categories) with None for missing."""
    call_quality: CallQuality | None = None
    """Of the VCF or BCF files as a whole, whichever rows and columns are in view. Only for reports."""
    coding: "tuple[CovariateColumn, ...] | None" = None
    """Fixes how the covariates become numbers, so that models fitted on different rows take the same inputs."""

    def __post_init__(self) -> None:
        if self.matrix.shape != (len(self.samples), len(self.features)):
            raise InputError(
                f"{len(self.samples)} samples and {len(self.features)} features "
                f"do not fit a matrix of shape {self.matrix.shape}."
            )

    def take_rows(self, rows: Selector) -> "Cohort":
        covariates = {name: values[rows] for name, values in self.covariates.items()}
        return replace(self, samples=self.samples.take(rows), matrix=self.matrix.take_rows(rows), covariates=covariates)

    def take_columns(self, columns: Selector) -> "Cohort":
        return replace(self, features=self.features.take(columns), matrix=self.matrix.take_columns(columns))

    def genotypes(self) -> PackedMatrix:
        """Hard calls. For dosages they are worked out on each call, so keep the result."""
        if self.features.kind != "variant":
            raise InputError("This method needs genotypes, and the data hold expression levels.")
        return self.matrix.hard_calls()
