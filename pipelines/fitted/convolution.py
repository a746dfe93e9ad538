"""A convolutional branch per chromosome under a dense network, with batch norm folded into the weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.fitted.form import Form, Values
from pipelines.fitted.genotype_cells import genotype_frequencies, genotype_shares
from pipelines.fitted.network import Layer, Network
from pipelines.threads import blocks

_CALLS_PER_BLOCK = 1 << 13


def convolve(signal: Values, weights: Values) -> Values:
    """(positions, samples, channels) by (taps, channels, filters), with zeros beyond both ends.

    With positions first, each tap is one matrix product over memory as it lies, and padding costs nothing.
    """
    length, n_samples, channels = signal.shape
    rows = np.ascontiguousarray(signal, np.float64).reshape(-1, channels)
    sums = np.zeros((len(rows), weights.shape[2]))
    for shift, tap in enumerate(weights, -((len(weights) - 1) // 2)):
        if (count := (length - abs(shift)) * n_samples) > 0:
            source, target = max(0, shift) * n_samples, max(0, -shift) * n_samples
            sums[target : target + count] += rows[source : source + count] @ tap.astype(np.float64)
    return sums.reshape(length, n_samples, -1)


@dataclass(frozen=True, eq=False)
class Convolution(Form):
    """A convolution, a rectifier and max pooling, over (positions, samples, channels)."""

    weights: Values
    """(taps, channels, filters)."""
    biases: Values
    """(1, filters), or (positions, filters) after a batch norm, whose shift does not reach the padding."""
    pool: int = 1

    def __post_init__(self) -> None:
        fits = self.weights.ndim == 3 and self.biases.shape[1:] == self.weights.shape[2:] and self.pool >= 1
        if not (fits and np.isfinite(self.weights).all() and np.isfinite(self.biases).all()):
            raise ValueError("the values of a Convolution do not fit each other or are not finite")

    def apply(self, values: Values) -> Values:
        sums = convolve(values, self.weights)
        sums += self.biases[:, None]
        pooled = np.maximum(sums[:: self.pool], 0)
        for offset in range(1, min(self.pool, len(sums))):
            rivals = sums[offset :: self.pool]
            np.maximum(pooled[: len(rivals)], rivals, out=pooled[: len(rivals)])
        return pooled


@dataclass(frozen=True, eq=False)
class OneHot(Form):
    """Dosages as (samples, variants, 3) shares of each genotype, less its training frequency.

    A missing call has just those frequencies, so it becomes zeros, like the padding.
    """

    turned: NDArray[np.bool_]
    """Variants whose other allele is counted instead."""
    frequencies: Values
    """(variants, 3)."""

    def __post_init__(self) -> None:
        if self.frequencies.shape != (*self.turned.shape, 3) or not np.isfinite(self.frequencies).all():
            raise ValueError("the values of a OneHot do not fit each other or are not finite")

    @classmethod
    def fit(cls, dosages: Values, turned: NDArray[np.bool_]) -> "OneHot":
        frequencies = genotype_frequencies(dosages)
        return cls(turned, np.where(turned[:, None], frequencies[:, ::-1], frequencies))

    def apply(self, values: Values) -> Values:
        return np.nan_to_num(genotype_shares(np.where(self.turned, 2 - values, values)) - self.frequencies)


@dataclass(frozen=True, eq=False)
class ChromosomeBranch(Form):
    coding: OneHot
    convolutions: tuple[Convolution, ...]
    dense: Layer
    """Its inputs go by position, then filter."""

    def apply(self, values: Values) -> Values:
        outputs = np.empty((len(values), len(self.dense.biases)))
        for rows in blocks(len(values), _CALLS_PER_BLOCK // values.shape[1] + 1):
            signal = self.coding.apply(values[rows]).swapaxes(0, 1)
            for convolution in self.convolutions:
                signal = convolution.apply(signal)
            outputs[rows] = self.dense.apply(signal.swapaxes(0, 1).reshape(signal.shape[1], -1))
        return outputs


@dataclass(frozen=True, eq=False)
class ConvNet(Form):
    branches: tuple[ChromosomeBranch, ...]
    """Each takes the next run of inputs. The inputs after the last are covariates."""
    head: Network
    """Takes the sum of the branches, then the covariates."""

    def apply(self, values: Values) -> Values:
        stops = np.cumsum([len(branch.coding.turned) for branch in self.branches])
        *runs, covariates = np.split(values, stops, axis=1)
        merged = sum(branch.apply(run) for branch, run in zip(self.branches, runs, strict=True))
        return self.head.apply(np.hstack([np.asarray(merged), covariates]))
