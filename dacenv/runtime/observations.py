"""What a controller may see of a run. Each observation is a name, bounds and a function."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dacenv.engine.compiler import Function, compiled_only, inlined, written_out
from dacenv.engine.intrinsics import on_stack


class Observation(NamedTuple):
    code: int  # Negative for one that the family writes by itself.
    low: float
    high: float
    initial: float  # Its value before the first step, in a family whose reset evaluates nothing.


class Observations(dict[str, Observation]):
    """A family's observations. An env shows by default only those that it lists itself."""

    def __init__(self, shared: "Observations | None" = None) -> None:
        super().__init__(shared or {})
        self._functions: list[Any] = list(shared._functions) if shared else []
        # In compiled code, `write(run, task, row)` fills the columns that `task.observed` lists.
        self.write = compiled_only(lambda *_: self._writer())

    def _writer(self) -> Any:
        """Straight code, in which the processor can work on several observations at once."""
        assert len(self._functions) < 64
        lines = [
            "wanted, seen = task.rules[0].observed, on_stack(0.0)",
            *(f"if wanted >> {k} & 1: seen[{k}] = f{k}(run)" for k in range(len(self._functions))),
            "for column in range(len(row)):",
            "    code = task.observed[column].code",
            "    if code >= 0: row[column] = seen[code]",
        ]
        functions = {f"f{k}": function for k, function in enumerate(self._functions)}
        return written_out("run, task, row", lines, on_stack=on_stack, **functions)

    def add(
        self, low: float = 0, high: float = 1, initial: float | None = None
    ) -> Callable[[Function], Any]:
        """Declares a compiled function of the run as the observation of its name."""

        def declare(function: Function) -> Any:
            first = low if initial is None else initial
            self[function.__name__] = Observation(len(self._functions), low, high, first)
            self._functions.append(inlined(function))
            return self._functions[-1]

        return declare
