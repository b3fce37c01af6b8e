"""What a controller may see of a run. Each observation is a name, bounds and a function."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dacenv.engine.compiler import Branches, Function


class Observation(NamedTuple):
    code: int
    low: float
    high: float
    initial: float  # Its value before the first step, in a family whose reset evaluates nothing.


class Observations(dict[str, Observation]):
    """A family's observations. An env shows by default only those that it lists itself."""

    def __init__(self, shared: "Observations | None" = None) -> None:
        super().__init__(shared or {})
        self.functions: Branches = Branches(shared.functions if shared else ())

    def add(
        self, low: float = 0, high: float = 1, initial: float | None = None
    ) -> Callable[[Function], Any]:
        """Declares a compiled function of the run as the observation of its name."""

        def declare(function: Function) -> Any:
            first = low if initial is None else initial
            self[function.__name__] = Observation(len(self.functions), low, high, first)
            return self.functions.add(function)

        return declare
