"""Moving risks from the cohort's share of cases to a population's prevalence, by Bayes' rule."""

from dataclasses import replace
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field

from pipelines.errors import InputError
from pipelines.evaluation.metrics import Scored
from pipelines.evaluation.shares import share_interval
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.form import Values
from pipelines.model import Model, Prediction

Prevalence = Annotated[float, Field(ge=1e-7, le=0.99)]
Risk = TypeVar("Risk", float, Values)


def at_prevalence(model: Model, prevalence: float) -> Model:
    """The model for people of whom this share are cases. The threshold moves with the risks, so no call changes.

    The new prevalence replaces any that was stated before. Subtypes keep their shares of the cases.
    """
    calibration = _last_calibration(model)
    cases = calibration.refers_to[1:]
    target = np.append(1 - prevalence, prevalence * cases / cases.sum())
    return replace(
        model,
        forms=(*model.forms[:-1], replace(calibration, target=target)),
        threshold=moved_risk(model.threshold, prevalence_of(model), prevalence),
    )


def prevalence_of(model: Model) -> float:
    """The share of cases among the people to whom the model's risks refer."""
    return float(_last_calibration(model).refers_to[1:].sum())


def moved_risk(risk: Risk, before: float, after: float) -> Risk:
    """A risk among people with one share of cases, as it is among people with another."""
    as_case, as_control = risk * (after / before), (1 - risk) * ((1 - after) / (1 - before))
    return as_case / (as_case + as_control)


def moved_prediction(prediction: Prediction, before: float, after: float) -> Prediction:
    risk = moved_risk(prediction.risk, before, after)
    weights = prediction.probabilities * (after / before)
    weights[:, 0] = prediction.probabilities[:, 0] * ((1 - after) / (1 - before))
    return replace(prediction, probabilities=weights / weights.sum(axis=1, keepdims=True), risk=risk)


def predictive_values(test: Scored, prevalence: float) -> dict[str, Any]:
    """The PPV and NPV of the calls at a prevalence, as JSON values; null for a call that nobody got.

    An interval takes sensitivity and specificity at the same ends of theirs, so it covers more than 95%.
    """
    right, is_case = test.predicted == test.labels, test.labels == 1
    values: dict[str, Any] = {"ppv": None, "npv": None, "intervals": {"ppv": None, "npv": None}}
    if is_case.all() or not is_case.any():
        return values
    sensitivity, specificity = (
        np.array([right[rows].mean(), *share_interval(right[rows], test.groups[rows])]) for rows in (is_case, ~is_case)
    )
    for name, true, false in (
        ("ppv", prevalence * sensitivity, (1 - prevalence) * (1 - specificity)),
        ("npv", (1 - prevalence) * specificity, prevalence * (1 - sensitivity)),
    ):
        if true[0] + false[0] > 0:
            values[name], *values["intervals"][name] = (true / (true + false)).tolist()
    return values


def require_cases_and_controls(classes: tuple[str, ...], *, binary: bool) -> None:
    if not binary:
        raise InputError(
            f"A prevalence needs an outcome of cases and controls, and this one has {len(classes)} classes. "
            "Leave out the prevalence, or train with --case."
        )


def _last_calibration(model: Model) -> Calibration:
    require_cases_and_controls(model.classes, binary=model.binary)
    if not model.calibrated:
        raise InputError(f"{model.name} has no intercept, so it gives no risk that a prevalence could adjust.")
    if not isinstance(calibration := model.forms[-1], Calibration):
        raise InputError(
            f"{model.name} does not record the share of cases that it was trained on, so its risks cannot be moved "
            "to a prevalence. Leave out the prevalence, or train the model again."
        )
    return calibration
