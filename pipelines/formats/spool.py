"""Collecting a matrix on disk, so that reading a large file takes little memory."""

import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import DenseMatrix, Matrix
from pipelines.formats.scratch import bytes_per_feature, map_matrix, nameless_file
from pipelines.threads import blocks, in_threads

_PIECE_BYTES = 1 << 20
"""Small enough to be written while it is still in the processor's cache."""
_FEW_PIECES = 8


class MatrixSpool:
    """Hard calls stay 2-bit packed until a block of floats arrives; from then on everything is float32."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self._begin(packed=True)

    def append(self, block: Matrix) -> None:
        """Add the features in view, which must have the spool's samples in its order."""
        if self._packed and isinstance(block, DenseMatrix):
            earlier = self.finish()
            self._begin(packed=False)
            self.append(earlier)
        self._file.writelines(piece.data for piece in stored_pieces(block, packed=self._packed))
        self.n_features += block.shape[1]

    def finish(self) -> Matrix:
        with self._file as file:
            return map_matrix(file, self.n_samples, self.n_features, packed=self._packed)

    def _begin(self, *, packed: bool) -> None:
        self._packed, self._file, self.n_features = packed, nameless_file(), 0
        weakref.finalize(self, self._file.close)


def stored_pieces(matrix: Matrix, *, packed: bool) -> Iterator[NDArray[Any]]:
    """What a file of the matrix holds: feature after feature, as hard calls or as float32."""

    def stored(columns: slice) -> NDArray[Any]:
        part = matrix.take_columns(columns)
        return np.ascontiguousarray(part.hard_calls().compact().stored if packed else part.dense().T)

    n_samples, n_features = matrix.shape
    pieces = blocks(n_features, _PIECE_BYTES // max(1, bytes_per_feature(n_samples, packed=packed)) + 1)
    return in_threads(stored, pieces) if len(pieces) > _FEW_PIECES else map(stored, pieces)


def packed_if_whole(dosages: DenseMatrix) -> Matrix:
    """Hard calls if that loses nothing: they take a sixteenth of the space."""
    values = dosages.stored
    return dosages if (np.abs(values - np.rint(values)) > 0).any() else dosages.hard_calls()
