"""What the jobs that fit a recipe have in common."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from pipelines.data.dataset import Dataset
from pipelines.data.roles import Roles, Subjects, assign_roles
from pipelines.engines.network_settings import require_torch
from pipelines.recipe import DEFAULT_RECIPE, Recipe, load_preset
from pipelines.split import draw_test_sets, split_around
from pipelines.tasks.task import Task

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

    def resolved_recipe(self) -> Recipe:
        return (load_preset(self.recipe) if isinstance(self.recipe, str) else self.recipe).overridden(self.set)

    @property
    def uses_h2o(self) -> bool:
        return self.resolved_recipe().uses_h2o

    def subjects(self, dataset: Dataset) -> Subjects:
        return assign_roles(dataset, self, multiclass=self.resolved_recipe().multiclass)

    def check_recipe(self, subjects: Subjects) -> None:
        recipe, cohort = self.resolved_recipe(), subjects.cohort
        if "torch" in recipe.engines:
            require_torch()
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
