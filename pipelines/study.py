"""A recipe run on a cohort from start to end. Only here do test labels and a model meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pipelines.candidate import Candidate
from pipelines.checked import SHARE_OF_A_JOB, check_subjects
from pipelines.curves import under_heading
from pipelines.data.roles import Subjects
from pipelines.evaluation.classes import class_table
from pipelines.evaluation.metrics import Scored
from pipelines.findings import Finding, Row
from pipelines.fitting import Leaderboard, fit_recipe
from pipelines.learners.learner import Baseline
from pipelines.model import Model, Prediction
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.scoring.reference import remember_training
from pipelines.split import Rows, Split, draw_test_sets, groups_of

CHOSEN_PER_FOLD = "chosen-per-fold"


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate in one split."""

    split: Split
    validation: Prediction
    test: Prediction
    classes: tuple[str, ...]
    threshold: float
    n_features: int
    history: Sequence[Row]
    name: str
    by_class: Sequence[Row]
    """The confusion matrix and per-class metrics of the test rows, if the cases were split into subtypes."""
    baseline: Baseline | None = None
    """Which simple model it is, if it is one of those that every leaderboard has."""
    inner: Prediction | None = None
    """For `split.inner`, each row from an inner fold that never saw it, if the recipe ranks that way."""


@dataclass(frozen=True, eq=False)
class Tested:
    recipe: Recipe
    subjects: Subjects
    """The labelled samples that passed the checks; splits index these."""
    trials: dict[str, list[Trial]]
    """Per candidate, one trial for each test set."""
    best: str
    skipped: dict[str, str]

    @property
    def folds(self) -> int | None:
        count = len(self.trials[self.best])
        return count if count > 1 else None

    def scored(self, trials: Sequence[Trial], partition: str) -> Scored:
        """The `validation`, `inner` or `test` rows of some trials, pooled."""
        labels, groups = self.subjects.labels, groups_of(self.subjects)
        parts = [(getattr(trial, partition), getattr(trial.split, partition)) for trial in trials]
        return Scored.pooled(
            [
                Scored.of(prediction, labels[rows], groups[rows], binary=self.subjects.binary)
                for prediction, rows in parts
            ]
        )


@dataclass(frozen=True, eq=False)
class Study(Tested):
    model: Model
    """With folds, refitted with no rows held out for testing."""
    fitted_rows: Prediction
    """The model's own training rows, as it scores them."""
    findings: tuple[Finding, ...]


@dataclass(frozen=True, eq=False)
class _Kept:
    model: Model
    fitted_rows: Prediction
    findings: tuple[Finding, ...]


@dataclass(frozen=True, eq=False)
class _Result:
    """Of one split. Networks are large, so only the model that is stored outlives its split."""

    trials: dict[str, Trial]
    best: str
    skipped: dict[str, str]
    kept: _Kept | None


def run_study(
    subjects: Subjects,
    recipe: Recipe,
    runtime: Runtime | None = None,
    *,
    folds: int | None = None,
    test_sets: Rows | None = None,
    seed: int = 0,
) -> Study:
    """Check samples, split, fit the recipe outside each test set and score that set once.

    `test_sets` replaces the random split: per sample, the number of its test set, or -1 for none.
    """
    runtime = runtime or Runtime()
    checked = runtime.part(0, SHARE_OF_A_JOB).stage("checks", partial(check_subjects, subjects, recipe))
    subjects, given = checked.subjects, checked.of_kept(test_sets)
    tests = draw_test_sets(subjects, recipe.split, folds, seed, given)
    findings = checked.findings if given is None else (*_divided_groups(subjects, given), *checked.findings)
    final_test = tests[0] if len(tests) == 1 else np.empty(0, np.int64)
    splits = [
        checked.split_around(test, recipe.split, seed) for test in [final_test, *(tests if len(tests) > 1 else [])]
    ]
    results = _fit_each(subjects, recipe, splits, runtime.part(SHARE_OF_A_JOB, 1), seed, stored=splits[0])
    (kept,) = (result.kept for result in results if result.kept)
    trials, best, skipped = _across_test_sets(results[1:] or results)
    return Study(recipe, subjects, trials, best, skipped, kept.model, kept.fitted_rows, findings + kept.findings)


