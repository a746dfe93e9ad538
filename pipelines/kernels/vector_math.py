"""Aligned arrays, and the exponential of a vector."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined
from pipelines.kernels.lanes import convert, pick, reinterpret
from pipelines.kernels.simd import VECTOR_BYTES, splat


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """An array whose vectors do not straddle cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + VECTOR_BYTES, np.uint8)
    return spare[-spare.ctypes.data % VECTOR_BYTES :][:size].view(dtype).reshape(shape)


@inlined
def decay(x: Any) -> Any:
    """`exp(-x)` for float32 lanes from 0 up. It stops falling at 1e-18, so that products stay normal numbers."""
    power = pick(x, 41.0, x, 41.0) * 1.4426950408889634
    whole = convert(power + 0.5)
    rest = (convert(whole) - power) * 0.6931471805599453
    series = ((rest * (1 / 720) + 1 / 120) * rest + 1 / 24) * rest + 1 / 6
    halvings = reinterpret((splat(np.int32(127)) - whole) << 23, np.float32)
    return (((series * rest + 0.5) * rest + 1) * rest + 1) * halvings
