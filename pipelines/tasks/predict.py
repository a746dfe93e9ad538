"""`genorisk predict`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from pipelines.data.overlap import MatchOptions
from pipelines.data.roles import Roles, Subjects
from pipelines.evaluation.prevalence import Prevalence, at_prevalence
from pipelines.limits import MAX_FEATURES
from pipelines.model import Model
from pipelines.runtime import Runtime
from pipelines.tasks.task import Inputs, Result, Task, write_json


class PredictTask(Task, MatchOptions):
    """Score new people with a model.zip or a PGS Catalog scoring file."""

    kind: Literal["predict"] = "predict"
    needs = ("model", "dataset")
    label: str | None = None
    """The outcome column, for metrics, if it is not called as in training."""
    case: str | None = Field(None, coerce_numbers_to_str=True)
    """The outcome value that marks a case, if it is not evident or as in training."""
    control: str | None = Field(None, coerce_numbers_to_str=True)
    """The outcome value that marks a control."""
    covariates: tuple[str, ...] = ()
    """Not needed: the model's covariates are found by name. If given, they must be the model's."""
    groups: str | None = None
    """A column whose equal values mark relatives, who widen the intervals of the metrics."""
    prevalence: Prevalence | None = None
    """The share of cases among people like these, to which the risks are moved. No call or rank changes."""
    explain: int = Field(0, ge=0, le=MAX_FEATURES)
    """Write this many of each sample's largest contributions to its risk into contributions.tsv."""

    def check(self, inputs: Inputs) -> None:
        model, cohort = self._model(inputs), self._subjects(inputs).cohort
        model.match(cohort.features, self)
        if self.explain:
            from pipelines.explain.people import require_bounded

            require_bounded(model, len(cohort.samples), self.explain)

    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        from pipelines.evaluation.metrics import call_figures
        from pipelines.scoring.outputs import (
            compare_frequencies,
            describe_no_calls,
            summarise,
            write_matches,
            write_predictions,
        )
        from pipelines.scoring.validation import external_metrics

        model, subjects = self._model(inputs), self._subjects(inputs)
        runtime.report(0, "Scoring")
        scores = model.predict(subjects.cohort, self, runtime.part(0, 0.1 if self.explain else 0.9))
        if self.explain:
            with runtime.timed("explain"):
                self._write_contributions(out / "contributions.tsv", model, subjects, runtime.part(0.1, 0.9))
        runtime.report(0.9, "Writing the predictions")
        with runtime.timed("write"):
            write_predictions(out / "predictions.tsv", model, subjects, scores)
            write_matches(out / "matches.tsv", model, subjects.cohort.features, scores)
        with runtime.timed("metrics"):
            metrics, remarks = external_metrics(model, subjects, scores)
        summary = summarise(model, scores)
        notes = [
            *subjects.notes,
            *scores.notes,
            *compare_frequencies(model, subjects.cohort, scores),
            *(f"{count:,} samples are flagged {name}." for name, count in summary["flags"].items() if count),
            *describe_no_calls(subjects, scores),
            *remarks,
        ]
        write_json(out / "scoring.json", {**summary, "notes": notes, "seconds": runtime.seconds})
        row = {name: summary[name] for name in ("model", "samples", "features", "overlap")}
        if metrics is not None:
            write_json(out / "metrics.json", metrics)
            test = metrics["models"][0]["test"]
            row |= {name: test[name] for name in ("n", "sensitivity", "specificity", "logloss", "auc")}
            row |= call_figures(test)
        return Result({**summary, "seconds": runtime.seconds}, [row], notes)

    def _write_contributions(self, path: Path, model: Model, subjects: Subjects, runtime: Runtime) -> None:
        from pipelines.explain.people import explain_people
        from pipelines.explain.tables import write_table

        write_table(path, explain_people(model, subjects.cohort, self.explain, self, runtime))

    def _model(self, inputs: Inputs) -> Model:
        return inputs.model if self.prevalence is None else at_prevalence(inputs.model, self.prevalence)

    def _subjects(self, inputs: Inputs) -> Subjects:
        from pipelines.scoring.roles import subjects_for

        return subjects_for(inputs.model, inputs.dataset, Roles(**self.model_dump(include=set(Roles.model_fields))))
