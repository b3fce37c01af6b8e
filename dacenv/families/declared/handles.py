"""Handles: objects that point into a run, and whose Python methods Numba compiles on demand.

So one class serves both plain Python and compiled code.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numba
from numba import types
from numba.core import cgutils, imputils
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import NativeValue, intrinsic, models, overload, register_model, unbox

from dacenv.engine.compiler import CALLABLE, INLINED, Function, written_out
from dacenv.families.declared.guards import WATCH, guarded

_FIELDS = ("_run", "_first", "_count")
_CALLS_PER_BEAT = 1000


class Handle:
    _run: int  # The address of a `Run`.
    _first: int
    _count: int
    _numba_type_: ClassVar["HandleType"]

    def __init__(self, *fields: int) -> None:
        vars(self).update(zip(_FIELDS, fields, strict=True))

    def __setattr__(self, name: str, value: Any) -> None:
        _setter(type(self), name, AttributeError)(self, value)


def _setter(cls: type, name: str, error: type[Exception]) -> Any:
    member = getattr(cls, name, None)
    if not isinstance(member, property):
        raise error(f"{name} is not declared. Declare it in the class, as in {name} = Number(0.0).")
    if member.fset is None:
        raise error(
            f"{name} cannot be assigned. Change a string with self.copy(string, source), "
            "and an array with array[:] = values."
        )
    return member.fset


def operation(function: Function, returns_array: bool = False) -> Function:
    """A function that is always compiled, without guards, and that Python can call too."""
    compiled = numba.njit(**CALLABLE | {"_nrt": returns_array})(function)
    calls = 0

    @functools.wraps(function)
    def from_python(*arguments: Any, **keywords: Any) -> Any:
        nonlocal calls
        if (calls := calls + 1) % _CALLS_PER_BEAT == 0:
            WATCH.beat()
        return compiled(*arguments, **keywords)

    from_python.compiled = compiled  # type: ignore[attr-defined]
    return from_python  # type: ignore[return-value]


class HandleType(types.IterableType):
    def __init__(self, cls: type[Handle]) -> None:
        self.handle_class, self._known = cls, dict[Any, Any]()
        super().__init__(cls.__name__)

    @property
    def key(self) -> type[Handle]:
        return self.handle_class

    @property
    def iterator_type(self) -> "_IteratorType":
        return _IteratorType(self)

    def compiled(self, function: Any) -> Any:
        return guarded(function, self._known)

    def call_type(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        if (compiled := self.compiled(function)).is_compiling:
            raise TypingError(f"A compiled method, here {function.__name__}, cannot call itself.")
        context = cpu_target.typing_context
        arguments = tuple(map(types.unliteral, arguments))
        return types.Dispatcher(compiled).get_call_type(context, (self, *arguments), keywords)

    def emit(self, context: Any, builder: Any, function: Any, kinds: Any, values: Any) -> Any:
        signature = self.call_type(function, *kinds)
        call = context.get_function(types.Dispatcher(self.compiled(function)), signature)
        return call(builder, values)


def constructor(cls: type[Handle]) -> Callable[..., Any]:
    """Gives `cls` its Numba type. Returns what makes one from its three fields, in any code."""
    kind = cls._numba_type_ = HandleType(cls)

    @intrinsic
    def compiled(_: Any, run: Any, first: Any, count: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return cgutils.make_anonymous_struct(builder, arguments)

        return kind(types.int64, types.int64, types.int64), emit

    def make(*fields: int) -> Handle:
        return cls(*fields)

    make.compiled = compiled  # type: ignore[attr-defined]
    return make


@register_model(HandleType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [(name[1:], types.int64) for name in _FIELDS])


@unbox(HandleType)
def _unbox(kind: Any, handle: Any, unboxer: Any) -> Any:
    fields = [unboxer.pyapi.object_getattr_string(handle, name) for name in _FIELDS]
    values = list(map(unboxer.pyapi.long_as_longlong, fields))
    for field in fields:
        unboxer.pyapi.decref(field)
    return NativeValue(cgutils.make_anonymous_struct(unboxer.builder, values))


class _Method(types.BoundFunction):
    def __init__(self, handle: HandleType, function: Any) -> None:
        super().__init__(
            type("Template", (templates.AbstractTemplate,), {"key": function, "generic": None}),
            handle,
        )

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return self.this.call_type(self.typing_key, *arguments, **keywords).as_method()

    def get_impl_key(self, signature: Any) -> Any:
        return self.this.compiled(self.typing_key).get_overload(signature.args)


register_model(_Method)(lambda manager, method: manager[method.this])


def _getter(handle: HandleType, name: str) -> Any:
    """The function behind a property or a constant of the class."""
    member = getattr(handle.handle_class, name)
    return member.fget if isinstance(member, property) else _constant(handle, name)


@functools.cache
def _constant(handle: HandleType, name: str) -> Any:
    value = getattr(handle.handle_class, name)
    return lambda _: value


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = HandleType

    def generic_resolve(self, handle: HandleType, name: str) -> Any:
        if name in _FIELDS:
            return types.int64
        if not hasattr(handle.handle_class, name):
            raise TypingError(
                f"{handle} has no {name}. Declare state in the class, as in {name} = Number(0.0)."
            )
        if callable(member := getattr(handle.handle_class, name)):
            return _Method(handle, member)
        return handle.call_type(_getter(handle, name)).return_type


@imputils.lower_getattr_generic(HandleType)
def _get(context: Any, builder: Any, handle: HandleType, value: Any, name: str) -> Any:
    if name in _FIELDS:
        return builder.extract_value(value, _FIELDS.index(name))
    return handle.emit(context, builder, _getter(handle, name), (), [value])


@imputils.lower_setattr_generic(HandleType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> Any:
    handle, kind = signature.args
    return handle.emit(
        context, builder, _setter(handle.handle_class, name, TypingError), (kind,), values
    )


def _forward(builtin: Any, name: str) -> None:
    """Let an operator call a handle's special method. Indexing calls `_item` or `_slice`."""

    @overload(builtin, strict=False, jit_options=INLINED)
    def implement(handle: Any, *others: Any) -> Any:
        sliced = any(isinstance(each, types.SliceType) for each in others)
        special = ("_slice" if sliced else "_item") if builtin is operator.getitem else name
        if isinstance(handle, HandleType) and special in vars(handle.handle_class):
            method = handle.compiled(getattr(handle.handle_class, special))
            names = ", ".join("abc"[: 1 + len(others)])
            return written_out(names, [f"return method({names})"], method=method)
        return None


