"""Selecting the variants that joint mutual information picks in enough folds of the training rows."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from pipelines.data.arrangement import canonical_order
from pipelines.data.cohort import Cohort
from pipelines.data.matrix import Indices, PackedMatrix
from pipelines.data.training import Labels, Training
from pipelines.errors import InputError
from pipelines.findings import Finding, Row
from pipelines.fitted.scaling import Scaling
from pipelines.inner_folds import inner_folds
from pipelines.runtime import Runtime
from pipelines.steps.step import Branch, Step

_LISTED = 25


@dataclass(frozen=True)
class Thresholds:
    """For at least 1 vote, at least 2, and so on."""

    n_variants: list[int]
    auc: list[float] | None
    chosen: int


@dataclass(frozen=True, eq=False)
class _Ballot:
    ranks: NDArray[np.float32]
    """(folds, columns): when each fold picked each column, from 1; NaN if it did not."""
    columns: Indices
    """Those that any fold picked, ascending."""

    @property
    def votes(self) -> Indices:
        return np.count_nonzero(~np.isnan(self.ranks), axis=0)

    def passing(self, votes: int, out_of: int) -> Indices:
        return self.columns[self.votes * out_of >= votes * len(self.ranks)]


class JmiSelection(Step):
    kind: Literal["jmi"] = "jmi"
    selects: ClassVar[bool] = True
    picks: int = Field(1000, ge=1, le=10_000)
    """Variants that each fold picks."""
    voting_folds: int = Field(5, ge=2, le=20)
    """Each fold votes for what is picked on the training rows outside it."""
    min_votes: int | None = Field(None, ge=1)
    """Votes that a variant needs. Unset, it is chosen by cross-validating the whole vote in the training rows."""
    threshold_folds: int = Field(3, ge=2, le=20)
    """Folds of that cross-validation."""

    @model_validator(mode="after")
    def _votes_can_be_had(self) -> Self:
        if (self.min_votes or 0) > self.voting_folds:
            raise ValueError(f"min_votes is {self.min_votes}, but only {self.voting_folds} folds vote")
        return self

    def check(self, cohort: Cohort) -> None:
        if cohort.features.kind != "variant":
            raise InputError("JMI selection needs genotypes, and the data hold expression levels. Use another recipe.")

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        # Ties go to the earlier column, so the columns are put in an order that no file has a say in.
        training = training.take_columns(canonical_order(training.cohort.features))
        genotypes, status = training.cohort.genotypes(), np.minimum(training.labels, 1)
        own_share = 1 if self.min_votes else 1 / self.threshold_folds
        ballot = self._vote(genotypes, status, training.groups, training.seed, runtime.part(0, own_share))
        voters = len(ballot.ranks)
        sizes = [len(ballot.passing(votes, voters)) for votes in range(1, voters + 1)]
        possible = [votes for votes, size in enumerate(sizes, 1) if size]
        auc = None
        if self.min_votes:
            chosen = -(-self.min_votes * voters // self.voting_folds)
        elif sizes[possible[-1] - 1] == sizes[0]:
            chosen = possible[-1]
        else:
            auc = self._cross_validate(genotypes, status, training, voters, runtime.part(own_share, 1))
            chosen = max(zip(auc, possible, strict=False))[1]
        findings = self._describe(Thresholds(sizes, auc, chosen)), _leading_variants(ballot, training.cohort)
        return [Branch(training.take_columns(ballot.passing(chosen, voters)), findings=findings)]

    def _vote(self, genotypes: PackedMatrix, status: Labels, groups: Indices, seed: int, runtime: Runtime) -> _Ballot:
        from pipelines.stats.jmi import greedy_jmi

        folds = inner_folds(status, groups, self.voting_folds, seed)
        picks = [
            greedy_jmi(genotypes.take_rows(rows), status[rows], self.picks, _share(runtime, fold, len(folds)))
            for fold, (rows, _) in enumerate(folds)
        ]
        columns = np.unique(picks)
        ranks = np.full((len(folds), len(columns)), np.nan, np.float32)
        for own, picked in zip(ranks, picks, strict=True):
            own[np.searchsorted(columns, picked)] = np.arange(1, len(picked) + 1)
        return _Ballot(ranks, columns)

    def _cross_validate(
        self, genotypes: PackedMatrix, status: Labels, training: Training, voters: int, runtime: Runtime
    ) -> list[float]:
        """The AUC of each threshold, on rows that had no part in the vote.

        The voting folds cannot serve: every row is seen by all voters but one, which favours keeping more noise.
        """
        from sklearn.metrics import roc_auc_score

        folds = inner_folds(status, training.groups, self.threshold_folds, training.seed + 1)
        scores = np.zeros((voters, len(status)))
        for fold, (rows, left_out) in enumerate(folds):
            part = _share(runtime, fold, len(folds))
            ballot = self._vote(genotypes.take_rows(rows), status[rows], training.groups[rows], training.seed, part)
            with runtime.timed("jmi_threshold"):
                for votes, own in enumerate(scores, 1):
                    if len(columns := ballot.passing(votes, voters)):
                        values = genotypes.take_columns(columns).dense()
                        own[left_out] = _ridge_scores(values[rows], status[rows], values[left_out])
        # People with the same genotypes must tie, whichever way the counted allele makes their sums round.
        return [float(roc_auc_score(status, own)) for own in scores.round(9)]

    def _describe(self, thresholds: Thresholds) -> Finding:
        voters = len(thresholds.n_variants)
        text = (
            f"Each of {voters} folds of the training rows picked up to {self.picks:,} variants by joint mutual "
            f"information, and the {thresholds.n_variants[thresholds.chosen - 1]:,} with {thresholds.chosen} or more "
            "votes were kept."
        )
        if thresholds.auc:
            text += (
                " To choose that threshold, the whole vote was repeated on parts of the training rows, and a ridge"
                " model of each selection scored the rest. That AUC compares thresholds; it is not the model's."
            )
        table: list[Row] = [
            {
                "votes": votes,
                "weight": votes / voters,
                "variants": size,
                **({"inner AUC": thresholds.auc[votes - 1]} if thresholds.auc else {}),
                "chosen": votes == thresholds.chosen,
            }
            for votes, size in enumerate(thresholds.n_variants, 1)
        ]
        return Finding("JMI selection", text, table, thresholds)


def _share(runtime: Runtime, index: int, count: int) -> Runtime:
    return runtime.part(index / count, (index + 1) / count)


def _ridge_scores(values: NDArray[np.float32], status: Labels, others: NDArray[np.float32]) -> NDArray[np.float64]:
    """Centred predictions for `others`. The penalty is that of GBLUP at a heritability of a half."""
    from sklearn.linear_model import Ridge

    scaling = Scaling.standard(values)
    return scaling.apply(others) @ Ridge(values.shape[1]).fit(scaling.apply(values), status).coef_


def _leading_variants(ballot: _Ballot, cohort: Cohort) -> Finding:
    votes, mean_ranks = ballot.votes, np.nanmean(ballot.ranks, axis=0)
    leading = np.lexsort((mean_ranks, -votes))[:_LISTED]
    features = cohort.features.take(ballot.columns[leading])
    places = zip(features.texts("id"), features.texts("chrom"), features.positions.tolist(), leading, strict=True)
    table = [
        {"id": name, "chrom": chrom, "pos": pos, "votes": int(votes[at]), "mean rank": float(mean_ranks[at])}
        for name, chrom, pos, at in places
    ]
    return Finding("Leading JMI picks", "By votes, then by how early the folds picked them.", table)
