"""Collecting a matrix on disk, so that reading a large file takes little memory."""

import tempfile
import weakref
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import DenseMatrix, Matrix, PackedMatrix
from pipelines.threads import blocks

_PACKED_PER_FLOAT_BYTES = 16


class MatrixSpool:
    """Hard calls stay 2-bit packed until a block of floats arrives; from then on everything is float32.

    The file has no name, and its space is freed with the last view of the matrix.
    """

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self.n_features = 0
        self._packed = True
        self._file = self._new_file()

    def append(self, block: Matrix) -> None:
        """Add the features in view, which must have the spool's samples in its order."""
        if self._packed and isinstance(block, DenseMatrix):
            earlier = self.finish()
            self._packed, self._file, self.n_features = False, self._new_file(), 0
            self.append(earlier)
        unpacking = isinstance(block, PackedMatrix) and not self._packed
        for columns in blocks(block.shape[1], block.block_size // (_PACKED_PER_FLOAT_BYTES if unpacking else 1) + 1):
            self._file.write(self._stored(block.take_columns(columns)).data)
        self.n_features += block.shape[1]

    def finish(self) -> Matrix:
        with self._file as file:
            file.flush()
            width, dtype = ((self.n_samples + 3) // 4, "u1") if self._packed else (self.n_samples, "f4")
            shape = self.n_features, width
            stored = np.memmap(file, dtype, "r", shape=shape) if all(shape) else np.empty(shape, dtype)
        return PackedMatrix.of(stored, self.n_samples) if self._packed else DenseMatrix.of(stored.T)

    def _new_file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="genorisk-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _stored(self, block: Matrix) -> NDArray[Any]:
        in_place = np.array_equal(block.rows, np.arange(self.n_samples))
        if isinstance(block, DenseMatrix) and in_place:
            return np.ascontiguousarray(block.stored[block.columns, : self.n_samples])
        if isinstance(block, DenseMatrix) or not self._packed:
            return np.ascontiguousarray(block.dense().T)
        if not in_place or block.stored.shape[1] != (self.n_samples + 3) // 4:
            return block.compact().stored
        rows = block.stored.take(block.columns, axis=0)
        rows[:, -1] &= 0xFF >> 2 * (-self.n_samples % 4)
        return rows


def packed_if_whole(dosages: DenseMatrix) -> Matrix:
    """Hard calls if that loses nothing: they take a sixteenth of the space."""
    values = dosages.stored
    return dosages if (np.abs(values - np.rint(values)) > 0).any() else dosages.hard_calls()
