"""What the combination kernels need beyond `simd`: conversions between lane types, and lane masks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types

from pipelines.kernels.simd import Vector, intrinsic

F = TypeVar("F", bound=Callable[..., Any])

FLOATS = 16
"""float32 lanes in a vector."""


def borrowing_kernel(function: F) -> F:
    """A kernel that allocates nothing and counts no references, for which its threads would contend."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.instance_type)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@intrinsic
def to_floats(typing: Any, vector: Any) -> Any:
    """32-bit integer lanes, read as signed, converted to float32."""
    result = Vector(types.float32)
    return result(vector), lambda context, builder, _, values: builder.sitofp(values[0], context.get_value_type(result))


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
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer that is not zero."""
    return types.int64(word), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))
