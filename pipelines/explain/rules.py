"""How each stored form passes a difference back to its inputs. See `pipelines.explain.tracing`."""

from dataclasses import replace

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.explain.convolution import trace_branch, trace_convnet, trace_convolution, trace_one_hot
from pipelines.explain.shapley import cell_contributions, tree_contributions
from pipelines.explain.tracing import (
    Trace,
    gaps,
    joined,
    one_by_one,
    rectifier,
    secants,
    slopes_of,
    through_log,
    through_shares,
    through_softmax,
    trace,
    trace_all,
)
from pipelines.fitted.blend import Blend, Member
from pipelines.fitted.calibration import Calibration
from pipelines.fitted.committee import Vote, VoteShares
from pipelines.fitted.form import Values
from pipelines.fitted.genotype_cells import GenotypeCells
from pipelines.fitted.linear import Linear
from pipelines.fitted.log_levels import LogLevels
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.reconstruction import Reconstruction
from pipelines.fitted.scaling import Scaling
from pipelines.fitted.trees import BoostedTrees, Trees

__all__ = ["trace", "trace_all"]

trace.register(trace_one_hot)
trace.register(trace_convolution)
trace.register(trace_branch)
trace.register(trace_convnet)


@trace.register
def _scaling(form: Scaling, values: Values) -> Trace:
    return one_by_one(values, form.apply(values))


@trace.register
def _linear(form: Linear, values: Values) -> Trace:
    terms = one_by_one(values, form.terms(values))
    logits = np.column_stack([np.zeros(len(values)), form.intercept + terms.outputs.sum(axis=1)])
    return joined(Trace(logits, lambda weights: terms.back(weights[:, 1:])), through_softmax(logits))


@trace.register
def _layer(form: Layer, values: Values) -> Trace:
    sums = replace(form, activation=None).apply(values)
    if form.activation is None:
        return Trace(sums, lambda weights: weights @ form.weights)
    unit = np.tanh if form.activation == "tanh" else rectifier
    return Trace(unit(sums), lambda weights: (weights * secants(unit, sums[1:], sums[0])) @ form.weights)


@trace.register
def _network(form: Network, values: Values) -> Trace:
    logits = trace_all(form.layers, values)
    return joined(logits, through_softmax(logits.outputs))


@trace.register
def _calibration(form: Calibration, values: Values) -> Trace:
    logs = through_log(values)
    logits = Trace(form.intercepts + form.slope * logs.outputs, lambda weights: logs.back(form.slope * weights))
    return joined(logits, through_softmax(logits.outputs))


@trace.register
def _vote(form: Vote, values: Values) -> Trace:
    return trace_all((form.hidden, form.output), values)


@trace.register
def _vote_shares(form: VoteShares, values: Values) -> Trace:
    def log_floored(votes: Values) -> Values:
        return np.log(form.floored(votes))

    logs = Trace(log_floored(values), lambda weights: weights * secants(log_floored, values[1:], values[0]))
    return joined(logs, through_softmax(logs.outputs))


@trace.register
def _log_levels(form: LogLevels, values: Values) -> Trace:
    """A gene answers for its level after the library size is divided out; the panel that gives the size does not."""
    outputs = form.apply(values)
    columns = np.append(form.genes, np.arange(form.n_features, values.shape[1]))
    return _reading(columns, values, one_by_one(values[:, columns], outputs))


@trace.register
def _member(form: Member, values: Values) -> Trace:
    return _reading(form.inputs, values, trace_all(form.forms, values[:, form.inputs]))


def _reading(columns: Indices, values: Values, traced: Trace) -> Trace:
    """`traced` read only some `columns` of the values, perhaps one of them twice."""

    def back(weights: Values) -> Values:
        slopes = np.zeros((len(weights), values.shape[1]))
        for row, found in zip(slopes, traced.back(weights), strict=True):
            row[:] = np.bincount(columns, found, len(row))
        return slopes

    return Trace(traced.outputs, back)


@trace.register
def _blend(form: Blend, values: Values) -> Trace:
    members = [trace(member, values) for member in form.members]
    parts = list(zip(form.weights, (joined(member, through_log(member.outputs)) for member in members), strict=True))
    logits = Trace(
        np.sum([share * logs.outputs for share, logs in parts], axis=0),
        lambda weights: np.sum([logs.back(share * weights) for share, logs in parts], axis=0),
    )
    return joined(logits, through_softmax(logits.outputs))


@trace.register
def _genotype_cells(form: GenotypeCells, values: Values) -> Trace:
    outputs, count = form.apply(values), len(form.frequencies)
    n_cells = outputs.shape[1] - (values.shape[1] - count)

    def back(weights: Values) -> Values:
        contributions = cell_contributions(form, values[:, :count], weights[:, :n_cells])
        return np.hstack([slopes_of(contributions, values[:, :count]), weights[:, n_cells:]])

    return Trace(outputs, back)


@trace.register
def _trees(form: Trees, values: Values) -> Trace:
    sums = form.node_values.take(form.leaves(values), axis=0).sum(axis=0)
    summed = Trace(sums, lambda weights: slopes_of(tree_contributions(form, values, weights), values))
    link = through_softmax(sums + form.intercepts) if isinstance(form, BoostedTrees) else through_shares(sums)
    return joined(summed, link)


@trace.register
def _reconstruction(form: Reconstruction, values: Values) -> Trace:
    """A feature answers for its own error, although the others decided what was expected of it."""
    count = len(form.typical)
    errors = form.squared_errors(values[:, :count])

    def back(weights: Values) -> Values:
        contributions = weights[:, :1] * gaps(errors) / count
        return np.hstack([slopes_of(contributions, values[:, :count]), weights[:, 1:]])

    return Trace(form.apply(values), back)
