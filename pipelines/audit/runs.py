"""The audit's work: one set of sample checks, then the recipe on real and permuted labels, in both orders."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pipelines.audit.alone import Outcome, batch_alone, missingness_alone
from pipelines.audit.leak import Leak
from pipelines.audit.permutation import permute_labels
from pipelines.audit.relatives import LEFT_OUT, NEVER_TESTED, count_divided
from pipelines.checked import SHARE_OF_A_JOB, Checked, check_subjects
from pipelines.curves import under_heading
from pipelines.data.features import FeatureKind
from pipelines.data.roles import Subjects
from pipelines.errors import InputError
from pipelines.evaluation.metrics import Scored
from pipelines.findings import Finding
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.split import Rows, Split, draw_test_sets, groups_of
from pipelines.study import CHOSEN_PER_FOLD, Tested, fit_and_test
from pipelines.threads import blocks

_RUNS_AT_ONCE = 4
"""Each run fits its folds side by side too, so more would only take memory."""
_ROWS_FOR_A_STEADY_AUC, _MOST_BY_DEFAULT = 500, 5
_DRAWS = 50
_ALONE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Entry:
    """One candidate, with the rows of each test set."""

    tests: list[Scored]
    n_features: int
    baseline: str | None


@dataclass(frozen=True, eq=False)
class Run:
    """What is kept of one pass of the recipe: predictions, and no model."""

    entries: dict[str, Entry]
    best: str
    skipped: dict[str, str]

    @classmethod
    def of(cls, tested: Tested) -> "Run":
        entries = {
            name: Entry(
                [tested.scored([trial], "test") for trial in trials],
                round(np.median([trial.n_features for trial in trials])),
                None if name == CHOSEN_PER_FOLD else trials[0].baseline,
            )
            for name, trials in tested.trials.items()
        }
        return cls(entries, tested.best, tested.skipped)

    @property
    def chosen(self) -> list[Scored]:
        return self.entries[self.best].tests


@dataclass(frozen=True, eq=False)
class Audit:
    leak: Leak
    feature_kind: FeatureKind
    honest: Run
    leaky: Run
    permuted: list[Run]
    permuted_leaky: Run
    """On the labels and test rows of the first of `permuted`."""
    alone: dict[str, Outcome]
    relatives: dict[str, Any]
    findings: tuple[Finding, ...]


def run_audit(
    subjects: Subjects,
    recipe: Recipe,
    runtime: Runtime | None = None,
    *,
    folds: int | None = 5,
    test_sets: Rows | None = None,
    batches: Rows | None = None,
    permutations: int | None = None,
    screened: int | None = None,
    seed: int = 0,
) -> Audit:
    """`folds`, `test_sets` and `seed` give the test rows that they give `run_study`; `batches` are numbers from 0."""
    runtime = runtime or Runtime()
    checked = runtime.part(0, SHARE_OF_A_JOB).stage("checks", partial(check_subjects, subjects, recipe))
    design = _Design(checked, recipe, folds, checked.of_kept(test_sets), seed)
    kept, splits = design.real()
    if permutations is None:
        permutations = min(-(-_ROWS_FOR_A_STEADY_AUC // sum(len(split.test) for split in splits)), _MOST_BY_DEFAULT)
    design.permuted(0)  # a cohort too small to permute is refused before the long work
    leak = Leak.of(recipe, len(kept.cohort.features), screened)

    rest = runtime.part(SHARE_OF_A_JOB, 1)
    alone = rest.part(0, _ALONE_SHARE).stage("missingness", partial(missingness_alone, kept, splits))
    batch = "No batch column was given." if batches is None else batch_alone(kept, splits, batches[checked.rows])
    honest, leaky, permuted_leaky, *permuted = _runs(design, leak, permutations, rest.part(_ALONE_SHARE, 1))
    alone = {**alone, "batch": batch, **{kind: _baseline(honest, kind) for kind in ("pcs", "covariates")}}
    relatives = count_divided(subjects, checked.inspection, _schemes(subjects, design, test_sets))
    kind = kept.cohort.features.kind
    return Audit(leak, kind, honest, leaky, permuted, permuted_leaky, alone, relatives, checked.findings)


@dataclass(frozen=True, eq=False)
class _Design:
    """How any labels of the checked samples are split."""

    checked: Checked
    recipe: Recipe
    folds: int | None
    given: Rows | None
    seed: int

    def real(self) -> tuple[Subjects, list[Split]]:
        return self._split(self.checked.subjects)

    def permuted(self, number: int) -> tuple[Subjects, list[Split]]:
        subjects, random = self.checked.subjects, np.random.default_rng([self.seed, number])
        for _ in range(_DRAWS):
            labels = permute_labels(subjects.labels, groups_of(subjects), random, self.given)
            # A draw may leave a rare class in too few groups, which the real labels do not.
            with suppress(InputError):
                return self._split(replace(subjects, labels=labels))
        raise InputError(
            f"None of {_DRAWS} permutations of the labels left every class in enough groups to split. "
            "Use fewer folds, finer groups or more samples."
        )

    def _split(self, subjects: Subjects) -> tuple[Subjects, list[Split]]:
        tests = draw_test_sets(subjects, self.recipe.split, self.folds, self.seed, self.given)
        if len(np.unique(subjects.labels[np.concatenate(tests)])) < 2:
            raise InputError("The test rows that pass the sample checks hold fewer than two classes, so have no AUC.")
        relabelled = replace(self.checked, subjects=subjects)
        return subjects, [relabelled.split_around(test, self.recipe.split, self.seed) for test in tests]


def _runs(design: _Design, leak: Leak, permutations: int, runtime: Runtime) -> list[Run]:
    """Honest, leaky, leaky on the first permutation, and then honest on each permutation."""
    plan = [(None, False), (None, True), (0, True), *((number, False) for number in range(permutations))]

    def run(planned: tuple[int | None, bool], part: Runtime) -> Run:
        number, leaky = planned
        subjects, splits = design.real() if number is None else design.permuted(number)
        name = ("LEAKY" if leaky else "honest") + ("" if number is None else f", permutation {number + 1}")
        part.report(0, f"Running the recipe: {name}")
        recipe = leak.recipe
        # A search that is cut short in some runs only would make them unlike the rest.
        part = replace(under_heading(part, name), flow_name=None, asked_to_finish=lambda: False)
        if leaky:
            recipe = leak.recipe_for(subjects, splits[0].validation, design.seed, part.part(0, 0.2))
            part = part.part(0.2, 1)
        # The baselines are read from the honest run alone.
        changes = {"baselines": planned == plan[0], "auto": recipe.auto and recipe.auto.for_one_of(len(plan))}
        recipe = recipe.model_copy(update=changes)
        return Run.of(fit_and_test(subjects, recipe, splits, part, design.seed))

    runs: list[Run] = []
    for wave in blocks(len(plan), _RUNS_AT_ONCE):
        if runs and not runtime.may_begin(f"runs-from-{wave.start}"):
            break
        part = runtime.part(wave.start / len(plan), wave.stop / len(plan))
        runs += part.stages(f"runs-from-{wave.start}", run, plan[wave])
    return runs


def _baseline(run: Run, kind: str) -> Outcome:
    found = [entry.tests for entry in run.entries.values() if entry.baseline == kind]
    return found[0] if found else run.skipped.get(f"{kind}-only", f"There are no {kind}.")


def _schemes(subjects: Subjects, design: _Design, given: Rows | None) -> dict[str, Rows]:
    """Each sample's test set under the user's split, under ours, and in a plain shuffle with sets as large."""
    labelled, schemes = subjects.labels >= 0, {}
    if given is not None:
        schemes["given"] = np.where(labelled, given, LEFT_OUT)
        count = len(np.unique(given[labelled & (given >= 0)]))
        design = replace(design, given=None, folds=count if count > 1 else None)
    # Folds that divide groups can be had where whole groups are too few for ours.
    with suppress(InputError):
        schemes["ours"] = _numbered(design.real()[1], design.checked.rows, len(labelled))
    used, random = next(iter(schemes.values())), np.random.default_rng(design.seed)
    schemes["random"] = np.full(len(labelled), LEFT_OUT)
    # Nobody is checked there, so duplicates stay in.
    schemes["random"][labelled] = np.resize(random.permutation(used[used != LEFT_OUT]), labelled.sum())
    return schemes


def _numbered(splits: Sequence[Split], rows: Rows, n_samples: int) -> Rows:
    test_sets = np.full(n_samples, LEFT_OUT)
    test_sets[rows] = NEVER_TESTED
    for number, split in enumerate(splits):
        test_sets[rows[split.test]] = number
    return test_sets
