"""Reading text by address in kernels, 32 bytes at a time.

Plain addresses spare an inner loop numba's reference counts and negative-index tests. Nothing here checks
bounds: a text ends with a line feed and then `call_codes.SLACK` more bytes. As with `simd`, numba's cache does
not see changes to this file.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from pipelines.kernels.jit import inlined
from pipelines.kernels.simd import intrinsic
from pipelines.kernels.words import lowest_bit

WINDOW = 32

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, WINDOW)


@intrinsic
def byte_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.load(builder.inttoptr(values[0], _BYTE.as_pointer())), _WORD)

    return types.int64(types.int64), generate


@intrinsic
def int32_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(builder.load(builder.inttoptr(values[0], ir.IntType(32).as_pointer()), align=1), _WORD)

    return types.int64(types.int64), generate


@intrinsic
def float32_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single = builder.load(builder.inttoptr(values[0], ir.FloatType().as_pointer()), align=1)
        return builder.fpext(single, ir.DoubleType())

    return types.float64(types.int64), generate


@intrinsic
def matches(typing: Any, address: Any, byte: Any) -> Any:
    """Bit i is set if `byte` stands at `address + i`, for i below `WINDOW`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        window = builder.load(builder.inttoptr(values[0], _BYTES.as_pointer()), align=1)
        first = builder.insert_element(_BYTES(ir.Undefined), builder.trunc(values[1], _BYTE), ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WINDOW)(None))
        return builder.zext(builder.bitcast(builder.icmp_unsigned("==", window, wanted), ir.IntType(WINDOW)), _WORD)

    return types.int64(types.int64, types.int64), generate


@inlined
def next_of(at: int, byte: int, other_byte: int) -> int:
    while not matches(at, byte) | matches(at, other_byte):
        at += WINDOW
    return at + lowest_bit(matches(at, byte) | matches(at, other_byte))


@inlined
def address_of(text: NDArray[np.uint8]) -> int:
    return np.int64(text.ctypes.data)  # type: ignore[return-value]
