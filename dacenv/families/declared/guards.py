"""Compiling an algorithm's code so that no mistake in it can crash or hang the process.

Indices are checked, and an error notes its line and frees what the function held. Loops and long
generations call Python now and then, which hears Ctrl-C and notices that nothing is evaluated.
"""

import inspect
import math
import random
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, compiler, lowering, typed_passes
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.errors import TypingError
from numba.core.ir import Assign, Return, SetAttr
from numba.extending import is_jitted

from dacenv import limits
from dacenv.engine.callbacks import Callback
from dacenv.engine.compiler import inlined
from dacenv.families.declared.layout import field_pointer
from dacenv.runtime.threads import check_stop

OVERTIME = 30_000_000  # The fuel that a generation may overdraw between two heartbeats.
_LOOP_COST = 10
_LIBRARIES = {"numpy", "numba", "scipy", *sys.stdlib_module_names}


class StalledError(Exception):
    pass


class _Watch(threading.local):
    """The kernel call that this thread is in."""

    def begin(self, episodes: Any, empty_logs: Callable[[], None]) -> None:
        self.episodes, self.empty_logs, self.spent = episodes, empty_logs, -1

    def beat(self, _address: int = 0) -> float:
        check_stop()
        self.empty_logs()
        if (spent := int(self.episodes["evaluations"].sum())) != self.spent:
            self.spent, self.since = spent, time.thread_time()
        elif time.thread_time() - self.since > limits.MAX_IDLE_SECONDS:
            raise StalledError(f"no evaluation in {limits.MAX_IDLE_SECONDS} seconds of work")
        return 0.0


WATCH = _Watch()
HEARTBEAT = Callback(WATCH.beat)
binding.add_symbol("dacenv_heartbeat", HEARTBEAT.address)
_beat = numba.types.ExternalFunction("dacenv_heartbeat", numba.float64(numba.int64))


@inlined
def heartbeat() -> None:
    if math.isnan(_beat(0)):
        raise StalledError  # The callback holds the true error.


def _check_allowed(kind: Any) -> None:
    owner = getattr(getattr(kind, "typing_key", None), "__self__", None)
    is_generator = isinstance(owner, random.Random | np.random.RandomState)
    is_generator |= isinstance(kind, numba.types.NumPyRandomGeneratorType)
    if is_generator or getattr(kind, "pymod", None) in (random, np.random):
        raise TypingError(
            "A seed is a run, so draw from self.uniform, self.integer and their kin, "
            "and not from `random` or `np.random`."
        )
    if isinstance(kind, numba.types.RecursiveCall):
        raise TypingError("A compiled function cannot call itself.")


