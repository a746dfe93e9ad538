"""`genorisk run`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from pipelines.data.dataset import Dataset
from pipelines.data.roles import Roles, Subjects, assign_roles, find_trait
from pipelines.engines.network_settings import require_torch
from pipelines.errors import InputError, some_of
from pipelines.recipe import DEFAULT_RECIPE, Recipe, load_preset
from pipelines.runtime import Runtime
from pipelines.split import Rows, draw_test_sets, split_around
from pipelines.tasks.task import Inputs, Result, Task, write_json

NameOrRecipe = Annotated[
    Annotated[str, Tag("name")] | Annotated[Recipe, Tag("object")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "object"),
]


class TrainTask(Task, Roles):
    """Train a recipe's candidates, test them on held-out rows and store the best."""

    kind: Literal["train"] = "train"
    recipe: NameOrRecipe = DEFAULT_RECIPE
    """A preset's name, or a recipe of your own (on the command line, a TOML file)."""
    set: dict[str, Any] = Field(default_factory=dict, examples=[{"classifier.epochs": 20}])
    """Recipe settings to change, by dotted key."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate, refitting the whole recipe in each fold."""
    fold_column: str | None = None
    """A column with each sample's fold, or with `test` for the samples of one held-out set."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Fixes the split and all training."""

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

    def check(self, inputs: Inputs) -> None:
        recipe = self.resolved_recipe()
        if "torch" in recipe.engines:
            require_torch()
        subjects = self._subjects(inputs.dataset, recipe)
        cohort = subjects.cohort
        for step in recipe.steps:
            step.check(cohort)
            # Which features are left is not known yet, only how many.
            cohort = cohort.take_columns(slice(step.most_features))
        for learner in recipe.learners:
            learner.check(cohort)
        if self._test_sets(inputs.dataset, subjects) is None:
            labelled = subjects.labelled()
            for test in draw_test_sets(labelled, recipe.split, self.folds, self.seed):
                split_around(labelled, test, recipe.split, self.seed)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.archive import save_model
        from pipelines.provenance import describe_run
        from pipelines.report.page import write_page
        from pipelines.report.study import study_sections
        from pipelines.scoring.mojo import show_in_flow
        from pipelines.study import run_study
        from pipelines.summary import leaderboard_rows, summarise, write_predictions

        recipe = self.resolved_recipe()
        subjects = self._subjects(inputs.dataset, recipe)
        study = run_study(
            subjects,
            recipe,
            replace(runtime.part(0, 0.98), flow_name=recipe.name),
            folds=self.folds,
            test_sets=self._test_sets(inputs.dataset, subjects),
            seed=self.seed,
        )
        runtime.report(0.98, "Writing the report")
        with runtime.timed("outputs"):
            metrics = summarise(study)
            request = self.model_dump(mode="json", exclude={"recipe", "set"})
            provenance = describe_run(recipe, request, inputs.dataset)
            write_predictions(study, out / "predictions.tsv")
            save_model(replace(study.model, provenance={**provenance, "metrics": metrics}), out / "model.zip")
            write_page(out / "report.html", f"genorisk: {recipe.name}", study_sections(study, metrics, provenance))
        findings = [finding.as_json() for finding in study.findings]
        write_json(out / "metrics.json", {**metrics, "findings": findings, "seconds": runtime.seconds})
        notes = [*subjects.notes, *(f"{name}: {reason}" for name, reason in study.skipped.items())]
        if "torch" in recipe.engines and runtime.h2o is not None:
            notes += show_in_flow(study.model, recipe.name, runtime.part(0.98, 1))
        return Result({"best": study.best, "seconds": runtime.seconds}, leaderboard_rows(metrics), notes)

    def _subjects(self, dataset: Dataset, recipe: Recipe) -> Subjects:
        return assign_roles(dataset, self, multiclass=recipe.multiclass)

    def _test_sets(self, dataset: Dataset, subjects: Subjects) -> Rows | None:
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
