"""What the regression and text kernels need beyond `simd`: choices by lane, the exponential, and whole words."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined
from pipelines.kernels.lanes import reinterpret
from pipelines.kernels.simd import VECTOR_BYTES, Vector, _address, _broadcast, intrinsic, splat


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """An array whose vectors do not straddle cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + VECTOR_BYTES, np.uint8)
    return spare[-spare.ctypes.data % VECTOR_BYTES :][:size].view(dtype).reshape(shape)


@intrinsic
def pick(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left < right else otherwise`. All but the float vector `left` may be scalars."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [_broadcast(context, builder, *pair, left) for pair in zip(values, signature.args, strict=True)]
        return builder.select(builder.fcmp_ordered("<", lanes[0], lanes[1]), lanes[2], lanes[3])

    return left(left, right, then, otherwise), generate


@intrinsic
def nan_lanes(typing: Any, vector: Any) -> Any:
    """An integer with the bit of each lane that is NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("uno", values[0], values[0]), ir.IntType(vector.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(vector), generate


@intrinsic
def convert(typing: Any, vector: Any) -> Any:
    """float32 lanes to int32, rounding towards zero, or int32 lanes to float32."""
    result = Vector(types.int32 if vector.is_float else types.float32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return (builder.fptosi if vector.is_float else builder.sitofp)(values[0], context.get_value_type(result))

    return result(vector), generate


@inlined
def decay(x: Any) -> Any:
    """`exp(-x)` for float32 lanes from 0 up. It stops falling at 1e-18, so that products stay normal numbers."""
    power = pick(x, 41.0, x, 41.0) * 1.4426950408889634
    whole = convert(power + 0.5)
    rest = (convert(whole) - power) * 0.6931471805599453
    series = ((rest * (1 / 720) + 1 / 120) * rest + 1 / 24) * rest + 1 / 6
    halvings = reinterpret((splat(np.int32(127)) - whole) << 23, np.float32)
    return (((series * rest + 0.5) * rest + 1) * rest + 1) * halvings


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctlz(values[0], ir.IntType(1)(0))


@intrinsic
def store_word(typing: Any, array: Any, index: Any, word: Any) -> Any:
    """Write 8 bytes at a contiguous array's flat `index`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], types.uint64), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.uint64), generate
