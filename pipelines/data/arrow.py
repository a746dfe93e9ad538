"""Moving values between NumPy, Python and Arrow.

pyarrow's own conversions import pandas, which takes longer than reading two million variants.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray


def to_numpy(values: pa.Array | pa.ChunkedArray, dtype: DTypeLike) -> NDArray[Any]:
    """Numbers or booleans without nulls, read-only."""
    values = values.cast(pa.uint8() if dtype is bool else pa.from_numpy_dtype(dtype))
    array = values
    if isinstance(values, pa.ChunkedArray):
        array = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if not len(array):
        return np.empty(0, dtype)
    view = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    view.flags.writeable = False
    return view


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Numbers, without a copy if they are contiguous."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, texts))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def text_buffers(texts: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each text starts and the last one ends, and all their bytes."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
