"""Runs of a user's controller, side by side and yet each as if it were the only one."""

import copy
import hashlib
import inspect
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.errors import InputError
from dacenv.problems.surroundings import Source, Surroundings


def seed_all(sources: Iterable[tuple[Any, Source]], seed: int, moment: Any) -> None:
    """Give each generator a stream that depends only on these."""
    for name, source in sources:
        key = hashlib.blake2b(f"{seed}/{moment}/{name}".encode(), digest_size=16).digest()
        source.seed(int.from_bytes(key))


class Run:
    """One run's controller. An object is copied; what it shares with others is in `around`.

    For each call, the places `private` take the run's values, and the generators `drawn` its seed.
    """

    def __init__(
        self,
        controller: Any,
        seed: int,
        around: Surroundings,
        private: Collection[int],
        drawn: Collection[Any],
    ) -> None:
        self.seed, self.calls = seed, 0
        self.sources = [(name, around.sources[name]) for name in drawn]
        self.places = [around.places[k] for k in private]
        for k in private:
            around.places[k].write(around.values[k])
        seed_all(self.sources, seed, "start")
        self.own = self._fresh(controller, around)
        self.values = [place.read() for place in self.places]

    def _fresh(self, controller: Any, around: Surroundings) -> Any:
        try:
            own = controller if inspect.isclass(controller) else _copy(controller, around)
        except (TypeError, copy.Error) as error:
            raise InputError(
                f"Each run needs its own copy of the controller, but: {error}. "
                "Pass its class, or wrap it in a function if it keeps no state."
            ) from error
        own = own() if inspect.isclass(own) else own
        self.held = self._seed_held(own, around, "new")
        owner = own.__self__ if inspect.ismethod(own) else own
        if hasattr(owner, "reset"):
            owner.reset()
            self.held = self._seed_held(own, around, "reset")  # It may have made another.
        return own

    def _seed_held(self, own: Any, around: Surroundings, moment: str) -> list[Source]:
        held = {} if inspect.isfunction(own) else Surroundings(own, beyond=around).sources
        seed_all(held.items(), self.seed, moment)
        return list(held.values())

    def __call__(self, seen: Any) -> NDArray[Any]:
        if self.sources:
            self.calls += 1
            seed_all(self.sources, self.seed, self.calls)
        if not self.places:
            return np.asarray(self.own(seen)).flatten()  # A copy, since it may reuse its array.
        for place, value in zip(self.places, self.values, strict=True):
            place.write(value)
        action = np.asarray(self.own(seen)).flatten()
        self.values = [place.read() for place in self.places]
        return action


def _copy(controller: Any, around: Surroundings) -> Any:
    if inspect.isfunction(controller):
        return controller
    # An object may hold `np.random` itself.
    return copy.deepcopy(controller, dict(around.modules))
