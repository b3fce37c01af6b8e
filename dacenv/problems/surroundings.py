"""What a user's code can reach and change: its variables, and its random generators.

With these, dacenv can try the code out and leave no trace, and give each run its own values. What
is not found here, such as the inside of a library's object, is caught by running the code twice.
"""

import contextlib
import functools
import itertools
import logging
import operator
import pickle
import random
import sys
import threading
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

_MOST_OBJECTS, _MOST_FOLLOWED, _MOST_KEPT = 20_000, 1000, 2**20
_UNSET = object()
TURN = threading.RLock()  # Threads share the global generators, so they take turns.
PLAIN = (int, float, complex, str, bytes, np.generic, types.NoneType)


class Place(NamedTuple):
    """A variable, or the contents of a container."""

    read: Callable[[], Any]  # Gives a list of objects, or bytes.
    write: Callable[[Any], object]

    def holds(self, value: Any) -> bool:
        now = self.read()
        if isinstance(now, bytes):
            return bool(now == value)
        return len(now) == len(value) and all(map(operator.is_, now, value))


class Source(NamedTuple):
    """A random generator."""

    generator: Any
    read: Callable[[], Any]
    write: Callable[[Any], object]
    seed: Callable[[int], object]  # From 128 random bits.

    def mark(self) -> bytes:
        """Changes whenever a number is drawn."""
        state = self.read()
        return pickle.dumps(state.numpy() if hasattr(state, "numpy") else state)


def _entry(names: dict[str, Any], key: str) -> Place:
    def write(value: list[Any]) -> None:
        names[key] = value[0]
        if value[0] is _UNSET:
            del names[key]

    return Place(lambda: [names.get(key, _UNSET)], write)


def _slot(slot: Any, owner: Any) -> Place:
    def read() -> list[Any]:
        try:
            return [slot.__get__(owner)]
        except (AttributeError, ValueError):
            return []

    def write(value: list[Any]) -> None:
        if value:
            slot.__set__(owner, value[0])
        elif read():
            slot.__delete__(owner)

    return Place(read, write)


def _class_attributes(kind: type) -> Place:
    def own() -> dict[str, Any]:
        return {key: each for key, each in vars(kind).items() if not key.startswith("__")}

    def write(value: list[Any]) -> None:
        wanted, now = dict(zip(value[::2], value[1::2], strict=True)), own()
        for key in now.keys() - wanted.keys():
            delattr(kind, key)
        for key, each in wanted.items():
            if now.get(key, _UNSET) is not each:
                setattr(kind, key, each)

    return Place(lambda: [*itertools.chain(*own().items())], write)


