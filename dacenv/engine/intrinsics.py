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
def rarely(_: Any, condition: Any) -> Any:
    """`condition`, with the hint that registers and straight code should go to the other case."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        truth = ir.IntType(1)
        prototype = ir.FunctionType(truth, [truth, truth])
        expect = cgutils.get_or_insert_function(builder.module, prototype, "llvm.expect.i1")
        return builder.call(expect, [arguments[0], truth(0)])

    return types.boolean(types.boolean), emit


@intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice that no processor could predict, and so is made without a jump."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(types.boolean, if_true, if_true), emit


def _is_for_a_card(builder: Any) -> bool:
    return builder.module.triple.startswith("nvptx")


@intrinsic
def on_a_card(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.IntType(1)(_is_for_a_card(builder))

    return types.boolean(), emit


@intrinsic
def as_if_new(_: Any, index: Any) -> Any:
    """`index`, such that nothing that follows from it is worked out ahead of the loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if _is_for_a_card(builder):  # A thread's own rows are best left known.
            return arguments[0]
        prototype = ir.FunctionType(arguments[0].type, [arguments[0].type])
        return builder.asm(prototype, "", "=r,0", arguments, side_effect=True)

    return index(index), emit


@intrinsic
def on_stack(_: Any, like: Any) -> Any:
    """Room on the caller's stack for 64 numbers of the type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, arguments[0].type, size=64)

    return types.CPointer(like)(like), emit


@intrinsic
def call_c(_: Any, function: Any, address: Any, size: Any) -> Any:
    """Call the C function `double f(void *address, int64_t size)` that starts at `function`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.DoubleType(), [each.type for each in arguments[1:]])
        return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), arguments[1:])

    return types.float64(types.uint64, types.uint64, types.int64), emit


@intrinsic
def address_of(_: Any, array: Any) -> Any:
    """Where the data of an array starts."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, ir.IntType(64))

    return types.uint64(array), emit


@intrinsic
def pointer_at(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.uint64), emit


@intrinsic
def local_copy(_: Any, record: Any) -> Any:
    """A record on the caller's stack. No other store can change it, so it can stay in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(ir.IntType(64), record.size // 8))
        room = builder.bitcast(room, arguments[0].type)
        _copy_record(builder, room, arguments[0], record.size)
        return room

    return record(record), emit


@intrinsic
def write_back(_: Any, record: Any, copy: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _copy_record(builder, arguments[0], arguments[1], record.size)
        return context.get_dummy_value()

    return types.none(record, record), emit


def _copy_record(builder: Any, to: Any, source: Any, size: int) -> None:
    """Word by word, since a wider load would wait for the narrow stores before it."""
    to, source = (builder.bitcast(each, ir.IntType(64).as_pointer()) for each in (to, source))
    for word in range(size // 8):
        at = [ir.IntType(64)(word)]
        builder.store(builder.load(builder.gep(source, at)), builder.gep(to, at))
