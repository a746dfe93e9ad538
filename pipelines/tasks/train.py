"""`genorisk run`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipelines.data.dataset import Dataset
from pipelines.data.roles import Subjects, find_trait
from pipelines.errors import InputError, some_of
from pipelines.runtime import Runtime
from pipelines.split import Rows
from pipelines.tasks.recipe_task import RecipeTask
from pipelines.tasks.task import Inputs, Result, write_json


class TrainTask(RecipeTask):
    """Train a recipe's candidates, test them on held-out rows and store the best."""

    kind: Literal["train"] = "train"
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate, refitting the whole recipe in each fold."""
    fold_column: str | None = None
    """A column with each sample's fold, or with `test` for the samples of one held-out set."""

    @model_validator(mode="after")
    def _folds_are_given_once(self) -> Self:
        if self.folds and self.fold_column:
            raise ValueError("give folds or fold_column, not both")
        return self

    def check(self, inputs: Inputs) -> None:
        subjects = self.subjects(inputs.dataset)
        self.check_recipe(subjects)
        if self._test_sets(inputs.dataset, subjects) is None:
            self.check_split(subjects, self.folds)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.archive import save_model
        from pipelines.provenance import describe_run
        from pipelines.report.page import write_page
        from pipelines.report.study import study_sections
        from pipelines.scoring.mojo import show_in_flow
        from pipelines.study import run_study
        from pipelines.summary import leaderboard_rows, summarise, write_predictions

        recipe = self.resolved_recipe()
        subjects = self.subjects(inputs.dataset)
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
