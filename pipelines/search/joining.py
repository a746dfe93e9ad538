"""Applying fits to a cohort, and joining several into one."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import CovariateColumn, model_inputs
from pipelines.data.matrix import Indices
from pipelines.fitted.blend import Blend, Member
from pipelines.fitted.form import Form, Values, apply_all, log_of
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted
from pipelines.search.linear import centred_on
from pipelines.threads import blocks

_VALUES_PER_BATCH = 1 << 22


def log_probabilities(fits: Sequence[Fitted], covariates: tuple[CovariateColumn, ...], cohort: Cohort) -> list[Values]:
    """Neighbouring fits with the same first form read the same inputs, which are prepared once."""
    results = []
    for _, alike in groupby(fits, key=lambda fitted: id(fitted.forms[0])):
        first, *_ = group = list(alike)
        own = cohort.take_columns(_columns(first))
        parts = []
        for rows in blocks(len(own.samples), _VALUES_PER_BATCH // (len(own.features) + 1) + 1):
            prepared = first.forms[0].apply(model_inputs(covariates, own.take_rows(rows)))
            parts.append([log_of(apply_all(fitted.forms[1:], prepared)) for fitted in group])
        results += [np.vstack(batches) for batches in zip(*parts, strict=True)]
    return results


def join(
    plain: Fitted, parts: Sequence[tuple[Fitted, float]], shift: Values, n_covariates: int
) -> tuple[tuple[Form, ...], Indices]:
    """The forms and columns of the model that adds each part's weighted departure from `plain`, and `shift`, to it.

    Linear fits become one, so that a linear result can be exported, and scored as a polygenic score is.
    """
    weighted = [(plain, 1 - sum(weight for _, weight in parts)), *parts]
    columns = np.unique(np.concatenate([_columns(fitted) for fitted, _ in weighted]))

    def inputs_of(own: Indices, among: Indices) -> Indices:
        return np.append(np.searchsorted(among, own), len(among) + np.arange(n_covariates))

    linear = [(fitted, weight, terms) for fitted, weight in weighted if (terms := _linear_parts(fitted))]
    others = [(fitted, weight) for fitted, weight in weighted if not _linear_parts(fitted)]
    linear_columns = np.unique(np.concatenate([_columns(fitted) for fitted, *_ in linear]))
    n_classes, width = len(shift), len(linear_columns) + n_covariates
    means, summed, biases = np.zeros(width), np.zeros((n_classes, width)), shift.copy()
    for fitted, weight, (scaling, layer) in linear:
        inputs = inputs_of(_columns(fitted), linear_columns)
        means[inputs] = scaling.fill
        summed[:, inputs] += weight * layer.weights * scaling.factor
        biases += weight * layer.biases
    forms = centred_on(means), Network((Layer(summed, biases),))
    if not others:
        return forms, columns
    members = [Member(inputs_of(_columns(fitted), columns), fitted.forms) for fitted, _ in others]
    shares = np.array([1.0, *(weight for _, weight in others)])
    return (Blend((Member(inputs_of(linear_columns, columns), forms), *members), shares),), columns


def _linear_parts(fitted: Fitted) -> tuple[Scaling, Layer] | None:
    """Only the linear routes' fits are merged: they centre each feature on the same mean."""
    match fitted.forms:
        case [Scaling() as scaling, Network(layers=[layer])] if (scaling.factor == 1).all():
            return (scaling, layer) if np.array_equal(scaling.fill, scaling.offset) else None
    return None


def _columns(fitted: Fitted) -> Indices:
    return np.asarray(fitted.columns, np.int64)
