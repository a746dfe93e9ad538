"""Matrices in temporary files that have no name, so that not even a killed process leaves genotypes behind."""

import mmap
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from pipelines.data.matrix import DenseMatrix, Matrix, PackedMatrix


class _Map(mmap.mmap):
    file: os.stat_result
    shape: tuple[int, int]


def nameless_file() -> IO[bytes]:
    try:
        # `tempfile` adds O_EXCL, which forbids giving the file a name later.
        return os.fdopen(os.open(tempfile.gettempdir(), os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    except OSError:
        return tempfile.TemporaryFile(prefix="genorisk-")


def bytes_per_feature(n_samples: int, *, packed: bool) -> int:
    return (n_samples + 3) // 4 if packed else 4 * n_samples


def map_matrix(file: IO[bytes], n_samples: int, n_features: int, *, packed: bool) -> Matrix:
    """The file may then be closed. Its space is freed with the last view of the matrix."""
    shape = n_features, bytes_per_feature(n_samples, packed=packed)
    content = None
    if all(shape):
        file.flush()
        content = _Map(file.fileno(), 0, access=mmap.ACCESS_READ)
        content.file, content.shape = os.fstat(file.fileno()), (n_samples, n_features)
    stored: NDArray[np.uint8] = np.ndarray(shape, np.uint8, content)
    return PackedMatrix.of(stored, n_samples) if packed else DenseMatrix.of(stored.view("<f4").T)


def keep_as(matrix: Matrix, path: Path) -> bool:
    """Give the file of `map_matrix` a name, which saves copying it. False if that cannot be done."""
    content = getattr(matrix.stored.base, "base", None)
    if not (isinstance(content, _Map) and content.shape == matrix.shape and matrix.is_in_stored_order()):
        return False
    # The map does not tell its descriptor, and keeping a second would halve the number of files that can be joined.
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):  # closed meanwhile, or `path` is on another file system
            if os.path.samestat(link.stat(), content.file):
                # Only with a folder's descriptor, which an absolute path overrides, does Python follow the link.
                os.link(link, path, src_dir_fd=int(link.name))
                return True
    return False
