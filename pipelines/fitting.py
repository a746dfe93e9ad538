"""Fitting a recipe to training rows: its steps branch, and each learner runs on each branch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates
from pipelines.data.training import Training
from pipelines.evaluation.metrics import Scored, point_metrics
from pipelines.evaluation.threshold import choose_threshold
from pipelines.findings import Finding, Row
from pipelines.fitted.calibration import Calibration
from pipelines.learners.committee import CrossFitted
from pipelines.learners.learner import Fitted, Learner
from pipelines.learners.logistic import Logistic
from pipelines.model import Model, Prediction
from pipelines.recipe import Recipe
from pipelines.runtime import Runtime
from pipelines.steps.log_transform import LoggedTraining, LogTransform
from pipelines.steps.step import Branch, Subtyper
from pipelines.steps.variant_qc import VariantQc

_STEPS_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Model
    training: Training
    """Its features are the model's."""
    validation: Prediction
    history: Sequence[Row]
    subtyper: Subtyper | None

    def columns_of(self, cohort: Cohort) -> Cohort:
        """`cohort` narrowed to the model's features. Both are views of one stored matrix."""
        own = self.training.cohort
        return replace(cohort, features=own.features, matrix=replace(cohort.matrix, columns=own.matrix.columns))


@dataclass(frozen=True, eq=False)
class Leaderboard:
    candidates: dict[str, Candidate]
    best: str
    """The candidate with the highest validation AUC; logloss breaks ties."""
    skipped: dict[str, str]
    """Branches that gave no candidate, with the reason."""
    findings: tuple[Finding, ...]


def fit_recipe(recipe: Recipe, training: Training, runtime: Runtime) -> Leaderboard:
    branches = _fit_steps(recipe, training, runtime.part(0, _STEPS_SHARE))
    skipped = {
        branch.name or recipe.name: "No feature was selected."
        for branch in branches
        if not len(branch.training.cohort.features)
    }
    work = [
        (branch, learner) for branch in branches for learner in recipe.learners if len(branch.training.cohort.features)
    ]
    # Features have to beat the covariates alone; and with nothing selected, the honest model is the prevalence.
    if training.cohort.covariates or not work:
        name = "covariates-only" if training.cohort.covariates else "no-features"
        work.append((Branch(training.take_columns(slice(0)), name), Logistic()))

    def learn(pair: tuple[Branch, Learner], part: Runtime) -> list[Fitted]:
        branch, learner = pair
        fits = learner.fit(
            branch.training, replace(part, flow_name=part.flow_name and f"{part.flow_name} {branch.name}")
        )
        part.report(1, "Trained")
        return fits

    with runtime.timed("learners"):
        results = runtime.part(_STEPS_SHARE, 1).stages("candidates", learn, work)

    candidates: dict[str, Candidate] = {}
    findings = [finding for branch in branches for finding in branch.findings]
    for (branch, _), fits in zip(work, results, strict=True):
        for fitted in fits:
            name = _unused(f"{branch.name} {fitted.name}".strip(), candidates)
            candidates[name] = _finish(name, fitted, branch, recipe)
            findings += fitted.findings

    def merit(name: str) -> tuple[float, float]:
        rows = np.arange(len(training.validation_labels))
        scored = Scored.of(candidates[name].validation, training.validation_labels, rows, binary=training.binary)
        metrics = point_metrics(scored)
        return metrics["auc"], -metrics["logloss"]

    distinct_findings = tuple({id(finding): finding for finding in findings}.values())
    return Leaderboard(candidates, max(candidates, key=merit), skipped, distinct_findings)


def _fit_steps(recipe: Recipe, training: Training, runtime: Runtime) -> list[Branch]:
    branches = [Branch(training)]
    for index, step in enumerate(recipe.steps):
        part = runtime.part(index / len(recipe.steps), (index + 1) / len(recipe.steps))
        part.report(0, f"Fitting {step.kind}")
        with runtime.timed(step.kind):
            branches = [
                Branch(child.training, f"{parent.name} {child.name}".strip(), parent.findings + child.findings)
                for parent in branches
                for child in (
                    step.following(recipe.qc).fit(parent.training, part)
                    if len(parent.training.cohort.features)
                    else [Branch(parent.training)]
                )
            ]
    runtime.report(1, "Selected features")
    return branches


def _unused(name: str, taken: dict[str, Candidate]) -> str:
    numbered = (name if number == 1 else f"{name} ({number})" for number in range(1, len(taken) + 2))
    return next(option for option in numbered if option not in taken)


def _finish(name: str, fitted: Fitted, branch: Branch, recipe: Recipe) -> Candidate:
    """Let rows that the learner has not seen set the calibration and the threshold."""
    training = branch.training
    if fitted.columns is not None:
        training = training.take_columns(np.array(fitted.columns, np.int64))
    cohort = training.cohort
    model = Model(
        name,
        cohort.features,
        np.nan_to_num(cohort.matrix.means()),
        fit_covariates(cohort),
        fitted.forms,
        training.classes,
        training.binary,
    )
    probabilities, labels = model.predict_aligned(training.validation).probabilities, training.validation_labels
    if isinstance(fitted, CrossFitted):
        model = replace(model, no_call_distance=fitted.no_call_distance)
        # A learner's own folds are honest only if no step before it selected by the labels.
        if all(isinstance(step, VariantQc | LogTransform) for step in recipe.steps):
            probabilities, labels = np.vstack([probabilities, fitted.held_out]), np.append(labels, training.labels)
    if recipe.calibrate:
        prevalence = np.bincount(training.labels, minlength=len(training.classes)) / len(training.labels)
        calibration = Calibration.fit(probabilities, labels, prevalence)
        model, probabilities = (replace(model, forms=(*model.forms, calibration)), calibration.apply(probabilities))
    if training.binary:
        risk = model.decide(probabilities).risk
        model = replace(model, threshold=choose_threshold(risk, labels > 0, recipe.threshold_rule))
    subtyper = next((finding.detail for finding in branch.findings if isinstance(finding.detail, Subtyper)), None)
    if isinstance(training, LoggedTraining):
        subtyper = None  # its centres are logs, and test rows are not
        training, transform = training.as_given()
        means = np.nan_to_num(training.cohort.matrix.means())
        model = replace(model, features=training.cohort.features, means=means, forms=(transform, *model.forms))
    return Candidate(model, training, model.predict_aligned(training.validation), fitted.history, subtyper)
