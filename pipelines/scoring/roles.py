"""Giving new data's columns the roles that they had in training."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import as_texts
from pipelines.data.covariates import CovariateColumn
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.outcome import Coding, outcome_candidates
from pipelines.data.roles import Roles, Subjects, assign_roles, find_trait
from pipelines.data.training import UNLABELLED
from pipelines.data.vocabulary import OUTCOME_NAMES, SEXES, is_missing, is_number, name_key, plain_value
from pipelines.errors import InputError, some_of
from pipelines.model import Model


def subjects_for(model: Model, dataset: Dataset, roles: Roles | None = None) -> Subjects:
    """The cohort with the model's covariates, and its labels if the data hold the model's outcome.

    `roles` names an outcome or groups that are called or coded otherwise than in training.
    """
    roles = roles or Roles()
    covariates = {column.covariate: column for column in model.covariates}
    named = model.training_request.get("covariates")
    trained = {name_key(str(name)) for name in (*covariates, *(named if isinstance(named, list) else ()))}
    if foreign := [name for name in roles.covariates if name_key(name) not in trained]:
        raise InputError(f"The model has no covariate {some_of(foreign)}. Leave out --covariates: it finds its own.")
    cohort = replace(dataset.cohort, covariates={name: _covariate(dataset, covariates[name]) for name in covariates})
    notes: list[str] = []
    label = _outcome_column(model, dataset, roles, notes)
    if label is not None and model.binary:
        declared = roles.case is not None or roles.control is not None
        try:
            coding = {} if declared else _training_coding(model, label, find_trait(dataset, label))
            coded = assign_roles(
                dataset, roles.model_copy(update={"label": label, "covariates": (), **coding}), need_labels=False
            )
            return replace(coded, cohort=cohort)
        except InputError as error:
            # An outcome that nobody asked for must not stand in the way of the risks.
            if declared or roles.label is not None or roles.groups is not None:
                raise
            notes.append(f"The outcome was not used. {error}")
    labels = np.full(len(cohort.samples), UNLABELLED, np.int8)
    if label is not None and not model.binary:
        values = find_trait(dataset, label).values
        labels = Coding(model.classes, {plain_value(name): at for at, name in enumerate(model.classes)}).labels(values)
        if others := [value for value in values[labels == UNLABELLED] if not is_missing(value)]:
            notes.append(f"{len(others):,} samples are of no class of the model: {some_of(dict.fromkeys(others))}.")
    return Subjects(cohort, labels, model.classes, notes=(*dataset.notes, *notes))


def _covariate(dataset: Dataset, column: CovariateColumn) -> NDArray[Any]:
    """Read by what training showed, since a rule that looks at the other rows would tie a risk to its batch."""
    try:
        trait = find_trait(dataset, column.covariate)
    except InputError as error:
        raise InputError(f"The model needs the covariate {column.covariate!r}. {error}") from None
    is_plink_sex = name_key(column.covariate) == "sex" and not column.levels and 1 < column.mean < 2
    meanings: dict[str | None, Any] = {}
    for value in set(trait.values):
        if is_missing(value) or (plain_value(value) == "-9" and not column.signed):
            meanings[value] = None
        elif is_plink_sex:
            # 0 is unknown here, not the other sex of a 1/0 coding, so the sample is flagged.
            meanings[value] = SEXES.get(plain_value(value))
        elif column.levels or is_number(value):
            meanings[value] = value if column.levels else float(value)
        else:
            sample = dataset.cohort.samples.id[trait.values == value][0]
            raise InputError(
                f"{trait.file}, column {column.covariate!r}: {value!r} (sample {sample!r}) is not a number, "
                "as the covariate was in training. Correct it, or write NA if it is missing."
            )
    values = [meanings[value] for value in trait.values]
    return as_texts(values) if column.levels else np.array(values, np.float64)


def _outcome_column(model: Model, dataset: Dataset, roles: Roles, notes: list[str]) -> str | None:
    if roles.label is not None:
        return roles.label
    trained = str(model.training_request.get("label") or "")
    if trained and any(name_key(name) == name_key(trained) for name in dataset.traits):
        return trained
    candidates = outcome_candidates(dataset.traits, [column.covariate for column in model.covariates])
    # A model of `albino` says nothing about whatever status the .fam holds.
    generic = not trained or any(pattern.fullmatch(name_key(trained)) for pattern in OUTCOME_NAMES)
    if len(candidates) == 1 and (generic or roles.case is not None):
        return candidates[0]
    if candidates:
        predicts = f"The model predicts {trained!r}, which the data lack. " if trained else ""
        notes.append(f"{predicts}For metrics, name the outcome with --label; it could be {some_of(candidates)}.")
    return None


def _training_coding(model: Model, label: str, trait: Trait) -> dict[str, str]:
    """Training's `case` and `control`, if this column uses them."""
    request = model.training_request
    coding = {role: plain_value(str(request[role])) for role in ("case", "control") if request.get(role) is not None}
    values = {plain_value(value) for value in set(trait.values) if not is_missing(value)}
    if coding == {"case": "1"} and {"1", "2"} <= values:
        raise InputError(
            f"{trait.file}, column {label!r} holds 1 and 2, where 1 usually marks the controls, "
            "but in training 1 marked the cases. Say which does here with --case."
        )
    return coding if values >= set(coding.values()) or (len(values) == 1 and values <= set(coding.values())) else {}
