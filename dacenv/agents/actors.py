"""Controllers written in Python. Each run has its own state and its own random numbers.

A trial on made-up observations shows what a controller changes and draws from, and `Run` keeps that
apart. Afterwards some real runs are played again alone, and must come out the same.
"""

import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from dacenv.agents import made_up
from dacenv.agents.apart import Run, seed_all
from dacenv.agents.home import named_interface
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.envs.wrapping import Interface
from dacenv.errors import InputError
from dacenv.problems.surroundings import PLAIN, TURN, Surroundings
from dacenv.problems.survey import digest_of
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import Actor, Step

Observations = NDArray[np.float32]

_TRIAL_STEPS, _OTHER_STEPS, _FEW = 32, 256, 16
_WATCHED_RUNS, _WATCHED_STEPS, _SPOT_CHECKS = 16, 50_000, 64
_ROUNDING = 1e-4  # A network's answer varies a little with the number of rows.


class batched(Actor):  # noqa: N801 (used as a decorator)
    """Marks a function that maps a matrix of observations to an action per row, which is faster."""

    def __init__(self, function: Callable[[Observations], Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, observations: Observations) -> Any:
        return self.function(observations)

    def act(self, observations: Observations, which: NDArray[np.intp]) -> Any:
        return self.function(observations)


def _attempt(act: Callable[[Any], Any], seen: Any) -> Any:
    """The action, or the kind of error, for an observation that no run may ever meet."""
    try:
        return np.asarray(act(_copy(seen)), float)
    except Exception as error:
        return type(error).__name__


def _copy(seen: Any) -> Any:
    return seen.copy() if isinstance(seen, np.ndarray) else copy.deepcopy(seen)


def _same(first: Any, second: Any, tolerance: float = 1e-7) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return isinstance(first, str) and isinstance(second, str)
    if first.shape != second.shape:
        return False
    return first.tolist() == second.tolist() or np.allclose(first, second, 0, tolerance, True)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


class _Block(Actor):
    """Acts for one block of runs."""

    def __init__(self, controller: Any, name: str, space: Any) -> None:
        self.controller, self.name, self.space = controller, name, space
        self.together = isinstance(controller, batched)  # One call answers for all runs.
        self.private: list[int] = []
        self.drawn: set[Any] = set()
        # Wrappers act through a shallow copy, which fills these same lists.
        self.runs: list[Run] = []
        self.record: list[tuple[Any, ...]] = []
        # `Run` leaves a function as it is, where it would copy an object.
        self.single = (lambda seen: controller(self.stack([seen]))) if self.together else controller
        self.around = Surroundings(controller, holders=(batched,))

    def stack(self, rows: Sequence[Any]) -> Any:
        if isinstance(rows[0], np.ndarray):
            return np.array(rows)
        room: Any = create_empty_array(self.space, len(rows))
        return concatenate(self.space, rows, room)

    def rows(self, observations: Any) -> Any:
        if isinstance(observations, np.ndarray):
            return observations
        return list(iterate(batch_space(self.space), observations))

    def run(self, seed: int) -> Run:
        return Run(self.single, seed, self.around, self.private, self.drawn)

    def play(self, seed: int, script: Sequence[Any]) -> list[Any]:
        run = self.run(seed)
        return [_attempt(run, seen) for seen in script]

    def behaviour(self) -> str:
        with self.around.trial(), _quietly():
            self.drawn = set(self.around.sources)
            answers = self.play(0, made_up.observations(self.space))
        actions = [each for each in answers if not isinstance(each, str)]
        errors = [each if isinstance(each, str) else None for each in answers]
        return digest_of(np.concatenate([[0], *actions]), 14, errors)

    def try_out(self) -> None:
        """Find what must be kept apart. A log or a cache stays shared, as it changes no action."""
        around, script = self.around, made_up.observations(self.space)
        # Real observations often repeat, and a rule may wait for that.
        script, other = script[: _TRIAL_STEPS // 2] + script[:1] * (_TRIAL_STEPS // 2), script
        with around.trial(), _quietly():
            marks, first = around.marks(), self.run(0)
            for seen in script:
                _attempt(first, seen)
            self.drawn = around.drawn_from(marks)
            self._refuse_late_generators(first, script)
            self.together = self.together and not self.drawn
            self.drawn |= around.likely
            if around.changed():
                around.restore()
                alone = self.play(0, script)
                self.play(1, other[-_OTHER_STEPS:])
                run, rival, beside = self.run(0), self.run(1), []
                for seen, unlike in zip(script, other[::-1], strict=False):
                    _attempt(rival, unlike)
                    beside.append(_attempt(run, seen))
                if not all(map(_same, alone, beside)):
                    # A number that is still as it was may well change later.
                    numbers = [k for k, each in enumerate(around.values) if _is_plain(each)]
                    self.private = sorted({*around.changed(), *numbers[:_FEW]})
            self.together = self.together and not self.private and self._rows_agree(script)

    def _refuse_late_generators(self, run: Run, script: Sequence[Any]) -> None:
        """One that is made in mid-run has missed its seeding, so all runs might draw alike."""
        if run.own is self.single and not self.around.changed():
            return
        late = Surroundings(self.controller, run.own, holders=(batched,))
        early = {id(each.generator) for each in (*self.around.sources.values(), *run.held)}
        marks = late.marks()
        for seen in script:
            _attempt(run, seen)
        if any(id(late.sources[name].generator) not in early for name in late.drawn_from(marks)):
            raise InputError(
                f"{self.name} makes its random generator in mid-run, where dacenv cannot give it "
                "the run's seed. Make it in __init__ or reset, or outside the function.",
                "controller",
            )

    def _rows_agree(self, script: Sequence[Any]) -> bool:
        run = self.run(0)
        alone = [(seen, _attempt(run, seen)) for seen in script]
        if not (alone := [pair for pair in alone if not isinstance(pair[1], str)]):
            return True
        together = _attempt(self.controller, self.stack([seen for seen, _ in alone]))
        expected = np.concatenate([action for _, action in alone])
        return isinstance(together, str) or _same(together.ravel(), expected, _ROUNDING)

    def start(self, batch: Batch, count: int) -> None:
        seeds = batch.episodes["seed"][: 1 if self.together else count].tolist()
        self.runs[:] = map(self.run, seeds)

    def act(self, observations: Any, which: NDArray[np.intp]) -> Any:
        watched = which.searchsorted(_WATCHED_RUNS) if len(self.record) < _WATCHED_STEPS else 0
        kept = _copy(self.rows(observations)[:watched])  # The controller may change them.
        if self.together:
            actions = self.controller(observations)
        else:
            pairs = zip(which.tolist(), self.rows(observations), strict=True)
            actions = [self.runs[i](seen) for i, seen in pairs]
        if watched:
            with contextlib.suppress(ValueError):  # The env will say what is wrong with them.
                taken = np.asarray(actions).reshape(len(which), -1) if self.together else actions
                self.record.append((which[:watched].tolist(), kept, taken[:watched].copy()))
        return actions

    def check(self, seeds: list[int], has_drawn: bool) -> None:
        """Play runs again alone, on the observations that they had."""
        around, left = self.around, self.around.read()
        shared = set(around.changed()) - set(self.private)
        count = min(len(seeds), _WATCHED_RUNS) if shared or has_drawn else 1
        # What the runs have left behind must not matter, and neither must its absence.
        plays = [(i, left) for i in range(count)] + [(i, around.values) for i in range(count)[-2:]]
        try:
            for i, values in plays if shared else plays[:count]:
                for k in shared:
                    around.places[k].write(values[k])
                self._replay(i, seeds[i], spot_check=self.together and not shared and not has_drawn)
        finally:
            around.restore(left)

    def _replay(self, i: int, seed: int, spot_check: bool) -> None:
        steps = [
            (seen[which.index(i)], actions[which.index(i)])
            for which, seen, actions in self.record
            if i in which
        ]
        steps = steps[:: 1 + spot_check * len(steps) // _SPOT_CHECKS]
        answers = self.play(seed, [seen for seen, _ in steps])
        tolerance = _ROUNDING if self.together else 1e-7
        wrong = sum(not _same(a, b, tolerance) for a, (_, b) in zip(answers, steps, strict=True))
        if wrong > self.together * len(steps) // 500:  # Rounding can also tip a rare tie.
            raise InputError(
                f"A run of {self.name} acts otherwise when it is played again alone, so it keeps "
                "state or draws random numbers where dacenv cannot give each run its own. Write "
                "it as a class that makes its state and self.rng = np.random.default_rng() in "
                "__init__, and draws from that only in reset and __call__.",
                "controller",
            )


def _is_plain(value: Any) -> bool:
    return 0 < len(value) <= _FEW and all(isinstance(each, PLAIN) for each in value)


class _Apart(Actor):
    """It holds no state of any run, so it can be copied and sent."""

    def __init__(self, controller: Any, name: str, side: Interface) -> None:
        self.controller, self.name, self.space = controller, name, side.observation_space
        self.side = side if side.wrappers else None  # A bare one would only keep its task alive.

    def behaviour(self) -> str:
        with TURN:
            return _Block(self.controller, self.name, self.space).behaviour()

    def steps(self, batch: Batch, count: int) -> Iterator[Step]:
        with TURN:
            yield from self._steps(_Block(self.controller, self.name, self.space), batch, count)

    def _steps(self, block: _Block, batch: Batch, count: int) -> Iterator[Step]:
        around, seeds = block.around, batch.episodes["seed"][:count].tolist()
        block.try_out()
        actor: Any = self.side.acting(block) if self.side else block
        with around.borrowed():
            # Even a draw that the trial did not foresee then follows from the seeds.
            seed_all(around.sources.items(), seeds[0], "block")
            marks = around.marks()
            try:
                yield from actor.steps(batch, count)
                foreseen = set() if block.together else block.drawn
                with _quietly():
                    block.check(seeds, bool(around.drawn_from(marks) - foreseen))
            except InputError:
                around.restore()
                raise
            finally:
                for k in block.private:
                    around.places[k].write(around.values[k])


@dataclass
class PythonController(Controller):
    controller: Any
    name: str

    def prepare(self, request: Request) -> Plan:
        side = named_interface(request, self.name)
        actor = _Apart(self.controller, self.name, side)
        return Plan(side.task, actor, actor.behaviour)
