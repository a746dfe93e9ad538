"""Splitting the cases into subtypes by K-means on their genotypes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.matrix import Indices
from pipelines.data.training import Labels, Training
from pipelines.findings import Finding, Row
from pipelines.runtime import Runtime
from pipelines.stats.selected_interactions import EpistaticTraining
from pipelines.steps.step import Branch, Step

_MOST_CHOSEN = 5
_FEWEST_CASES = 10
_MOST_DESCRIBED = 30


@dataclass(frozen=True, eq=False)
class Subtypes:
    columns: Indices
    """Stored columns of the matrix."""
    ids: tuple[str, ...]
    centres: NDArray[np.float64]
    """(subtypes, variants) mean dosages of the training cases, the largest subtype first."""

    def assign(self, cohort: Cohort) -> Labels:
        """Each sample's nearest subtype, from 1, by the calls that it has. `cohort` views the same stored matrix."""
        dosages = replace(cohort.matrix, columns=self.columns).dense()
        distances = np.array([np.nansum((dosages - centre) ** 2, axis=1) for centre in self.centres])
        return (1 + distances.round(9).argmin(axis=0)).astype(np.int8)


class SubtypeClustering(Step):
    """Relabels each case with its cluster, so that learners predict control or a subtype."""

    kind: Literal["subtypes"] = "subtypes"
    count: int | None = Field(None, ge=1, le=20)
    """K; 1 keeps the outcome binary. By default one for each significant interaction, up to 5."""

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        models = training.n_significant if isinstance(training, EpistaticTraining) else 1
        wanted = self.count or min(max(1, models), _MOST_CHOSEN)
        cases = training.cohort.take_rows(training.labels > 0)
        subtypes = _cluster(cases, wanted, training.seed) if wanted > 1 else None
        count = len(subtypes.centres) if subtypes else 1
        text = f"K is {wanted}, " + ("as given." if self.count else f"for {models} significant interactions.")
        if count < wanted:
            text += f" It was lowered to {count}, so that each subtype has {_FEWEST_CASES} training cases."
        if subtypes is None:
            return [Branch(training, findings=(Finding("Subtypes", f"{text} The outcome stays case or control."),))]
        relabelled = replace(
            training,
            labels=subtypes.assign(training.cohort) * (training.labels > 0),
            validation_labels=subtypes.assign(training.validation) * (training.validation_labels > 0),
            classes=("control", *(f"subtype {number + 1}" for number in range(count))),
        )
        text += " Below are each class's training rows, its commonest genotype and its mean dosage of each variant."
        return [Branch(relabelled, findings=(Finding("Subtypes", text, _patterns(relabelled), subtypes),))]


def _cluster(cases: Cohort, most: int, seed: int) -> Subtypes | None:
    """The largest number of clusters, up to `most`, that leaves none too small to learn."""
    from sklearn.cluster import KMeans

    dosages = cases.matrix.dense()
    filled = np.where(np.isnan(dosages), np.nan_to_num(cases.matrix.means()), dosages)
    for count in range(min(most, len(np.unique(filled, axis=0))), 1, -1):
        centres = KMeans(count, n_init=10, random_state=seed).fit(filled).cluster_centers_
        subtypes = Subtypes(cases.matrix.columns, tuple(cases.features.texts("id")), centres)
        sizes = np.bincount(subtypes.assign(cases), minlength=count + 1)[1:]
        subtypes = replace(subtypes, centres=centres[np.argsort(-sizes, kind="stable")])
        if np.bincount(subtypes.assign(cases), minlength=count + 1)[1:].min() >= _FEWEST_CASES:
            return subtypes
    return None


def _patterns(training: Training) -> list[Row]:
    described = training.cohort.take_columns(slice(_MOST_DESCRIBED))
    rows: list[Row] = []
    for label, name in enumerate(training.classes):
        members = described.matrix.take_rows(training.labels == label)
        patterns, counts = np.unique(np.nan_to_num(members.dense().round(), nan=-1), axis=0, return_counts=True)
        commonest = " ".join("." if dosage < 0 else f"{dosage:g}" for dosage in patterns[counts.argmax()])
        means = zip(described.features.texts("id"), members.means().tolist(), strict=True)
        rows.append(
            {
                "class": name,
                "samples": int(counts.sum()),
                "commonest genotype": f"{commonest} ({counts.max() / counts.sum():.0%})",
                **{f"mean {variant}": None if np.isnan(mean) else round(mean, 2) for variant, mean in means},
            }
        )
    return rows
