"""`genorisk audit`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from pipelines.data.dataset import Dataset
from pipelines.data.roles import find_trait
from pipelines.data.trait_values import group_numbers
from pipelines.data.vocabulary import is_missing, name_key
from pipelines.errors import InputError
from pipelines.runtime import Runtime
from pipelines.split import Rows
from pipelines.tasks.recipe_task import RecipeTask
from pipelines.tasks.task import Inputs, Result, write_json

_FOLDS = 5
_BATCH_NAMES = ("batch", "batchid", "batchno", "batchnumber", "plate", "plateid")
"""Best first."""


class AuditTask(RecipeTask):
    """Check whether a recipe's AUC can be believed: permuted labels, leakage, artefacts and relatives."""

    kind: Literal["audit"] = "audit"
    folds: int | None = Field(None, ge=2, le=100)
    """Folds of each cross-validation. [default: 5]"""
    holdout: bool = False
    """Test on one held-out set in place of folds: quicker, and much noisier."""
    permutations: int | None = Field(None, ge=1, le=1000)
    """Runs on permuted labels; 19 or more give a p-value. [default: 1, and up to 5 on small cohorts]"""
    batch: str | None = None
    """A column with each sample's batch, plate or site. One called batch or plate is found without it."""
    screened: int | None = Field(None, ge=1, le=20_000)
    """Features that the leaky screen keeps, for a recipe with no selecting step. [default: a tenth, 100 to 1,000]"""

    @model_validator(mode="after")
    def _options_have_an_effect(self) -> Self:
        if self.holdout and (self.folds or self.fold_column):
            raise ValueError("give only one of holdout, folds and fold_column")
        return self

    @property
    def folds_to_draw(self) -> int | None:
        return None if self.holdout else self.folds or _FOLDS

    def named_columns(self) -> list[str]:
        return super().named_columns() + ([self.batch] if self.batch else [])

    def check(self, inputs: Inputs) -> None:
        super().check(inputs)
        self._batches(inputs.dataset)
        if self.screened and (selecting := [step.kind for step in self.resolved_recipe().steps if step.selects]):
            raise InputError(f"screened has no effect: the recipe's own step {selecting[-1]!r} is what is leaked.")

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.audit.figures import audit_figures
        from pipelines.audit.reading import check_rows, concerns, sentences
        from pipelines.audit.runs import run_audit
        from pipelines.provenance import describe_run
        from pipelines.report.audit import audit_sections
        from pipelines.report.page import write_page

        recipe, subjects = self.resolved_recipe(), self.subjects(inputs.dataset)
        batch_column, batches = self._batches(inputs.dataset)
        audit = run_audit(
            subjects,
            recipe,
            runtime.part(0, 0.98),
            folds=self.folds_to_draw,
            test_sets=self.test_sets(inputs.dataset, subjects),
            batches=batches,
            permutations=self.permutations,
            screened=self.screened,
            seed=self.seed,
        )
        runtime.report(0.98, "Writing the report")
        with runtime.timed("outputs"):
            figures = {**audit_figures(audit), "batch_column": batch_column}
            figures |= {"concerns": concerns(figures), "sentences": sentences(figures)}
            provenance = describe_run(recipe, self.model_dump(mode="json", exclude={"recipe", "set"}), inputs.dataset)
            sections = audit_sections(figures, subjects.notes, audit.findings)
            write_page(out / "report.html", f"genorisk audit: {recipe.name}", sections)
        write_json(out / "audit.json", {**figures, "provenance": provenance, "seconds": runtime.seconds})
        summary = {key: figures[key] for key in ("honest_auc", "leaky_auc", "permuted_auc", "concerns")}
        return Result(summary, check_rows(figures), [*subjects.notes, *figures["sentences"]])

    def _batches(self, dataset: Dataset) -> tuple[str | None, Rows | None]:
        """The column, and each sample's batch by number. A sample without one is a batch of its own."""
        if self.batch is None:
            filled = [name for name, trait in dataset.traits.items() if not all(map(is_missing, trait.values))]
            column = next((name for key in _BATCH_NAMES for name in filled if name_key(name) == key), None)
            return column, None if column is None else group_numbers(column, dataset.traits[column], None)[0]
        trait = find_trait(dataset, self.batch)
        if all(map(is_missing, trait.values)):
            raise InputError(f"{trait.file}, column {self.batch!r} has no values, so it cannot be the batch.")
        return self.batch, group_numbers(self.batch, trait, None)[0]
