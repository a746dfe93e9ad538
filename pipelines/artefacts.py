"""DeepBipolar's two experiments, which ask whether a model has learned something spread over the whole genome.

Like a study, this holds test labels beside models. Nothing is chosen on them, and no model is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from statistics import median

import numpy as np

from pipelines.candidate import Candidate
from pipelines.checked import Checked
from pipelines.data.alleles import Mask
from pipelines.data.arrangement import canonical_order, counts_major_allele
from pipelines.data.cohort import Cohort
from pipelines.data.features import Features
from pipelines.data.matrix import DenseMatrix, Indices, Matrix
from pipelines.data.roles import Subjects
from pipelines.evaluation.metrics import Scored
from pipelines.fitting import fit_recipe
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.split import Rows, Split, draw_test_sets, groups_of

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
    tests: Sequence[Scored]
    """One for each test set."""

    @cached_property
    def test(self) -> Scored:
        return Scored.pooled(list(self.tests))


@dataclass(frozen=True, eq=False)
class Experiments:
    """All conditions share the same splits."""

    subjects: Subjects
    recipe: Recipe
    splits: Sequence[Split]
    seed: int

    @classmethod
    def on(
        cls, checked: Checked, recipe: Recipe, seed: int, folds: int | None = None, test_sets: Rows | None = None
    ) -> "Experiments":
        """With the test rows of `run_study`. Covariates are left out: they would predict under every condition."""
        subjects = replace(checked.subjects, cohort=replace(checked.subjects.cohort, covariates={}))
        tests = draw_test_sets(subjects, recipe.split, folds, seed, checked.of_kept(test_sets))
        splits = [checked.split_around(test, recipe.split, seed) for test in tests]
        return cls(subjects, recipe.model_copy(update={"baselines": False}), splits, seed)

    def windows(self, size: int, runtime: Runtime) -> list[Arm]:
        """The recipe on all variants, and on the first, random and last `size` of each chromosome."""
        features = self.subjects.cohort.features
        conditions = {ALL: np.arange(len(features)), **window_columns(features, size, self.seed)}

        def arms(split: Split, part: Runtime) -> list[Arm]:
            return [
                self._arm(name, len(columns), candidate, split)
                for (name, columns), own in zip(conditions.items(), part.parts("window", len(conditions)), strict=True)
                for candidate in self._fit(columns, split, own)
            ]

        return _pooled(runtime.stages("windows", arms, self.splits))

    def chromosomes(self, trained: Sequence[str], tested: Sequence[str], runtime: Runtime) -> list[Arm]:
        """The recipe on the chromosomes `trained`. Test rows are scored on those, and on stand-ins from `tested`."""
        cohort = self.subjects.cohort
        own, pool = _columns_on(cohort.features, trained), cohort.take_columns(_columns_on(cohort.features, tested))

        def arms(split: Split, part: Runtime) -> list[Arm]:
            found = []
            for candidate in self._fit(own, split, part):
                disguised = stand_ins(candidate.columns_of(cohort), pool, split)
                found.append(self._arm(OWN, len(own), candidate, split))
                found.append(self._arm(OTHER, len(pool.features), candidate, split, disguised))
            return found

        return _pooled(runtime.stages("chromosomes", arms, self.splits))

    def _fit(self, columns: Indices, split: Split, runtime: Runtime) -> list[Candidate]:
        training = split.training(self.subjects, self.seed, pooled=self.recipe.searches).take_columns(columns)
        return list(fit_recipe(self.recipe, training, runtime).candidates.values())

    def _arm(
        self, condition: str, offered: int, candidate: Candidate, split: Split, disguised: Cohort | None = None
    ) -> Arm:
        model, rows = candidate.model, split.test
        prediction = model.predict_aligned(disguised or candidate.columns_of(self.subjects.cohort).take_rows(rows))
        test = Scored.of(prediction, self.subjects.labels[rows], groups_of(self.subjects)[rows], binary=True)
        return Arm(condition, model.name, offered, len(model.features), [test])


def _pooled(by_split: Sequence[Sequence[Arm]]) -> list[Arm]:
    """Of the candidates that were fitted in every split."""
    alike: dict[tuple[str, str], list[Arm]] = {}
    for arm in chain.from_iterable(by_split):
        alike.setdefault((arm.condition, arm.candidate), []).append(arm)
    return [
        replace(arms[0], used=round(median(arm.used for arm in arms)), tests=[arm.test for arm in arms])
        for arms in alike.values()
        if len(arms) == len(by_split)
    ]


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
    major = [_counts_major_allele(matrix.take_rows(split.train)) for matrix in (own.matrix, chosen)]
    values = chosen.take_rows(split.test).dense()
    return replace(own.take_rows(split.test), matrix=DenseMatrix.of(np.where(major[0] != major[1], 2 - values, values)))


def _counts_major_allele(matrix: Matrix) -> Mask:
    """The means settle all but ties, so that only those are unpacked."""
    means = matrix.means()
    major, tied = means > 1, np.isclose(means, 1, rtol=0)
    major[tied] = counts_major_allele(matrix.take_columns(tied).dense())
    return major
