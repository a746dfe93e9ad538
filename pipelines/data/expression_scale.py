"""Telling logged expression levels from counts and intensities."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import Indices, Matrix
from pipelines.errors import InputError, some_of
from pipelines.threads import blocks

LARGEST_LOG = 40
_SURELY_LINEAR = 100
_FEWEST_GENES = 3
"""One or two columns with large values may be traits that were read as genes."""
_SHARE_OF_LARGE = 0.002
_SHARE_OF_NEGATIVE = 0.4
_MOST_WITNESSES = 512
_CELLS_PER_BLOCK = 1 << 20


def needs_log(matrix: Matrix) -> bool:
    """Counts do, and values too large to be logs unless they are centred. In doubt they are left alone."""
    n = large = negative = fractional = large_genes = 0
    for block in blocks(matrix.shape[1], _CELLS_PER_BLOCK // matrix.shape[0] + 1):
        values = matrix.take_columns(block).dense()
        n += np.count_nonzero(~np.isnan(values))
        large += np.count_nonzero(values > LARGEST_LOG)
        large_genes += np.count_nonzero((values > LARGEST_LOG).any(axis=0))
        negative += np.count_nonzero(values < 0)
        fractional += np.count_nonzero(values > np.floor(values))
    widely_large = large > _SHARE_OF_LARGE * n and large_genes >= min(_FEWEST_GENES, matrix.shape[1])
    return not (negative or fractional) or (widely_large and negative < _SHARE_OF_NEGATIVE * n)


def scale_witnesses(means: NDArray[np.float64], *, unlogged: bool) -> Indices:
    """A model's features whose training means show the scale, if any do. `unlogged` if that is known."""
    large = np.flatnonzero(means > _SURELY_LINEAR)
    if len(large) >= _FEWEST_GENES:
        return large[:_MOST_WITNESSES]
    small = np.abs(means) <= LARGEST_LOG
    # Low counts would pass for logs, and a deeper library for another scale.
    could_be_logs = not unlogged and np.count_nonzero(~small) < _FEWEST_GENES
    return np.flatnonzero(small & could_be_logs)[:_MOST_WITNESSES]


def require_training_scale(values: NDArray[np.float32], means: NDArray[np.float64], ids: Sequence[str]) -> None:
    """Refuse logs for a model of counts or intensities, and the reverse. The columns are `scale_witnesses`."""
    present = (~np.isnan(values)).sum(axis=1)
    if (means > _SURELY_LINEAR).any():
        wrong = ~(values > LARGEST_LOG).any(axis=1) & (values > np.floor(values)).any(axis=1)
        fault = "look logged, and the model was trained on counts or intensities. Give them unlogged"
    else:
        wrong = (values > _SURELY_LINEAR).sum(axis=1) >= np.maximum(_FEWEST_GENES, present / 5)
        fault = "look unlogged, and the model was trained on logs or small values. Transform them"
    if (wrong := wrong & (present >= _FEWEST_GENES)).any():
        names = some_of(ids[row] for row in np.flatnonzero(wrong))
        raise InputError(
            f"The expression levels of {wrong.sum():,} samples ({names}) {fault}, as in the training file."
        )
