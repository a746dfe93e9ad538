"""What the jobs that fit a recipe have in common."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from pipelines.data.dataset import Dataset
from pipelines.data.roles import Roles, Subjects, assign_roles, find_trait
from pipelines.engines.network_settings import require_torch
from pipelines.errors import InputError, some_of
from pipelines.recipe import DEFAULT_RECIPE, Recipe, load_preset
from pipelines.split import Rows, draw_test_sets, split_around
from pipelines.stats.null_model import check_terms
from pipelines.tasks.task import Inputs, Task

NameOrRecipe = Annotated[
    Annotated[str, Tag("name")] | Annotated[Recipe, Tag("object")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "object"),
]


class RecipeTask(Task, Roles):
    recipe: NameOrRecipe = DEFAULT_RECIPE
    """A preset's name, or a recipe of your own (on the command line, a TOML file)."""
    set: dict[str, Any] = Field(default_factory=dict, examples=[{"threshold_rule": "youden"}])
    """Recipe settings to change, by dotted key."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Fixes the split and all training."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate, refitting the whole recipe in each fold."""
    fold_column: str | None = None
    """A column with each sample's fold, or with `test` for the samples of one held-out set."""

    @model_validator(mode="after")
    def _folds_are_given_once(self) -> Self:
        if self.folds and self.fold_column:
            raise ValueError("give folds or fold_column, not both")
        return self

    def resolved_recipe(self) -> Recipe:
        return (load_preset(self.recipe) if isinstance(self.recipe, str) else self.recipe).overridden(self.set)

    @property
    def uses_h2o(self) -> bool:
        return self.resolved_recipe().uses_h2o

    @property
    def h2o_is_optional(self) -> bool:
        return self.resolved_recipe().searches

    def subjects(self, dataset: Dataset) -> Subjects:
        return assign_roles(dataset, self, multiclass=self.resolved_recipe().multiclass)

    @property
    def folds_to_draw(self) -> int | None:
        """Without a fold column. None means one held-out set."""
        return self.folds

    def check(self, inputs: Inputs) -> None:
        subjects = self.subjects(inputs.dataset)
        self.check_recipe(subjects)
        if self.test_sets(inputs.dataset, subjects) is None:
            self.check_split(subjects, self.folds_to_draw)

    def check_recipe(self, subjects: Subjects) -> None:
        recipe, cohort = self.resolved_recipe(), subjects.cohort
        if "torch" in recipe.engines:
            require_torch()
        if recipe.searches:
            check_terms(cohort)
        for step in recipe.steps:
            step.check(cohort)
            # Which features are left is not known yet, only how many.
            cohort = cohort.take_columns(slice(step.most_features))
        for learner in recipe.learners:
            learner.check(cohort)

    def check_split(self, subjects: Subjects, folds: int | None) -> None:
        labelled, shares = subjects.labelled(), self.resolved_recipe().split
        for test in draw_test_sets(labelled, shares, folds, self.seed):
            split_around(labelled, test, shares, self.seed)

    def test_sets(self, dataset: Dataset, subjects: Subjects) -> Rows | None:
        """Per sample, the number of the test set that the fold column gives it, or -1 for none."""
        if self.fold_column is None:
            return None
        trait = find_trait(dataset, self.fold_column)
        names = np.array([(value or "").lower() for value in trait.values])
        if "test" in names:
            return np.where(names == "test", 0, -1)
        absent = np.isin(names, ["", "na", "."])
        if (lost := absent & (subjects.labels >= 0)).any():
            examples = some_of(dataset.cohort.samples.id[lost])
            raise InputError(f"{trait.file}: column {self.fold_column!r} gives no fold for {examples}.")
        folds, number = np.unique(names, return_inverse=True)
        if not 2 <= len(folds) - absent.any() <= 100:
            raise InputError(f"{trait.file}: column {self.fold_column!r} must name 2 to 100 folds, or say 'test'.")
        return np.where(absent, -1, number)
