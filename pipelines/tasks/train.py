"""`genorisk run`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from pipelines.evaluation.prevalence import Prevalence, at_prevalence, require_cases_and_controls
from pipelines.runtime import Runtime
from pipelines.tasks.recipe_task import RecipeTask
from pipelines.tasks.task import Inputs, Result, write_json


class TrainTask(RecipeTask):
    """Train a recipe's candidates, test them on held-out rows and store the best."""

    kind: Literal["train"] = "train"
    subgroups: tuple[str, ...] = Field((), max_length=50)
    """Columns by which to break down the test metrics. By default, sex and the categorical covariates."""
    prevalence: Prevalence | None = None
    """The share of cases in the population, such as 0.01. Risks are moved to it; calls stay as they are."""

    def named_columns(self) -> list[str]:
        return [*super().named_columns(), *self.subgroups]

    def check(self, inputs: Inputs) -> None:
        from pipelines.evaluation.subgroups import subgroup_columns

        super().check(inputs)
        if self.subgroups or self.prevalence:
            subjects = self.subjects(inputs.dataset)
            subgroup_columns(inputs.dataset, subjects.cohort, self.subgroups)
            if self.prevalence:
                require_cases_and_controls(subjects.classes, binary=subjects.binary)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.archive import save_model
        from pipelines.evaluation.subgroups import subgroup_columns
        from pipelines.provenance import describe_study
        from pipelines.report.explanations import explain_study
        from pipelines.report.page import write_page
        from pipelines.report.study import study_sections
        from pipelines.study import run_study
        from pipelines.summary import leaderboard_rows, summarise, write_predictions

        recipe = self.resolved_recipe()
        subjects = self.subjects(inputs.dataset)
        study = run_study(
            subjects,
            recipe,
            replace(runtime.part(0, 0.98), flow_name=recipe.name),
            folds=self.folds,
            test_sets=self.test_sets(inputs.dataset, subjects),
            seed=self.seed,
        )
        runtime.report(0.98, "Writing the report")
        with runtime.timed("explain"):
            study = explain_study(study, out / "importance.tsv")
        with runtime.timed("outputs"):
            subgroups = subgroup_columns(inputs.dataset, study.subjects.cohort, self.subgroups)
            metrics = summarise(study, subgroups, self.prevalence)
            provenance = describe_study(study, self.model_dump(mode="json", exclude={"recipe", "set"}), inputs.dataset)
            model = at_prevalence(study.model, self.prevalence) if self.prevalence else study.model
            write_predictions(study, out / "predictions.tsv", self.prevalence)
            save_model(replace(model, provenance={**provenance, "metrics": metrics}), out / "model.zip")
            write_page(out / "report.html", f"genorisk: {recipe.name}", study_sections(study, metrics, provenance))
        findings = [finding.as_json() for finding in study.findings]
        write_json(out / "metrics.json", {**metrics, "findings": findings, "seconds": runtime.seconds})
        notes = [*subjects.notes, *(f"{name}: {reason}" for name, reason in study.skipped.items())]
        shown = {row["column"] for row in metrics["subgroups"]}
        notes += [f"The test rows form only one subgroup by {name!r}." for name in self.subgroups if name not in shown]
        if "torch" in recipe.engines and runtime.h2o is not None:
            from pipelines.scoring.mojo import show_in_flow

            notes += show_in_flow(model, recipe.name, runtime.part(0.98, 1))
        verdict = {key: metrics["verdict"][key] for key in ("code", "text")}
        summary = {"best": study.best, "verdict": verdict, "seconds": runtime.seconds}
        return Result(summary, leaderboard_rows(metrics), notes)
