"""Passing a difference in a form's outputs back to its inputs, with nothing lost (DeepLIFT, Shrikumar et al. 2017).

Row 0 of all values is the reference, and the people follow. A rule gives slopes between the two, not derivatives:
if `back(weights)` is `slopes`, then for each person `sum(slopes * gaps(inputs)) == sum(weights * gaps(outputs))`.
"""

from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from pipelines.fitted.form import Form, Values, log_of

Back = Callable[[Values], Values]
_LEAST_STEP = 1e-7
"""Over a shorter step, a slope would be mostly rounding error."""


class Trace(NamedTuple):
    outputs: Values
    back: Back


@singledispatch
def trace(form: Form, values: Values) -> Trace:
    """`pipelines.explain.rules` registers one function for each form."""
    raise NotImplementedError(f"There is no rule that explains a {type(form).__name__}.")


def trace_all(forms: Iterable[Form], values: Values) -> Trace:
    traced = Trace(values, lambda weights: weights)
    for form in forms:
        traced = joined(traced, trace(form, traced.outputs))
    return traced


def joined(first: Trace, second: Trace) -> Trace:
    """`second` was traced on the outputs of `first`."""
    return Trace(second.outputs, lambda weights: first.back(second.back(weights)))


def gaps(values: Values) -> Values:
    """Each person's difference from the reference. Between a value and a missing one it counts as 1."""
    differences = np.subtract(values[1:], values[0], dtype=np.float64)
    unknown = np.isnan(differences)
    return np.where(unknown, np.isnan(values[1:]) != np.isnan(values[0]), differences) if unknown.any() else differences


def slopes_of(contributions: Values, values: Values) -> Values:
    """For a rule that finds the contributions themselves."""
    steps = gaps(values)
    return np.divide(contributions, steps, out=np.zeros(steps.shape), where=steps != 0)


def one_by_one(inputs: Values, outputs: Values) -> Trace:
    """Each output depends on the input in its place alone."""
    return Trace(outputs, lambda weights: slopes_of(weights * gaps(outputs), inputs))


def secants(function: Callable[[Values], Values], values: Values, reference: Values) -> Values:
    """The slopes of an elementwise function. A unit whose inputs cancel still passes on its share of each."""
    steps = values - reference
    steps[np.abs(steps) < _LEAST_STEP] = _LEAST_STEP
    return (function(reference + steps) - function(reference)) / steps


def rectifier(sums: Values) -> Values:
    return np.maximum(sums, 0)


def through_log(probabilities: Values) -> Trace:
    logs = log_of(probabilities)
    return Trace(logs, lambda weights: weights / _logarithmic_mean(logs))


def through_softmax(logits: Values) -> Trace:
    """`through_log` undoes these slopes exactly, so a linear model's contributions stay its terms."""
    logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def back(weights: Values) -> Values:
        means = _logarithmic_mean(logs)
        scaled = weights * means
        return scaled - means * (scaled.sum(axis=1) / np.maximum(means.sum(axis=1), 1e-300))[:, None]

    return Trace(np.exp(logs), back)


def through_shares(amounts: Values) -> Trace:
    """Scaling each row to sum to 1."""
    amounts = np.maximum(amounts, 1e-300)
    totals = amounts.sum(axis=1, keepdims=True)
    shares = amounts / totals
    return Trace(shares, lambda weights: (weights - (weights * shares[0]).sum(axis=1, keepdims=True)) / totals[1:])


def _logarithmic_mean(logs: Values) -> Values:
    """`(p - q) / (log p - log q)` of each person and the reference, from the logs."""
    apart = np.maximum(np.abs(logs[1:] - logs[0]), 1e-30)
    return np.exp(np.maximum(logs[1:], logs[0])) * (-np.expm1(-apart) / apart)
