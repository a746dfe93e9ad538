"""Checking that the parts of a model which came from a file fit together."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, get_args

import numpy as np

from pipelines.data.aligned import Aligned
from pipelines.data.cohort import as_texts
from pipelines.data.matching import Match
from pipelines.data.matrix import DenseMatrix
from pipelines.fitted.blend import Blend, Member
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.committee import Vote
from pipelines.fitted.form import Form, Values, apply_all
from pipelines.fitted.linear import Linear
from pipelines.fitted.log_levels import LogLevels
from pipelines.fitted.network import Activation, Layer
from pipelines.fitted.scaling import Scaling
from pipelines.model import Model


def check_model(model: Model) -> None:
    """Raise `ValueError`, or whatever a trial prediction raises, rather than fail or mislead on real samples."""
    if not np.isfinite(model.means).all():
        raise ValueError("a feature's mean is not finite")
    for column in model.covariates:
        if not (column.sd > 0 and np.isfinite([column.mean, column.sd]).all()) or (
            column.level not in (column.levels or [None])
        ):
            raise ValueError(f"the covariate {column.name!r} cannot be standardised")
    n_inputs = len(model.features) + len(model.covariates)
    for form in _nested(model.forms):
        _check_shapes(form)
    _check_inputs(model.forms, n_inputs)
    if model.importance is not None and not model.importance.fits(n_inputs, len(model.classes)):
        raise ValueError(f"its importance does not fit its {n_inputs} inputs")

    n_votes = sum(isinstance(form, Vote) for form in model.forms)
    if model.no_call_distance is not None and (model.binary or n_votes != 1):
        raise ValueError("its no-call rule needs several classes and one committee")

    inputs = np.zeros((2, n_inputs), np.float32)
    inputs[:, : len(model.features)] = [np.ones(len(model.features)), np.full(len(model.features), np.nan)]
    with np.errstate(all="ignore"):
        probabilities = apply_all(model.forms, inputs)
    if probabilities.shape != (2, len(model.classes)) or not _are_probabilities(probabilities):
        raise ValueError(f"its forms do not give a probability for each of its {len(model.classes)} classes")
    if (reference := model.reference) is not None:
        count = len(model.features) + len(reference.features)
        trial = Aligned(DenseMatrix.of(np.ones((1, count))), Match.of_columns(np.arange(count)))
        sizes = len(reference.fingerprint_columns), len(reference.spread_columns if reference.spread else ())
        if sizes != (len(reference.fingerprints.means), len(reference.spread.means if reference.spread else ())):
            raise ValueError("its reference does not fit its features")
        reference.flag(trial, as_texts(["trial"]))


def _check_inputs(forms: tuple[Form, ...], n_inputs: int) -> None:
    """NumPy would stretch one input over many, and read a negative index from the end."""
    match forms:
        case (Scaling() | Linear() as first, *_) if len(next(iter(vars(first).values()))) != n_inputs:
            raise ValueError(f"a {type(first).__name__} does not take the {n_inputs} inputs that it is given")
        case (LogLevels() as logs, *rest):
            _check_inputs(tuple(rest), len(logs.genes) + n_inputs - logs.n_features)
        case (Blend() as blend, *_):
            for member in blend.members:
                _check_inputs((member,), n_inputs)
        case (Member() as member, *_):
            if not (member.inputs < n_inputs).all():
                raise ValueError(f"a Member reads beyond the {n_inputs} inputs that it is given")
            _check_inputs(member.forms, len(member.inputs))
            # A Blend would make probabilities of anything.
            with np.errstate(all="ignore"):
                if not _are_probabilities(member.apply(np.zeros((1, n_inputs), np.float32))):
                    raise ValueError("a Member does not give probabilities")


def _are_probabilities(values: Values) -> bool:
    return bool((values >= 0).all()) and np.allclose(values.sum(axis=1), 1, atol=1e-4)


def _nested(value: Any) -> Iterator[Form]:
    if isinstance(value, tuple):
        for item in value:
            yield from _nested(item)
    elif isinstance(value, Form):
        yield value
        yield from _nested(tuple(getattr(value, field.name) for field in fields(value)))


def _check_shapes(form: Form) -> None:
    """NumPy would broadcast these faults silently, so a trial prediction does not show them."""
    arrays = [value for value in vars(form).values() if isinstance(value, np.ndarray)]
    match form:
        case Scaling() | Linear():
            fits = len(arrays) == 3 and {array.shape for array in arrays} == {(arrays[0].size,)}
        case Layer():
            known = form.activation in (None, *get_args(Activation))
            fits = known and form.weights.ndim == 2 and form.biases.shape == form.weights.shape[:1]
        case Calibration():
            shares = all(array.shape == (form.prevalence.size,) and abs(array.sum() - 1) < 1e-6 for array in arrays)
            fits = shares and bool((form.refers_to > 0).all()) and form.slope > 0
        case Blend():
            members = all(isinstance(member, Member) for member in form.members)
            fits = members and len(form.members) > 0 and form.weights.shape == (len(form.members),)
        case Member():
            indices = form.inputs.ndim == 1 and form.inputs.dtype.kind == "i" and (form.inputs >= 0).all()
            fits = bool(indices) and len(form.forms) > 0
        case _:
            return
    if not fits or not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(f"the values of a {type(form).__name__} do not fit each other or are not finite")