for _builtin in (len, operator.getitem, operator.setitem, operator.eq, operator.ne):
    _forward(_builtin, f"__{_builtin.__name__}__")


class _IteratorType(types.SimpleIteratorType):
    def __init__(self, handle: HandleType) -> None:
        self.handle = handle
        item = handle.call_type(vars(handle.handle_class)["_item"], types.int64)
        super().__init__(f"iter({handle})", item.return_type)


@register_model(_IteratorType)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("handle", kind.handle), ("index", types.EphemeralPointer(types.int64))]
        super().__init__(manager, kind, members)


@imputils.lower_builtin("getiter", HandleType)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = cgutils.alloca_once_value(builder, context.get_constant(types.int64, 0))
    return cgutils.make_anonymous_struct(builder, [values[0], index])


@imputils.lower_builtin("iternext", _IteratorType)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    kind, (handle, pointer) = signature.args[0].handle, cgutils.unpack_tuple(builder, values[0], 2)
    index, count = builder.load(pointer), builder.extract_value(handle, _FIELDS.index("_count"))
    result.set_valid(more := builder.icmp_signed("<", index, count))
    with builder.if_then(more):
        getter = kind.handle_class._item
        result.yield_(kind.emit(context, builder, getter, (types.int64,), [handle, index]))
        builder.store(builder.add(index, index.type(1)), pointer)
