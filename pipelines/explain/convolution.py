"""The rules of the convolutional forms."""

import numpy as np

from pipelines.explain.tracing import Trace, joined, rectifier, secants, slopes_of, trace, trace_all
from pipelines.fitted.convolution import ChromosomeBranch, ConvNet, Convolution, OneHot, convolve
from pipelines.fitted.form import Values
from pipelines.threads import blocks

_CALLS_PER_BLOCK = 1 << 14


def trace_one_hot(form: OneHot, values: Values) -> Trace:
    coded = form.apply(values)
    return Trace(coded, lambda weights: slopes_of((weights * (coded[1:] - coded[0])).sum(axis=2), values))


def trace_convolution(form: Convolution, values: Values) -> Trace:
    """Samples are the second axis here. Pooling takes in one rival at a time: `max(a, b) = b + max(a - b, 0)`."""
    sums = convolve(values, form.weights) + form.biases[:, None]
    pooled = rectifier(sums[:: form.pool])
    kept = [_rectifier_slopes(sums[:: form.pool])]
    for offset in range(1, min(form.pool, len(sums))):
        rivals = sums[offset :: form.pool]
        leaders = pooled[: len(rivals)]
        kept.append(_rectifier_slopes(leaders - rivals))
        np.maximum(leaders, rivals, out=leaders)

    def back(weights: Values) -> Values:
        weights, of_sums = weights.copy(), np.zeros((len(sums), *weights.shape[1:]))
        for offset in range(len(kept) - 1, 0, -1):
            contested = weights[: len(kept[offset])]
            of_sums[offset :: form.pool] = contested * (1 - kept[offset])
            contested *= kept[offset]
        of_sums[:: form.pool] = weights * kept[0]
        # An even number of taps reaches further ahead than back; one more of zeros lets it be mirrored.
        taps = np.pad(form.weights, ((1 - len(form.weights) % 2, 0), (0, 0), (0, 0)))
        return convolve(of_sums, taps[::-1].swapaxes(1, 2))

    return Trace(pooled, back)


def _rectifier_slopes(sums: Values) -> Values:
    return secants(rectifier, sums[:, 1:], sums[:, :1])


def trace_branch(form: ChromosomeBranch, values: Values) -> Trace:
    """The signals are far larger than the inputs, so they are worked out again, for a few people at a time."""

    def back(weights: Values) -> Values:
        slopes = np.empty((len(weights), values.shape[1]))
        for people in blocks(len(weights), _CALLS_PER_BLOCK // values.shape[1] + 1):
            slopes[people] = _whole_branch(form, np.vstack([values[:1], values[1:][people]])).back(weights[people])
        return slopes

    return Trace(form.apply(values), back)


def _whole_branch(form: ChromosomeBranch, values: Values) -> Trace:
    coded = trace(form.coding, values)
    signal = trace_all(form.convolutions, coded.outputs.swapaxes(0, 1))
    positions, _, filters = signal.outputs.shape

    def back(weights: Values) -> Values:
        return coded.back(signal.back(weights.reshape(-1, positions, filters).swapaxes(0, 1)).swapaxes(0, 1))

    flat = Trace(signal.outputs.swapaxes(0, 1).reshape(len(values), -1), back)
    return joined(flat, trace(form.dense, flat.outputs))


def trace_convnet(form: ConvNet, values: Values) -> Trace:
    *runs, covariates = np.split(values, np.cumsum([len(branch.coding.turned) for branch in form.branches]), axis=1)
    branches = [trace(branch, run) for branch, run in zip(form.branches, runs, strict=True)]
    merged = np.sum([branch.outputs for branch in branches], axis=0)

    def back(weights: Values) -> Values:
        of_merged, of_covariates = np.split(weights, [merged.shape[1]], axis=1)
        return np.hstack([*(branch.back(of_merged) for branch in branches), of_covariates])

    below = Trace(np.hstack([merged, covariates]), back)
    return joined(below, trace(form.head, below.outputs))