def _contents(held: Any) -> Place:
    if isinstance(held, np.ndarray):
        return Place(
            held.tobytes,
            lambda value: np.copyto(held, np.frombuffer(value, held.dtype).reshape(held.shape)),
        )

    def write(value: list[Any]) -> None:
        held.clear()
        if isinstance(held, dict):
            for key, each in zip(value, value[len(value) // 2 :], strict=False):
                held[key] = each
        else:
            (held.update if isinstance(held, set) else held.extend)(value)

    return Place(lambda: [*held, *held.values()] if isinstance(held, dict) else [*held], write)


def _source(thing: Any) -> Source | None:
    if isinstance(thing, np.random.BitGenerator):
        write = functools.partial(setattr, thing, "state")
        state: Any = thing.state

        def seed(key: int) -> None:
            if isinstance(thing, np.random.PCG64):  # The usual one, by a faster way.
                write(state | {"state": {"state": key, "inc": key >> 1 | 1}, "has_uint32": 0})
            else:
                write(type(thing)(key).state)

        return Source(thing, lambda: thing.state, write, seed)
    if isinstance(thing, np.random.RandomState):
        read = functools.partial(thing.get_state, legacy=False)
        return Source(thing, read, thing.set_state, lambda key: thing.seed(key >> 96))
    if isinstance(thing, random.Random) and not isinstance(thing, random.SystemRandom):
        return Source(thing, thing.getstate, thing.setstate, thing.seed)
    if (torch := sys.modules.get("torch")) and isinstance(thing, torch.Generator):
        return Source(
            thing, thing.get_state, thing.set_state, lambda key: thing.manual_seed(key >> 65)
        )
    return None


def _global_generators() -> dict[str, Any]:
    """By the package that draws from it. If torch is not imported, nothing can draw from it."""
    torch = getattr(sys.modules.get("torch"), "default_generator", None)
    return {"numpy": vars(np.random.mtrand)["_rand"], "random": vars(random)["_inst"]} | (
        {"torch": torch} if torch else {}
    )


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


def _is_users(module: Any) -> bool:
    file = str(getattr(sys.modules.get(module), "__file__", ""))
    library = _package(module) in sys.stdlib_module_names or _package(module) == "dacenv"
    return not (library or "site-packages" in file or "dist-packages" in file)


def _names(code: types.CodeType) -> list[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *itertools.chain(*inner)]


class Surroundings:
    """All that `roots` lead to, with its present values.

    `holders` are classes whose objects count as the user's own. With `beyond`, it only looks for
    generators that were not found there.
    """

    def __init__(
        self, *roots: Any, holders: tuple[type, ...] = (), beyond: "Surroundings | None" = None
    ) -> None:
        self.places: list[Place] = []
        self.sources: dict[Any, Source] = {}  # Global ones by their package, others by a number.
        self.met: dict[int, Any] = {}
        self.modules: dict[int, Any] = {}
        self._holders = (types.SimpleNamespace, *holders)
        self._words: set[str] = set()  # The packages and names that the code uses.
        self._entries: set[tuple[int, str]] = set()
        everyones = {id(each): name for name, each in _global_generators().items()}
        known, numbers = beyond.met if beyond else {}, itertools.count()
        waiting = deque((root, True) for root in roots)
        while waiting and len(self.met) < _MOST_OBJECTS:
            thing, own = waiting.popleft()
            if isinstance(thing, PLAIN) or id(thing) in self.met or id(thing) in known:
                continue
            self.met[id(thing)] = thing
            if source := _source(thing):
                self.sources[everyones.get(id(thing)) or next(numbers)] = source
            else:
                parts, own = self._look_into(thing, own)
                waiting.extend((part, own) for part in parts)
        if "random" not in self._words:
            self._words.discard("numpy")
        # Those that the code is likely to draw from, if only now and then.
        self.likely = set(self.sources) | (self._words & set(everyones.values()) - {"random"})
        if not beyond:
            for name, each in _global_generators().items():
                self.sources[name] = _source(each)  # type: ignore[assignment]
        self.values = [] if beyond else self.read()

    def _look_into(self, thing: Any, own: bool) -> tuple[Iterable[Any], bool]:
        """Note its places if they are the user's. Gives its parts, and whether they are."""
        kind = type(thing)
        if isinstance(thing, dict | list | set | deque | tuple):
            if own and len(thing) <= _MOST_KEPT and not isinstance(thing, tuple):
                self.places.append(_contents(thing))
            parts = thing.values() if isinstance(thing, dict) else thing
            return list(itertools.islice(parts, _MOST_FOLLOWED)), own
        if isinstance(thing, np.ndarray):
            plain = thing.flags.writeable and not thing.dtype.hasobject
            if own and plain and kind is np.ndarray and thing.size <= _MOST_KEPT:
                self.places.append(_contents(thing))
            return (), own
        if isinstance(thing, types.FunctionType):
            return self._look_into_function(thing)
        if isinstance(thing, types.ModuleType):
            self._words.add(_package(thing.__name__))
            self.modules[id(thing)] = thing
            if thing in (random, np.random):
                return [_global_generators()[_package(thing.__name__)]], False
            names = vars(thing) if _is_users(thing.__name__) else {}
            return self._variables(names, [key for key in names if key[:2] != "__"]), True
        if isinstance(thing, type):
            self._words.add(_package(thing.__module__))
            if not _is_users(thing.__module__):
                return (), False
            self.places.append(_class_attributes(thing))
            return [*vars(thing).values(), *thing.__bases__], True
        if isinstance(thing, types.GeneratorType):
            return list(thing.gi_frame.f_locals.values()) if thing.gi_frame else [], False
        for kinds, attributes in _PARTS:
            if isinstance(thing, kinds):
                return [getattr(thing, name, None) for name in attributes], own
        own = _is_users(kind.__module__) or isinstance(thing, self._holders)
        names = getattr(thing, "__dict__", {})
        if not own and "__wrapped__" in names:  # A cache, or a compiled function.
            return [names["__wrapped__"]], False
        if isinstance(thing, Space):
            _ = thing.np_random  # A space makes its generator on first use.
        slots = [
            _slot(each, thing)
            for base in kind.__mro__
            if "__slots__" in vars(base)
            for each in vars(base).values()
            if isinstance(each, types.MemberDescriptorType)
        ]
        self.places += slots * own
        return [names, kind, *(each for slot in slots for each in slot.read())], own

    def _look_into_function(self, function: Any) -> tuple[list[Any], bool]:
        module = function.__globals__.get("__name__")
        cell = vars(types.CellType)["cell_contents"]
        cells = [_slot(cell, each) for each in function.__closure__ or ()]
        parts = [each for cell in cells for each in cell.read()]
        if not _is_users(module):
            self._words.add(_package(module))
            return parts, False
        self.places += cells
        names = _names(function.__code__)
        self._words.update(names)
        parts += self._variables(function.__globals__, names)
        # It may import a module of the user's when it is called.
        parts += [sys.modules[name] for name in names if name in sys.modules and _is_users(name)]
        return [*parts, function.__defaults__, function.__kwdefaults__, vars(function)], True

    def _variables(self, names: dict[str, Any], keys: list[str]) -> list[Any]:
        for key in keys:
            if (id(names), key) not in self._entries:
                self._entries.add((id(names), key))
                self.places.append(_entry(names, key))
        return [names.get(key) for key in keys]

    def read(self) -> list[Any]:
        return [place.read() for place in self.places]

    def changed(self, values: list[Any] | None = None) -> list[int]:
        """The places that no longer hold `values`, which by default are the first ones."""
        pairs = zip(self.places, values or self.values, strict=True)
        return [k for k, (place, value) in enumerate(pairs) if not place.holds(value)]

    def restore(self, values: list[Any] | None = None) -> None:
        for k in self.changed(values):
            self.places[k].write((values or self.values)[k])

    def marks(self) -> dict[Any, bytes]:
        return {name: source.mark() for name, source in self.sources.items()}

    def drawn_from(self, marks: dict[Any, bytes]) -> set[Any]:
        return {name for name, mark in self.marks().items() if mark != marks[name]}

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Afterwards the generators are as they were."""
        with TURN:
            states = [(source, source.read()) for source in self.sources.values()]
            try:
                yield
            finally:
                for source, state in states:
                    source.write(state)

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Afterwards all is as it was when it was found."""
        try:
            with self.borrowed(), np.errstate(all="ignore"):
                yield
        finally:
            self.restore()


# Objects that only lead to others.
_PARTS: tuple[tuple[Any, tuple[str, ...]], ...] = (
    (np.random.Generator, ("bit_generator",)),
    (types.MethodType | types.BuiltinMethodType, ("__self__", "__func__")),
    (staticmethod | classmethod, ("__func__",)),
    (property, ("fget", "fset")),
    (functools.partial, ("func", "args", "keywords")),
    (logging.Logger, ()),
)
