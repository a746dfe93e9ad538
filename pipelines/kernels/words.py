"""Unaligned 64-bit words, and where their set bits are."""

from typing import Any

from llvmlite import ir
from numba import types

from pipelines.kernels.simd import address_of, intrinsic


@intrinsic
def load_word(typing: Any, array: Any, index: Any) -> Any:
    """The 8 bytes from a contiguous array's flat `index` on, as one uint64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, array, values[0], values[1], types.uint64), align=1)

    return types.uint64(array, types.intp), generate


@intrinsic
def store_word(typing: Any, array: Any, index: Any, word: Any) -> Any:
    """Write 8 bytes at a contiguous array's flat `index`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], address_of(context, builder, array, values[0], values[1], types.uint64), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.uint64), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer that is not zero."""
    return types.int64(word), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctlz(values[0], ir.IntType(1)(0))
