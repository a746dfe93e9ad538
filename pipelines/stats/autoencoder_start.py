"""Where an autoencoder starts: at the principal subspace of its inputs.

From random weights the decoder adds only noise, so the first gradients switch the rectifiers off, and a
wide layer needs many epochs to recover.
"""

import numpy as np

from pipelines.fitted.form import Values
from pipelines.fitted.network import Activation, Layer
from pipelines.stats.components import principal_axes


def principal_start(inputs: Values, width: int, activation: Activation, seed: int) -> tuple[Layer, Layer]:
    """An encoder, and the linear decoder that undoes it on the leading principal components."""
    means = inputs.mean(axis=0)
    # Two rectifiers of opposite sign pass one direction whole.
    n_directions = (width + 1) // 2 if activation == "rectifier" else width
    components, _ = principal_axes(inputs - means, n_directions)
    # Mixed, so that every unit has about the same variance.
    mixing = np.linalg.qr(np.random.default_rng(seed).normal(size=(n_directions, len(components))))[0]
    weights = mixing @ components
    if activation == "rectifier":
        weights = np.vstack([weights, -weights])[:width]
    return Layer(weights, -weights @ means, activation), Layer(weights.T, means)
