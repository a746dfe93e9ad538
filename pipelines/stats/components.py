"""Principal components of a model's inputs, which are few enough to hold as floats."""

import numpy as np

from pipelines.fitted.form import Values

_NEGLIGIBLE = 1e-9


def principal_axes(centred: Values, most: int) -> tuple[Values, Values]:
    """Orthonormal (components, inputs) axes, strongest first, and the sum of squares along each.

    There are fewer than `most` if the rank is lower.
    """
    from scipy.linalg import eigh

    if not centred.any():
        return np.empty((0, centred.shape[1])), np.empty(0)
    wide = centred.shape[0] < centred.shape[1]
    products = centred @ centred.T if wide else centred.T @ centred
    squares, vectors = eigh(products, subset_by_index=(max(0, len(products) - most), len(products) - 1))
    kept = np.flatnonzero(squares > _NEGLIGIBLE * np.trace(products))[::-1]
    axes = (centred.T @ vectors[:, kept] / np.sqrt(squares[kept]) if wide else vectors[:, kept]).T
    return axes * np.sign(axes[np.arange(len(kept)), np.abs(axes).argmax(axis=1)])[:, None], squares[kept]


def leading_components(values: Values, most: int, variance: float, fewest: int = 1) -> tuple[Values, Values]:
    """(components, genes) weights that give centred `values` scores of variance 1, and each one's share of variance.

    Components are added until they hold the share `variance` and number `fewest`, or number `most`.
    """
    axes, squares = principal_axes(values, most)
    if not len(axes):
        return np.zeros((1, values.shape[1])), np.zeros(1)
    total = (values**2).sum()
    count = min(max(int(np.searchsorted(np.cumsum(squares) / total, variance)) + 1, fewest), len(axes))
    return axes[:count] * np.sqrt(len(values) / squares[:count])[:, None], squares[:count] / total
