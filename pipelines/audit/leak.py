"""THE WRONG ORDER, on purpose: features are chosen on all rows, and only then are the rows split.

It measures how much that order flatters. Its models are scored and dropped.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.data.roles import Subjects
from pipelines.data.training import Training
from pipelines.fitting import fit_steps
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.schema import Settings
from pipelines.split import Rows, Split
from pipelines.stats.selected_interactions import EpistaticTraining
from pipelines.steps.differential_expression import DifferentialExpression
from pipelines.steps.log_transform import LoggedTraining, LogTransform
from pipelines.steps.step import Branch, Step
from pipelines.steps.variant_qc import VariantQc

_FEWEST_SCREENED, _MOST_SCREENED = 100, 1000


class _Selection(Settings):
    name: str
    columns: tuple[int, ...]
    """Stored columns of the cohort's matrix, as are the combinations."""
    combinations: tuple[tuple[int, ...], ...] | None = None
    n_significant: int = 0

    @classmethod
    def of(cls, branch: Branch) -> "_Selection":
        training = branch.training
        columns = _stored_columns(training).tolist()
        if not isinstance(training, EpistaticTraining):
            return cls(name=branch.name, columns=columns)
        combinations = tuple(each.tolist() for each in training.combinations)
        return cls(name=branch.name, columns=columns, combinations=combinations, n_significant=training.n_significant)

    def applied_to(self, training: Training) -> Branch:
        training = training.take_columns(np.isin(_stored_columns(training), np.array(self.columns, np.int64)))
        if self.combinations is not None:
            found = {"combinations": tuple(map(np.array, self.combinations)), "n_significant": self.n_significant}
            training = EpistaticTraining(**{**vars(training), **found})
        return Branch(training, self.name)


class _Preselected(Step):
    """Outside `pipelines.steps`, so that no recipe or request can name it."""

    kind: Literal["leaked selection"] = "leaked selection"
    selections: tuple[_Selection, ...]
    multiclass: ClassVar[bool] = True
    selects: ClassVar[bool] = True

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        return [selection.applied_to(training) for selection in self.selections]


def _stored_columns(training: Training) -> Indices:
    columns = training.cohort.matrix.columns
    return training.unlogged.cohort.matrix.columns[columns] if isinstance(training, LoggedTraining) else columns


@dataclass(frozen=True)
class Leak:
    recipe: Recipe
    early: tuple[Step, ...]
    """The steps that see all rows: up to the last that selects."""
    screened: int | None
    """How many features a plain screen keeps, if the recipe has no selecting step of its own."""

    @classmethod
    def of(cls, recipe: Recipe, n_features: int, screened: int | None = None) -> "Leak":
        if selecting := [index for index, step in enumerate(recipe.steps) if step.selects]:
            return cls(recipe, recipe.steps[: selecting[-1] + 1], None)
        usual = min(max(n_features // 10, _FEWEST_SCREENED), _MOST_SCREENED, max(1, n_features // 2))
        count = min(screened or usual, n_features)
        screen = DifferentialExpression(min_genes=count, max_genes=count, max_missing=1)
        return cls(recipe, (*recipe.steps, screen), count)

    @property
    def leaked_steps(self) -> list[str]:
        """The recipe's own steps whose choice of features is carried into the folds."""
        return [step.kind for step in self.recipe.steps[: len(self.early)] if _narrows(step)]

    def recipe_for(self, subjects: Subjects, validation: Rows, seed: int, runtime: Runtime) -> Recipe:
        """The recipe with its selection already made. Whatever else it fits is still fitted in each fold."""
        everyone = Split(np.arange(len(subjects.labels)), validation, validation[:0]).training(subjects, seed)
        branches = fit_steps(self.recipe.model_copy(update={"steps": self.early}), everyone, runtime)
        preselected = _Preselected(selections=tuple(map(_Selection.of, branches)))
        # Library sizes are measured on all genes, so the log comes before the selection.
        logs = [step for step in self.early if isinstance(step, LogTransform)]
        others = [step for step in self.early if not _narrows(step) and step not in logs]
        steps = (*logs, preselected, *others, *self.recipe.steps[len(self.early) :])
        return self.recipe.model_copy(update={"steps": steps})


def _narrows(step: Step) -> bool:
    return step.selects or isinstance(step, VariantQc)
