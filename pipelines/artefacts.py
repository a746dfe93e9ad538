"""DeepBipolar's two experiments, which ask whether a model has learned something spread over the whole genome.

Like a study, this holds test labels beside models. Nothing is chosen on them, and no model is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.candidate import Candidate
from pipelines.checked import Checked
from pipelines.data.arrangement import canonical_order, counts_major_allele
from pipelines.data.cohort import Cohort
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, Indices
from pipelines.data.roles import Subjects
from pipelines.evaluation.metrics import Scored
from pipelines.fitting import fit_recipe
from pipelines.model import Prediction
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.split import Split, draw_test_sets, groups_of

WINDOWS = ("first", "random", "last")
ALL, OWN, OTHER = "all", "same chromosomes", "other chromosomes"


@dataclass(frozen=True, eq=False)
class Arm:
    """One candidate under one condition."""

    condition: str
    candidate: str
    offered: int
    """Variants that the recipe could choose from."""
    used: int
    test: Scored


@dataclass(frozen=True, eq=False)
class Experiments:
    """All conditions share one split."""

    subjects: Subjects
    recipe: Recipe
    split: Split
    seed: int

    @classmethod
    def on(cls, checked: Checked, recipe: Recipe, seed: int) -> "Experiments":
        """Covariates are left out: they would predict under every condition."""
        subjects = replace(checked.subjects, cohort=replace(checked.subjects.cohort, covariates={}))
        (test,) = draw_test_sets(subjects, recipe.split, None, seed)
        return cls(
            subjects,
            recipe.model_copy(update={"baselines": False}),
            checked.split_around(test, recipe.split, seed),
            seed,
        )

    def windows(self, size: int, runtime: Runtime) -> list[Arm]:
        """The recipe on all variants, and on the first, random and last `size` of each chromosome."""
        features = self.subjects.cohort.features
        conditions = {ALL: np.arange(len(features)), **window_columns(features, size, self.seed)}
        return [
            self._arm(name, candidate, len(columns), self._predict(candidate))
            for index, (name, columns) in enumerate(conditions.items())
            for candidate in self._fit(columns, runtime.part(index / len(conditions), (index + 1) / len(conditions)))
        ]

    def chromosomes(self, trained: Sequence[str], tested: Sequence[str], runtime: Runtime) -> list[Arm]:
        """The recipe on the chromosomes `trained`. Test rows are scored on those, and on stand-ins from `tested`."""
        cohort = self.subjects.cohort
        own, pool = _columns_on(cohort.features, trained), cohort.take_columns(_columns_on(cohort.features, tested))
        arms = []
        for candidate in self._fit(own, runtime):
            disguised = stand_ins(candidate.columns_of(cohort), pool, self.split)
            arms.append(self._arm(OWN, candidate, len(own), self._predict(candidate)))
            arms.append(self._arm(OTHER, candidate, len(pool.features), candidate.model.predict_aligned(disguised)))
        return arms

    def _fit(self, columns: Indices, runtime: Runtime) -> list[Candidate]:
        training = self.split.training(self.subjects, self.seed, pooled=self.recipe.searches).take_columns(columns)
        return list(fit_recipe(self.recipe, training, runtime).candidates.values())

    def _predict(self, candidate: Candidate) -> Prediction:
        return candidate.model.predict_aligned(candidate.columns_of(self.subjects.cohort).take_rows(self.split.test))

    def _arm(self, condition: str, candidate: Candidate, offered: int, prediction: Prediction) -> Arm:
        rows = self.split.test
        test = Scored.of(prediction, self.subjects.labels[rows], groups_of(self.subjects)[rows], binary=True)
        return Arm(condition, candidate.model.name, offered, len(candidate.model.features), test)


def window_columns(features: Features, size: int, seed: int) -> dict[str, Indices]:
    """By window, up to `size` columns of each chromosome. Unplaced variants count as one more."""
    order = canonical_order(features)
    runs = np.split(order, np.flatnonzero(np.diff(features.chromosomes[order])) + 1)
    random = np.random.default_rng(seed)
    picks = [(run[:size], random.permutation(run)[:size], run[-size:]) for run in runs]
    return {name: np.sort(np.concatenate(parts)) for name, parts in zip(WINDOWS, zip(*picks, strict=True), strict=True)}


def _columns_on(features: Features, chromosomes: Sequence[str]) -> Indices:
    return np.flatnonzero(np.isin(features.chromosome_names, chromosomes)[features.chromosomes])


def stand_ins(own: Cohort, pool: Cohort, split: Split) -> Cohort:
    """The test rows of `own`, with each variant's calls replaced by those of a variant of `pool`.

    It has about the same minor allele frequency in the training rows, and its minor allele takes the place of the
    variant's. An excess of rare or heterozygous calls in one group then looks to a model as it did in training.
    """
    pool = pool.take_columns(canonical_order(pool.features))
    wanted, offered = (
        np.round(1 - np.abs(np.nan_to_num(cohort.matrix.take_rows(split.train).means()) - 1), 9)
        for cohort in (own, pool)
    )
    order = canonical_order(own.features)
    needs, ranked = order[np.argsort(wanted[order], kind="stable")], np.argsort(offered, kind="stable")
    # Neighbours move up, or at the top down, so that no variant stands in twice while the pool lasts.
    steps = np.arange(len(needs))
    places = np.maximum.accumulate(np.searchsorted(offered[ranked], wanted[needs]) - steps)
    places = np.maximum(0, np.minimum(places, len(ranked) - len(needs)) + steps)
    chosen = pool.matrix.take_columns(ranked[places][np.argsort(needs)])
    major = [counts_major_allele(matrix.take_rows(split.train).dense()) for matrix in (own.matrix, chosen)]
    values = chosen.take_rows(split.test).dense()
    return replace(own.take_rows(split.test), matrix=DenseMatrix.of(np.where(major[0] != major[1], 2 - values, values)))
