"""Conversions between the lane types of `simd` vectors, and comparisons lane by lane."""

from typing import Any

from llvmlite import ir
from numba import types

from pipelines.kernels.simd import Vector, broadcast, intrinsic

FLOATS = 16
"""float32 lanes in a vector."""


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.instance_type)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@intrinsic
def load_widened(typing: Any, array: Any, index: Any) -> Any:
    """The 16 bytes from a contiguous uint8 array's flat `index` on, each converted to float32."""
    result = Vector(types.float32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        narrow = builder.load(builder.bitcast(element, ir.VectorType(ir.IntType(8), FLOATS).as_pointer()), align=1)
        return builder.uitofp(narrow, context.get_value_type(result))

    return result(array, types.intp), generate


@intrinsic
def at_least(typing: Any, left: Any, right: Any) -> Any:
    """An integer with bit `lane` set where `left >= right`, for two float vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *values), ir.IntType(left.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), generate


@intrinsic
def pick(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left < right else otherwise`. All but the float vector `left` may be scalars."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [broadcast(context, builder, *pair, left) for pair in zip(values, signature.args, strict=True)]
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
    """float32 lanes to int32, rounding towards zero, or 32-bit integer lanes, read as signed, to float32."""
    result = Vector(types.int32 if vector.is_float else types.float32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return (builder.fptosi if vector.is_float else builder.sitofp)(values[0], context.get_value_type(result))

    return result(vector), generate