class _GuardedLower(lowering.Lower):
    _disable_sroa_like_opt = True  # So every variable has a place from which it can be freed.

    def pre_lower(self) -> None:
        super().pre_lower()
        self._exits: list[tuple[Any, Any]] = []
        # Every circle in the code has a jump to a block that does not come later.
        graph = compute_cfg_from_blocks(self.blocks)
        later = {label: [each for each, _ in graph.predecessors(label)] for label in self.blocks}
        self._loops = [
            self.blocks[k] for k, sources in later.items() if max(sources, default=-1) >= k
        ]
        arguments = zip(self.fnargs, self.fndesc.argtypes, strict=True)
        handles = [value for value, kind in arguments if hasattr(kind, "handle_class")]
        self._run = self.builder.extract_value(handles[0], 0) if handles else None
        self._fuel = (
            field_pointer(self.context, self.builder, self._run, "episode", "fuel")
            if handles
            else cgutils.alloca_once_value(self.builder, ir.IntType(64)(0))
        )

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if block in self._loops:
            builder, whole = self.builder, ir.IntType(64)
            builder.store(
                fuel := builder.sub(builder.load(self._fuel), whole(_LOOP_COST)), self._fuel
            )
            with cgutils.if_unlikely(builder, builder.icmp_signed("<", fuel, whole(-OVERTIME))):
                builder.store(whole(0), self._fuel)
                self.context.compile_internal(builder, heartbeat.py_func, numba.none(), [])  # type: ignore[attr-defined]
            self._note_exits(block.body[0].loc)

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, Assign):
            _check_allowed(self.typeof(inst.target.name))
        if isinstance(inst, SetAttr) and hasattr(self.typeof(inst.target.name), "handle_class"):
            # Or Numba would cut a float down to the attribute's type, without a word.
            kinds = map(self.typeof, (inst.target.name, inst.value.name))
            dict.__setitem__(self.fndesc.calltypes, inst, numba.none(*kinds))
        super().lower_inst(inst)
        self._note_exits(None if isinstance(inst, Return) else inst.loc)

    def _note_exits(self, place: Any) -> None:
        known = {id(exit) for exit, _ in self._exits}
        ends = (block.terminator for block in self.function.blocks)
        self._exits += [(e, place) for e in ends if isinstance(e, ir.Ret) and id(e) not in known]

    def post_lower(self) -> None:
        builder = self.builder
        for exit, place in self._exits:
            if place is None:
                continue
            builder.position_before(exit)
            for name, pointer in self.varmap.items():
                if self.context.data_model_manager[self.typeof(name)].contains_nrt_meminfo():
                    self.decref(self.typeof(name), builder.load(pointer))
            if self._run is not None and place.line and not place.filename.startswith(_OURS):
                text = f"{place.filename}, line {place.line}"
                here = self.context.insert_const_string(
                    builder.module, text.encode("ascii", "replace").decode()
                )
                field = field_pointer(self.context, builder, self._run, "state", "place")
                inner = builder.load(field)
                here = builder.ptrtoint(here, inner.type)
                builder.store(builder.select(cgutils.is_null(builder, inner), here, inner), field)
        super().post_lower()


_OURS = __file__.removesuffix("guards.py")


@register_pass(mutates_CFG=True, analysis_only=False)
class _GuardedLowering(typed_passes.NativeLowering):
    _name = "dacenv_guarded_lowering"
    lowering_class = _GuardedLower


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_GuardedLowering if each is typed_passes.NativeLowering else each, text)
            for each, text in manager.passes
        ]
        manager.finalize()
        return [manager]


def _source_of(value: Any) -> Any:
    """The Python function behind a helper that the algorithm brings, or else None."""
    function = value.py_func if is_jitted(value) else value
    if not inspect.isfunction(function) or hasattr(value, "compiled"):
        return None
    return None if str(function.__module__).partition(".")[0] in _LIBRARIES else function


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*map(_names, filter(inspect.iscode, code.co_consts)))


def guarded(value: Any, known: dict[Any, Any]) -> Any:
    """`value` for compiled code: a function is compiled with guards, as are those that it names."""
    if (function := _source_of(value)) is None:
        return getattr(value, "compiled", value) if inspect.isfunction(value) else value
    if function not in known:
        names, cells = (
            dict(function.__globals__),
            [types.CellType() for _ in function.__code__.co_freevars],
        )
        twin = types.FunctionType(
            function.__code__, names, None, function.__defaults__, tuple(cells)
        )
        known[function] = numba.njit(
            boundscheck=True,
            pipeline_class=_Pipeline,
            _nrt=True,
            error_model="python",
            forceinline=function.__code__.co_filename.startswith(_OURS),
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
        )(twin)
        for name in _names(function.__code__) & names.keys():
            names[name] = guarded(names[name], known)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = guarded(original.cell_contents, known)
    return known[function]


def captured(values: list[Any], seen: set[Any]) -> Iterator[Any]:
    """All that compiling would freeze: code, and the values that it names."""
    for value in values:
        if isinstance(value, property):
            yield from captured([value.fget, value.fset], seen)
        elif isinstance(value, tuple):
            yield from captured(list(value), seen)
        elif isinstance(value, np.ndarray):
            yield value.shape, value.tobytes()
        elif isinstance(value, int | float | str | np.generic):
            yield repr(value)
        elif (function := _source_of(value)) and function not in seen:
            seen.add(function)
            names = sorted(_names(function.__code__))
            named = [function.__globals__.get(name) for name in names]
            named += [
                vars(each).get(name) for each in named if inspect.ismodule(each) for name in names
            ]
            enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
            yield function.__code__
            yield from captured([function.__defaults__, *named, *enclosed], seen)
