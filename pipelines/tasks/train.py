"""`genorisk run`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pipelines.runtime import Runtime
from pipelines.tasks.recipe_task import RecipeTask
from pipelines.tasks.task import Inputs, Result, write_json


class TrainTask(RecipeTask):
    """Train a recipe's candidates, test them on held-out rows and store the best."""

    kind: Literal["train"] = "train"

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
            test_sets=self.test_sets(inputs.dataset, subjects),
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
        return Result(
            {
                "best": study.best,
                "verdict": {key: metrics["verdict"][key] for key in ("code", "text")},
                "seconds": runtime.seconds,
            },
            leaderboard_rows(metrics),
            notes,
        )
