"""Machine operations that Numba does not expose."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), emit


@intrinsic
def multiply_high(_: Any, first: Any, second: Any) -> Any:
    """The upper word of a 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.int64(types.uint64, types.uint64), emit


@intrinsic
def on_stack(_: Any, like: Any) -> Any:
    """Room on the caller's stack for 64 numbers of the type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, arguments[0].type, size=64)

    return types.CPointer(like)(like), emit


@intrinsic
def call_fitness(_: Any, address: Any, bits: Any, n: Any) -> Any:
    """Call the C function `double f(int64_t *bits, int64_t n)` at `address`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(bits)(context, builder, arguments[1]).data
        prototype = ir.FunctionType(ir.DoubleType(), [data.type, arguments[2].type])
        function = builder.inttoptr(arguments[0], prototype.as_pointer())
        return builder.call(function, [data, arguments[2]])

    return types.float64(types.uint64, bits, types.int64), emit