def fit_and_test(subjects: Subjects, recipe: Recipe, splits: Sequence[Split], runtime: Runtime, seed: int) -> Tested:
    """As `run_study` on checked subjects and given splits, but no model is kept."""
    return Tested(recipe, subjects, *_across_test_sets(_fit_each(subjects, recipe, splits, runtime, seed)))


def _fit_each(
    subjects: Subjects,
    recipe: Recipe,
    splits: Sequence[Split],
    runtime: Runtime,
    seed: int,
    stored: Split | None = None,
) -> list[_Result]:
    if recipe.auto:
        recipe = recipe.model_copy(update={"auto": recipe.auto.for_one_of(len(splits))})

    def fit(split: Split, part: Runtime) -> _Result:
        training = split.training(subjects, seed, pooled=recipe.searches)
        if split is not stored:
            part = under_heading(replace(part, flow_name=None), f"fold {splits.index(split) + (stored is None)}")
        board = fit_recipe(recipe, training, part)
        trials = {name: _test(candidate, subjects, split) for name, candidate in board.candidates.items()}
        kept = _keep(board, subjects, split, seed, part) if split is stored else None
        return _Result(trials, board.best, board.skipped, kept)

    return runtime.stages("folds", fit, splits)


def _keep(board: Leaderboard, subjects: Subjects, split: Split, seed: int, runtime: Runtime) -> _Kept:
    best = board.candidates[board.best]
    with runtime.timed("reference"):
        model = remember_training(best.model, subjects.cohort.take_rows(np.sort(split.inner)), seed)
    return _Kept(model, model.predict_aligned(best.columns_of(subjects.cohort).take_rows(split.train)), board.findings)


def _divided_groups(subjects: Subjects, test_sets: Rows) -> Iterator[Finding]:
    placed = np.unique(np.column_stack([groups_of(subjects), test_sets]), axis=0)[:, 0]
    if divided := int((np.bincount(placed) > 1).sum()):
        text = f"The given folds divide {divided} groups of related samples, so test figures may be too good."
        yield Finding("Relatives across partitions", text)


def _test(candidate: Candidate, subjects: Subjects, split: Split) -> Trial:
    model = candidate.model
    test = model.predict_aligned(candidate.columns_of(subjects.cohort).take_rows(split.test))
    return Trial(
        split,
        candidate.validation,
        test,
        model.classes,
        model.threshold,
        len(model.features),
        candidate.history,
        model.name,
        _by_class(candidate, test, subjects.take_rows(split.test)),
        candidate.baseline,
        candidate.inner,
    )


def _by_class(candidate: Candidate, prediction: Prediction, held_out: Subjects) -> Sequence[Row]:
    classes, labels, called = candidate.model.classes, held_out.labels, prediction.predicted
    if candidate.subtyper is None or not len(labels):
        return ()
    labels = labels * candidate.subtyper.assign(held_out.cohort)
    called = called * (1 + prediction.probabilities[:, 1:].argmax(axis=1))
    return class_table(labels, prediction.probabilities, called, classes)


def _across_test_sets(results: Sequence[_Result]) -> tuple[dict[str, list[Trial]], str, dict[str, str]]:
    """Line up each candidate's trials, and name the best.

    One fold's validation rows are another's test rows, so no fold may choose for another: where
    they disagree, the best entry is made of each fold's own choice.
    """
    all_inner = all(result.trials[result.best].inner is not None for result in results)
    trials: dict[str, list[Trial]] = {}
    chosen = []
    for result in results:
        for name, trial in result.trials.items():
            trials.setdefault(name, []).append(trial if all_inner else replace(trial, inner=None))
        chosen.append(trials[result.best][-1])
    skipped = {name: reason for result in results for name, reason in result.skipped.items()}
    for name in [name for name, found in trials.items() if len(found) < len(results)]:
        elsewhere = f" Elsewhere: {skipped[name]}" if name in skipped else ""
        skipped[name] = f"Fitted in only {len(trials.pop(name))} of {len(results)} folds.{elsewhere}"
    if len({result.best for result in results}) == 1:
        return trials, results[0].best, skipped
    return {**trials, CHOSEN_PER_FOLD: chosen}, CHOSEN_PER_FOLD, skipped
