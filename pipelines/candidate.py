"""From a learner's fit to a model with calibrated risks and a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates
from pipelines.data.training import Labels, Training
from pipelines.evaluation.threshold import choose_threshold
from pipelines.findings import Row
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.form import Values
from pipelines.learners.committee import CrossFitted
from pipelines.learners.learner import Baseline, Fitted
from pipelines.model import Model, Prediction
from pipelines.recipe import Recipe
from pipelines.search.outcome import Searched
from pipelines.steps.log_transform import LoggedTraining
from pipelines.steps.step import Branch, Subtyper


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Model
    training: Training
    """Its features are the model's."""
    validation: Prediction
    history: Sequence[Row]
    subtyper: Subtyper | None
    baseline: Baseline | None
    inner: Prediction | None
    """For every training row, from the inner fold that left it out."""

    def columns_of(self, cohort: Cohort) -> Cohort:
        """`cohort` narrowed to the model's features. Both are views of one stored matrix."""
        own = self.training.cohort
        return replace(cohort, features=own.features, matrix=replace(cohort.matrix, columns=own.matrix.columns))


def finish(name: str, fitted: Fitted, branch: Branch, recipe: Recipe, given: Labels) -> Candidate:
    """Let rows that the learner has not seen set the calibration and the threshold.

    `given` are the training labels before any step.
    """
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
        no_call_distance=fitted.no_call_distance if isinstance(fitted, CrossFitted) else None,
    )
    probabilities, labels = _unseen(model, fitted, training, recipe)
    prevalence, target = _class_shares(training, given)
    if recipe.calibrate:
        calibration = Calibration.fit(probabilities, labels, prevalence, target)
    else:
        calibration = Calibration(prevalence, 1.0, target)
    model, probabilities = replace(model, forms=(*model.forms, calibration)), calibration.apply(probabilities)
    if training.binary:
        risk = model.decide(probabilities).risk
        model = replace(model, threshold=choose_threshold(risk, labels > 0, recipe.threshold_rule))
    subtyper = next((finding.detail for finding in branch.findings if isinstance(finding.detail, Subtyper)), None)
    if isinstance(training, LoggedTraining):
        subtyper = None  # its centres are logs, and test rows are not
        training, transform = training.as_given()
        means = np.nan_to_num(training.cohort.matrix.means())
        model = replace(model, features=training.cohort.features, means=means, forms=(transform, *model.forms))
    if isinstance(fitted, Searched):
        validation = model.decide(probabilities[-len(training.validation_labels) :])
        inner = model.decide(probabilities) if len(labels) == len(training.labels) else None
    else:
        validation, inner = model.predict_aligned(training.validation), None
    return Candidate(model, training, validation, fitted.history, subtyper, fitted.baseline, inner)


def _class_shares(training: Training, given: Labels) -> tuple[Values, Values | None]:
    """Of the rows that were learnt from and, if a step left some out, of the cohort that the risks refer to."""
    own = np.bincount(training.labels, minlength=len(training.classes)) / len(training.labels)
    if len(given) == len(training.labels):
        return own, None
    if not training.binary:
        return own, np.bincount(given, minlength=len(own)) / len(given)
    cases = (given > 0).mean()
    return own, np.append(1 - cases, cases * own[1:] / own[1:].sum())


def _unseen(model: Model, fitted: Fitted, training: Training, recipe: Recipe) -> tuple[Values, Labels]:
    if isinstance(fitted, Searched):
        return fitted.unseen, training.labels[fitted.judged]
    probabilities, labels = model.predict_aligned(training.validation).probabilities, training.validation_labels
    # A learner's own folds are honest only if no step before it selected by the labels.
    if isinstance(fitted, CrossFitted) and all(step.prepares for step in recipe.steps):
        return np.vstack([probabilities, fitted.held_out]), np.append(labels, training.labels)
    return probabilities, labels
