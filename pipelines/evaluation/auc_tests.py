"""Tests of the AUC: against chance, and against another model's on the same people.

Only people of the same test set are ranked against each other. Folds' models differ in their intercepts, and a fold
with few cases is scored by a model that saw many, so that pooled ranks put a constant model below 0.5.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr, stdtrit

from pipelines.evaluation.metrics import Scored, centred_ranks, pairs_won
from pipelines.evaluation.shares import Z_95
from pipelines.fitted.form import Values

FEWEST_OF_A_CLASS = 5
"""With fewer, an AUC says nothing."""
FOLDS_INFLATION = 2.0
"""Of the variance, with several test sets. Two people in different folds each train the model that scores the other;
where models fit noise, each pair then counts twice, which doubles the variance of independent rows."""


@dataclass(frozen=True)
class Gain:
    """A difference in AUC, with its 95% interval and two-sided p."""

    difference: float
    low: float
    high: float
    p: float

    @property
    def shown(self) -> bool:
        return self.low > 0


@dataclass(frozen=True, eq=False)
class Ranking:
    """How one model orders the test rows. Arrays are (classes judged, samples), the test sets one after another."""

    auc: float
    members: NDArray[np.bool_]
    influence: Values
    """Each sample's part in the error of the AUC (DeLong et al. 1988), summed over the classes."""
    residuals: Values
    """Membership less its mean in the test set."""
    ranks: Values
    """Centred in the test set, and scaled so that the sum of `residuals * ranks` is the AUC less 0.5."""
    group_of: NDArray[np.int64]
    test_sets: int

    @classmethod
    def of(cls, parts: Sequence[Scored]) -> "Ranking | None":
        """From one `Scored` per test set. None if no set holds two classes."""
        parts = [part for part in parts if len(np.unique(part.labels)) > 1]
        if not parts:
            return None
        pooled = Scored.pooled(parts)
        by_class = [_one_class(parts, label) for label in pooled.judged_classes]
        aucs, members, influence, residuals, ranks = (np.array(column) for column in zip(*by_class, strict=True))
        group_of = np.unique(pooled.groups, return_inverse=True)[1]
        return cls(
            float(aucs.mean()), members, influence.mean(axis=0), residuals, ranks / len(aucs), group_of, len(parts)
        )

    @property
    def fewest(self) -> int:
        """The rarer of cases and controls; of several classes, the size of the second largest."""
        sizes = self.members.sum(axis=1)
        return int(min(sizes[0], len(self.group_of) - sizes[0]) if len(sizes) == 1 else np.sort(sizes)[-2])

    @property
    def variance(self) -> float:
        """Of the AUC, for these fitted models."""
        return max(variance for variance, _ in self._variances(self.influence))

    def over_chance(self) -> Gain:
        """A randomisation test, which stays valid where few rows happen to be ordered perfectly.

        It is never bolder than Mann and Whitney's, which is the same test with everybody in one group.
        """
        variance = max(self._null_variance(groups) for groups in (self.group_of, np.zeros_like(self.group_of)))
        error = (self._inflation * variance) ** 0.5
        difference = self.auc - 0.5
        if error == 0:
            return Gain(0, 0, 0, 1)
        reach = Z_95 * error
        p = float(2 * ndtr(-abs(difference) / error))
        return Gain(difference, max(difference - reach, -0.5), min(difference + reach, 0.5), p)

    def over(self, other: "Ranking") -> Gain:
        """DeLong's paired test, on samples and on whole groups (Obuchowski 1997); the weaker result counts."""
        difference, reach, p = self.auc - other.auc, 0.0, 0.0
        for variance, freedom in self._variances(self.influence - other.influence):
            error = (self._inflation * variance) ** 0.5
            reach = max(reach, float(stdtrit(freedom, 0.975)) * error)
            p = max(p, float(2 * stdtr(freedom, -abs(difference) / error)) if error else float(difference == 0))
        return Gain(difference, max(difference - reach, -other.auc), min(difference + reach, 1 - other.auc), p)

    @property
    def _inflation(self) -> float:
        return FOLDS_INFLATION if self.test_sets > 1 else 1

    def _null_variance(self, group_of: NDArray[np.int64]) -> float:
        """Of the AUC, were labels exchanged inside each group and the sign of each group's mean flipped."""
        sizes = np.bincount(group_of)
        between, within = np.zeros(len(sizes)), np.zeros(len(sizes))
        for pair in zip(self.residuals, self.ranks, strict=True):
            means = [np.bincount(group_of, values) / sizes for values in pair]
            spreads = [
                np.bincount(group_of, (values - mean[group_of]) ** 2) for values, mean in zip(pair, means, strict=True)
            ]
            between += sizes * means[0] * means[1]
            # Adding the classes' standard deviations bounds their covariance.
            within += np.sqrt(spreads[0] * spreads[1] / np.maximum(sizes - 1, 1))
        return float(between @ between + within @ within)

    def _variances(self, influence: Values) -> list[tuple[float, int]]:
        """With their degrees of freedom."""
        freedom = max(1, self.fewest - 1)
        variances = [(float(influence @ influence), freedom)]
        sizes = np.bincount(self.group_of)
        # Where each test set is one group, what its members share has no part in their order.
        if self.test_sets < len(sizes) < len(influence):
            sums = np.bincount(self.group_of, influence)
            variances.append((float(sums @ (sums / (1 - sizes / len(influence)))), min(freedom, len(sizes) - 1)))
        return variances


def _one_class(parts: Sequence[Scored], label: int) -> tuple[float, NDArray[np.bool_], Values, Values, Values]:
    """A test set weighs as in van Elteren's stratified test: its pairs over its size."""
    members = np.concatenate([part.labels == label for part in parts])
    won = np.concatenate([pairs_won(part.probabilities[:, label], part.labels == label) for part in parts])
    set_of = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
    size, positives = np.bincount(set_of)[set_of], np.bincount(set_of, members)[set_of]
    opponents = np.where(members, size - positives, positives)
    pair_weight = 1 / size / (opponents / size)[members].sum()
    auc = float(np.average(won[members] / np.maximum(opponents[members], 1), weights=(opponents / size)[members]))
    side = np.where(members, members.sum(), (~members).sum())
    influence = pair_weight * (won - auc * opponents) * np.sqrt(side / np.maximum(side - 1, 1))
    ranks = np.concatenate([centred_ranks(part.probabilities[:, label]) for part in parts])
    return auc, members, influence, members - positives / size, pair_weight * ranks
