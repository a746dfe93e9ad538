"""Principal components of a few hundred standardised genes."""

import numpy as np

from pipelines.fitted.form import Values

_NEGLIGIBLE = 1e-9


def leading_components(values: Values, most: int, variance: float, fewest: int = 1) -> tuple[Values, float]:
    """(components, genes) weights that give centred `values` scores of variance 1, and the share of variance kept.

    Components are added until they hold the share `variance` and number `fewest`, or number `most`.
    """
    from scipy.linalg import eigh

    wide = values.shape[0] < values.shape[1]
    products = values @ values.T if wide else values.T @ values
    size, total = len(products), float(np.trace(products))
    if not total > 0:
        return np.zeros((1, values.shape[1])), 0.0
    squares, vectors = eigh(products, subset_by_index=(max(0, size - most), size - 1))
    squares, vectors = squares[::-1], vectors[:, ::-1]
    enough = int(np.searchsorted(np.cumsum(squares), variance * total)) + 1
    count = min(max(enough, fewest), np.count_nonzero(squares > _NEGLIGIBLE * total))
    squares, vectors = squares[:count], vectors[:, :count]
    axes = (values.T @ vectors / np.sqrt(squares) if wide else vectors).T
    axes = axes * np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None]
    return axes * np.sqrt(len(values) / squares)[:, None], float(squares.sum() / total)
