"""A task is an environment's fixed settings, checked and translated for the engine.

A subclass of `Task` is a family of algorithms, and a subclass of that, with actions, is an env.
"""

import abc
import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from dacenv import limits
from dacenv.engine import driver, episode
from dacenv.engine.compiler import records
from dacenv.engine.driver import Runs
from dacenv.errors import (
    InputError,
    NotApplicableError,
    about,
    as_list,
    check_keywords,
    one_of,
    show,
    whole_number,
)
from dacenv.notation import Duration
from dacenv.problems.fitness import unpacked_in
from dacenv.problems.lookup import kind_of
from dacenv.problems.problem import Problem
from dacenv.results.measures import Measure
from dacenv.runtime.actions import Actions
from dacenv.runtime.observations import Observations
from dacenv.runtime.settings import Role, Setting, plain

STEP_RULES = ("improvement", "interval", "generation")  # In the order of the engine's codes.
ZERO, ONE, WRONG, FREE = range(4)  # The cells of a `View`.

Shapes = dict[str, tuple[tuple[int, ...], Any]]  # Per array, the shape and type of one run's row.


class View(NamedTuple):
    """What rendering shows of a run."""

    summary: str
    labels: list[str]  # One for each row of `cells`.
    cells: NDArray[np.uint8]
    first_apart: bool = False  # Whether the first row is no member of the population.


