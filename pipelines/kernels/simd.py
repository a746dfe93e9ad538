"""Portable 64-byte vectors for kernels; LLVM splits them to fit the host's registers.

Vectors of one type combine with `+ - * / & | ^ << >>`; the right side may be a scalar.
Nothing here checks bounds. numba's cache does not see changes to this file: after editing it,
delete `pipelines/kernels/__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64
_FAST = ("reassoc", "contract", "arcp", "nsz")

intrinsic: Callable[[Callable[..., Any]], Any] = _intrinsic


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype = dtype
        self.lanes = lanes or VECTOR_BYTES * 8 // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {self.lanes})")

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


register_model(Vector)(_VectorModel)


def address_of(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Vector) -> Any:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(element, context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, returns: Any, arguments: list[Any], fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=fastmath)


def broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, value_type, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes), None))


@intrinsic
def load(typing: Any, array: Any, index: Any, dtype: Any) -> Any:
    """`load(array, index, np.uint64)`: the 64 bytes from a contiguous array's flat `index` on."""
    vector = Vector(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, array, values[0], values[1], vector), align=1)

    return vector(array, types.intp, dtype), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector's bytes at a contiguous array's flat `index`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], address_of(context, builder, array, values[0], values[1], vector), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane, typed like it: `splat(np.float32(0))`."""
    vector = Vector(value)
    return vector(value), lambda context, builder, _, values: broadcast(context, builder, values[0], value, vector)


@intrinsic
def popcount(typing: Any, value: Any) -> Any:
    """Set bits of an integer, or of each lane."""
    suffix = value.suffix if isinstance(value, Vector) else f"i{value.bitwidth}"
    return value(value), lambda _, builder, __, values: _call(
        builder, f"llvm.ctpop.{suffix}", values[0].type, [values[0]]
    )


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        if vector.is_float:
            return _call(builder, f"llvm.vector.reduce.fadd.{vector.suffix}", element, [element(0), values[0]], _FAST)
        return _call(builder, f"llvm.vector.reduce.add.{vector.suffix}", element, [values[0]])

    return vector.dtype(vector), generate


def _define(symbols: tuple[Any, Any], on_integers: str | None, on_floats: str | None) -> None:
    """Lowered in place: as an `overload`, each operator would be one more function to compile."""

    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = signature.args
        operands = values[0], broadcast(context, builder, values[1], right, left)
        if left.is_float:
            return getattr(builder, str(on_floats))(*operands, flags=_FAST)
        return getattr(builder, str(on_integers))(*operands)

    for symbol in symbols:
        type_callable(symbol)(lambda context: result_type)
        for right in (Vector, types.Number):
            lower_builtin(symbol, Vector, right)(generate)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul, operator.imul), "mul", "fmul")
_define((operator.truediv, operator.itruediv), None, "fdiv")
_define((operator.and_, operator.iand), "and_", None)
_define((operator.or_, operator.ior), "or_", None)
_define((operator.xor, operator.ixor), "xor", None)
_define((operator.lshift, operator.ilshift), "shl", None)
_define((operator.rshift, operator.irshift), "lshr", None)
