"""What a stored model remembers of its training cohort, to flag people for whom its figures do not hold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.data.aligned import Aligned, Floats
from pipelines.data.alleles import Mask
from pipelines.data.cohort import Texts
from pipelines.data.features import Features
from pipelines.data.fingerprints import Fingerprints
from pipelines.data.matrix import Indices

SEEN = "seen_in_training"
LEAST_FEATURES = 200
"""With fewer, one person's distance from a cohort is mostly chance."""
_DISTANCE_SDS, _COMPONENT_SDS = 4.5, 6.0


@dataclass(frozen=True, eq=False)
class Spread:
    """How far training samples lie from their mean: along each ancestry component, and in all other directions.

    The latter is what shows a population that training did not hold, since no component points at it.
    """

    means: Floats
    scales: Floats
    loadings: Floats
    """(features, components) weights of the centred values; of length 1 as weights of z-scores."""
    centres: Floats
    """Of the mean squared z-score that the components leave, then of each component."""
    limits: Floats

    def __post_init__(self) -> None:
        features, components = self.loadings.shape
        shapes = self.means.shape, self.scales.shape, self.centres.shape, self.limits.shape
        if shapes != ((features,), (features,), (components + 1,), (components + 1,)):
            raise ValueError("the ancestry's arrays do not fit each other")

    @classmethod
    def of(cls, panel: Aligned, means: Floats, scales: Floats, loadings: Floats) -> Self | None:
        zeros = np.zeros(loadings.shape[1] + 1)
        blank = cls(means, scales, loadings / np.linalg.norm(loadings * scales[:, None], axis=0), zeros, zeros)
        positions, called = blank._locate(panel)
        positions = positions[called >= LEAST_FEATURES]
        if len(positions) < 10:
            return None
        # The training samples set the means and scales, so they lie closer than their like will.
        positions[:, 0] *= (len(positions) + 1) / (len(positions) - 2 - len(zeros))
        centres, sds = positions.mean(axis=0), positions.std(axis=0, ddof=1)
        return replace(blank, centres=centres, limits=sds * np.append(_DISTANCE_SDS, zeros[1:] + _COMPONENT_SDS))

    def outside(self, panel: Aligned) -> tuple[Mask, Mask]:
        """Who is far outside, and who has enough values to tell."""
        positions, called = self._locate(panel)
        offsets = positions - self.centres
        offsets[:, 1:] = np.abs(offsets[:, 1:])
        noise = np.sqrt(len(self.means) / np.maximum(called, 1))
        checked = called >= LEAST_FEATURES
        return checked & (offsets > self.limits * noise[:, None]).any(axis=1), checked

    def _locate(self, panel: Aligned) -> tuple[Floats, Indices]:
        def squares(values: NDArray[Any], run: slice) -> Floats:
            return np.nan_to_num(((values - self.means[run]) / self.scales[run]) ** 2)

        def along(weights: Floats) -> Floats:
            return panel.sum_terms(lambda values, run: np.nan_to_num((values - self.means[run]) * weights[run]))[0]

        distance, called = panel.sum_terms(squares)
        positions = np.column_stack([distance, *map(along, self.loadings.T)]) / np.maximum(called, 1)[:, None]
        positions[:, 0] -= len(self.means) * (positions[:, 1:] ** 2).sum(axis=1)
        return positions, called


@dataclass(frozen=True, eq=False)
class Reference:
    features: Features
    """Those that the model does not have itself. Columns number the model's features, then these."""
    fingerprint_columns: Indices
    fingerprints: Fingerprints
    spread_columns: Indices
    spread: Spread | None

    def flag(self, aligned: Aligned, ids: Texts) -> tuple[dict[str, Mask], list[str]]:
        """Samples by flag, and what could not be checked."""
        seen, doubtful = self.fingerprints.recognise(aligned.take_columns(self.fingerprint_columns), ids)
        flags, notes = {SEEN: seen}, []
        if doubtful.any():
            notes.append(
                f"{doubtful.sum():,} samples have a running number as id that was also used in training; "
                "the data hold too few of the training features to tell if they are the same people."
            )
        if self.spread is not None:
            outside, checked = self.spread.outside(aligned.take_columns(self.spread_columns))
            flags["ancestry_outlier" if self.features.kind == "variant" else "expression_outlier"] = outside
            if not checked.all():
                notes.append(
                    f"{(~checked).sum():,} samples were not compared with the training population: "
                    f"they have fewer than {LEAST_FEATURES} of its reference features."
                )
        return flags, notes