class Task(abc.ABC):
    problem = Setting("F2", Role.PROBLEM, "F2, maxcut:file=G1.txt, DSM-small or module:name.")
    reward = Setting("auc", Role.REWARD, "auc, auc_gap, auc_upfront or evaluations.")
    step_on = Setting(None, Role.STEPS, "improvement, interval or generation.")
    interval = Setting(None, Role.STEPS, "Evaluations per step, such as 500 or 2n.")
    max_switches = Setting(None, Role.STEPS, "How often the action may change.")
    observations = Setting(None, Role.STEPS, "Names of observations.")

    SETTINGS: ClassVar[dict[str, Setting]]
    VERSION: ClassVar[int] = 0
    IS_OURS: ClassVar[bool] = True  # Or else a user's.
    TUNES_ITSELF: ClassVar[bool] = False  # `--tune` adds its own best fixed action to a comparison.
    FAMILY: ClassVar[str]
    PROBLEMS: ClassVar[type[Problem]]  # What the family can run.
    MEASURE: ClassVar[Measure]
    REWARDS: ClassVar[tuple[str, ...]]  # In the order of the engine's codes.
    OWN_ARRAYS: ClassVar[Any]  # The type of `Runs.own`.
    OBSERVATIONS: ClassVar[Observations]
    SHOWN: ClassVar[tuple[str, ...]]  # The env's default observations.
    MAIN_OBSERVATION: ClassVar[str]  # The one on which a good policy depends most.
    REPEATED: ClassVar[tuple[str, ...]] = ()  # Settings that say the same in other words.
    RULES: ClassVar[Mapping[str, str]] = {}  # The env's hand-made controllers, and what each does.

    # Set by `_build`.
    problems: Sequence[Any]
    actions: Actions
    data: Any  # All that is constant, for the engine: `rules`, `observed`, `problems` and more.
    ladders: NDArray[np.float64]  # Per problem, the targets as the user counts fitness.

    def __init_subclass__(cls) -> None:
        members = [item for base in reversed(cls.__mro__) for item in vars(base).items()]
        cls.SETTINGS = {name: each for name, each in members if isinstance(each, Setting)}

    def __init__(self, /, **given: Any) -> None:
        check_keywords(type(self).__name__, given, self.SETTINGS)
        self.values = {name: each.default for name, each in self.SETTINGS.items()} | given
        self.reward = one_of("reward", self.reward, self.REWARDS)
        if self.step_on is not None:
            self.step_on = one_of("step_on", self.step_on, STEP_RULES)
        if self.interval is not None:
            self.interval = Duration.of("interval", self.interval)
        if (switches := self.max_switches) is not None:
            self.max_switches = whole_number("max_switches", switches, 0, limits.MAX_BUDGET)
        with about("observations"):
            asked = self.SHOWN if self.observations is None else self.observations
            asked = as_list("observations", asked, 100)
            self.observations = [one_of("observation", name, self.OBSERVATIONS) for name in asked]
        for each in as_list("problem", self.problem):
            if not self.can_run(each):
                name = show(plain(each))
                raise NotApplicableError(
                    f"{type(self).__name__} runs {self.MEASURE.label} problems, not {name}.",
                    "problem",
                )
        self._build()
        self.names = np.array([problem.name for problem in self.problems], dtype=object)
        self.sizes = np.array([problem.n for problem in self.problems])
        self.instances = np.array([problem.instance for problem in self.problems])
        self.budgets: NDArray[np.int64] = self.data.problems["budget"]
        self.shapes = self._shapes()
        rows, words = self.shapes["strings"][0]
        if (size := 8 * rows * words) > limits.MAX_RUN_BYTES:
            raise InputError(
                f"{rows:,} strings of {self.sizes.max():,} bits take {size >> 20:,} MiB; "
                f"one run may take {limits.MAX_RUN_BYTES >> 20} MiB."
            )

    # What a family provides.

    @abc.abstractmethod
    def _build(self) -> None: ...

    @abc.abstractmethod
    def _shapes(self) -> Shapes:
        """Of `states`, `configs`, `hitting_times`, `scratch`, and the family's own arrays."""

    @abc.abstractmethod
    def matching(self, options: Mapping[str, Any]) -> list[int]:
        """The problems that agree with the `options` of a reset."""

    @abc.abstractmethod
    def population(self, runs: Runs, which: slice) -> NDArray[np.uint8]:
        """bits[run, member, position], best first, and zeros past the end of each."""

    @abc.abstractmethod
    def fitness(self, runs: Runs, which: slice) -> NDArray[np.float64]:
        """fitness[run, member] of that population, and NaN past the last member."""

    @abc.abstractmethod
    def view(self, runs: Runs, i: int) -> View: ...

    @abc.abstractmethod
    def snapshot(self, runs: Runs, which: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        """What a trace keeps of these runs after each step."""

    @abc.abstractmethod
    def trace_columns(self, episodes: NDArray[Any], *snapshots: NDArray[Any]) -> dict[str, Any]:
        """The family's columns of a trace. A masked entry becomes null."""

    @abc.abstractmethod
    def references(self) -> dict[str, dict[str, Any]]:
        """The names of the controllers that `compare` adds, each with its own further settings."""

    @abc.abstractmethod
    def evaluation_nanoseconds(self) -> float:
        """A guess at the dearest evaluation, by which studies size their jobs."""

    def prepare(self, runs: Runs) -> None:
        """Fill in what a new batch holds besides zeros."""
        return

    def kernel(self, arguments: tuple[Any, ...], empty_logs: Callable[[], None]) -> Any:
        """`drive_range` for such arguments. One that cannot pause must call `empty_logs`."""
        notice = f"Compiling the {self.FAMILY} engine (once, 10 to 20 seconds)…"
        return driver.drive_range.specialise(*arguments, announce=notice)

    def raise_failure(self, runs: Runs, i: int) -> None:
        """Raise the error for which the engine stopped run i."""
        problem = self.problems[runs.episodes[i]["problem"]]
        problem.raise_failure(unpacked_in(runs.scratch[i], problem.n))

    def hitting_times(self, runs: Runs, which: slice) -> NDArray[np.float64]:
        """Infinite where not hit."""
        return np.where(runs.hitting_times[which] > 0, runs.hitting_times[which], np.inf)

    @property
    def measure(self) -> Measure:
        """The family's `MEASURE`, unless the settings ask for another."""
        return self.MEASURE

    def scales(self) -> NDArray[np.float64]:
        """Per problem without a target, the fitness at the levels 0 and ½. Else no columns."""
        return np.empty((len(self.problems), 0))

    def best_strings(self, runs: Runs, which: slice) -> NDArray[np.uint8]:
        """Eight bits to a byte, the first in the lowest. No columns where the best one moves."""
        return np.empty((len(runs.episodes[which]), 0), np.uint8)

    def check_gpu(self) -> None:
        """Raise if this task cannot run on a GPU."""
        return

    def check_replay(self, replays_agree: Callable[[], bool]) -> None:
        """Raise if users' code could keep state outside its runs, and a replay shows it does."""
        return

    def trial(self) -> "Task":
        """The same algorithm and actions on a quick problem, to tell one's code from another's."""
        return self

    def following(self, rule: str) -> tuple["Task", str | None]:
        """The task in which one of `RULES` acts, and its kind of policy if it needs one."""
        return self, rule

    def name_of_action(self, action: NDArray[Any]) -> str:
        """The name of the controller that repeats this action."""
        raise NotApplicableError(
            f"The fixed actions of {type(self).__name__} have no names. "
            "Tune GAControl or a declared algorithm."
        )

    def static_candidates(self, purpose: str) -> list[Any]:
        """The configurations among which `best-static` and the one-shot policies are found."""
        if "portfolio" not in self.values:
            raise NotApplicableError(
                f"{purpose} needs a portfolio. For {type(self).__name__}, tune tuned-static."
            )
        return list(self.values["portfolio"])

    # What all families share.

    def _check_config_count(self, count: int) -> None:
        if count > limits.MAX_CONFIGS:
            raise InputError(
                f"{count:,} combinations of action and problem exceed {limits.MAX_CONFIGS:,}."
            )

    def _shared_data(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The `rules` and `observed` of `data`."""
        observed = [self.OBSERVATIONS[name] for name in self.observations]
        rules = {
            "observed": sum({1 << each.code for each in observed if each.code >= 0}),
            "decoder": self.actions.decoder,
            "step_on": STEP_RULES.index(self.step_on),
            "reward": self.REWARDS.index(self.reward),
            "max_switches": episode.UNLIMITED if self.max_switches is None else self.max_switches,
        }
        rows = (each._asdict() for each in observed)
        return records(episode.RULES, [rules]), records(episode.OBSERVED, rows)

    @classmethod
    def env_id(cls) -> str:
        return f"dacenv/{cls.__name__}-v{cls.VERSION}"

    @classmethod
    def can_run(cls, problem: Any) -> bool:
        return issubclass(kind_of(problem), cls.PROBLEMS)

    @classmethod
    def having(cls, roles: Role, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `settings` that have one of these roles here."""
        own = cls._names_having(roles)
        return {key: each for key, each in settings.items() if key in own}

    @classmethod
    @functools.lru_cache(maxsize=256)
    def _names_having(cls, roles: Role) -> frozenset[str]:
        return frozenset(key for key, own in cls.SETTINGS.items() if own.role & roles)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.actions.space

    @property
    def observation_space(self) -> spaces.Box:
        shown = [self.OBSERVATIONS[name] for name in self.observations]
        return spaces.Box(*np.array([(each.low, each.high) for each in shown], np.float32).T)

    @property
    def releases_gil(self) -> bool:
        return not any(problem.holds_gil for problem in self.problems)

    def keywords(self) -> dict[str, Any]:
        """The settings with the problem objects, so that a user's function is not sampled again."""
        keywords = self.values | {"problem": list(self.problems)}
        return keywords | dict.fromkeys(keywords.keys() & {"n", "instance"})

    def settings(self) -> dict[str, Any]:
        """The settings that decide the runs, as plain JSON values."""
        return {key: plain(each) for key, each in self.having(~Role.METHOD, self.values).items()}

    def terms(self) -> dict[str, Any]:
        """The rules of counting that are not the usual ones."""
        terms = {key: plain(each) for key, each in self.having(Role.TERM, self.values).items()}
        return {key: each for key, each in terms.items() if each != self.SETTINGS[key].default}

    def changed(self, kind: type["Task"] | None = None, **changes: Any) -> "Task":
        """This task with other settings, or with the actions of another environment."""
        keywords = self.keywords()
        if kind not in (None, type(self)):
            if foreign := self.terms().keys() - kind.SETTINGS.keys():
                raise NotApplicableError(f"{kind.__name__} has no rule like {min(foreign)}.")
            keywords = kind.having(Role.SHARED, keywords)
            known = [name for name in self.observations if name in kind.OBSERVATIONS]
            keywords["observations"] = known or None
        return (kind or type(self))(**keywords | changes)

    def observing(self, *names: str) -> "Task":
        """This task, with the observations `names` among its own."""
        if set(names) <= set(self.observations):
            return self
        return self.changed(observations=list(dict.fromkeys([*self.observations, *names])))

    def trimmed(self, inputs: Sequence[str], constant: bool) -> Self:
        """The same runs at less cost: only `inputs` are seen, and a constant action is one step."""
        lean = copy.copy(self)
        lean.values = self.values | {"max_switches": 0 if constant else self.max_switches}
        lean.observations = [name for name in self.observations if name in inputs]
        rules, observed = lean._shared_data()
        lean.data = self.data._replace(rules=rules, observed=observed)
        return lean

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.keywords()

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        Task.__init__(self, **keywords)
