"""One step of many penalised regressions, in one pass over their inputs."""

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import kernel

Floats = NDArray[np.float32]


@kernel
def descend(
    inputs: Floats, errors: Floats, steps: Floats, cut: Floats, shrink: Floats, weights: Floats, sums: Floats
) -> None:
    """Move (inputs, fits) `weights` down the gradient, soft-threshold and shrink them, and add up what they predict.

    `inputs` is (inputs, samples); `errors` and `sums` are (fits, samples). A weight's step needs only its own input,
    so that input is added to `sums` while it is still in the cache.
    """
    last = len(inputs) - 1
    slopes = np.zeros(4, np.float32)
    for first in range(0, len(inputs), 4):
        a, b, c, d = (
            inputs[first],
            inputs[min(first + 1, last)],
            inputs[min(first + 2, last)],
            inputs[min(first + 3, last)],
        )
        for fit in range(len(errors)):
            error, out = errors[fit], sums[fit]
            of_a = of_b = of_c = of_d = np.float32(0)
            for sample in range(len(error)):
                of_a += a[sample] * error[sample]
                of_b += b[sample] * error[sample]
                of_c += c[sample] * error[sample]
                of_d += d[sample] * error[sample]
            slopes[0], slopes[1], slopes[2], slopes[3] = of_a, of_b, of_c, of_d
            for at in range(first, first + 4):
                if at <= last:
                    moved = weights[at, fit] - steps[at] * slopes[at - first]
                    weights[at, fit] = (moved - min(max(moved, -cut[at, fit]), cut[at, fit])) * shrink[at, fit]
                slopes[at - first] = weights[at, fit] if at <= last else 0
            of_a, of_b, of_c, of_d = slopes[0], slopes[1], slopes[2], slopes[3]
            if of_a or of_b or of_c or of_d:
                for sample in range(len(out)):
                    out[sample] += a[sample] * of_a + b[sample] * of_b + c[sample] * of_c + d[sample] * of_d
