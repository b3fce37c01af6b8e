"""A task is an environment's fixed settings, checked and translated for the engine."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from dacenv import limits
from dacenv.algorithms import Algorithm
from dacenv.engine import episode
from dacenv.errors import InputError, check_keywords, one_of, whole_number
from dacenv.notation import Duration, Rate
from dacenv.problems import DSMProblem, StaticProblem
from dacenv.problems.lookup import as_list, spell_problems

# In the order of the engine's codes.
STEP_RULES = ("improvement", "interval", "generation")
REWARDS = ("auc", "auc_gap", "evaluations")


@dataclass(frozen=True)
class RunShape:
    """The sizes and record types of one run's state."""

    state: np.dtype[Any]
    config: np.dtype[Any]
    mu: int
    lam: int
    bits: int
    spare_rows: int
    targets: int
    scratch: np.dtype[Any]
    scratch_length: int

    @property
    def strings(self) -> tuple[int, int]:
        return self.mu + self.lam + self.spare_rows, -(-self.bits // 64)


def records(dtype: np.dtype[Any], rows: Sequence[Mapping[str, Any]]) -> NDArray[Any]:
    """An array of engine records; fields that a row leaves out are 0."""
    return np.array([tuple(row.get(name, 0) for name in dtype.names or ()) for row in rows], dtype)


@dataclass(kw_only=True, eq=False)
class Task(abc.ABC):
    """The settings of every environment. Subclasses add theirs and build the engine's data."""

    problem: Any
    reward: str = "auc"
    step_on: str | None = None
    interval: Any = None
    max_switches: int | None = None
    observations: Any = None

    VERSION: ClassVar[int] = 0
    FEATURES: ClassVar[Mapping[str, int]]  # Each observation's lower bound.
    HIDDEN: ClassVar[tuple[str, ...]] = ()  # Observations given only on request.
    DYNAMIC: ClassVar[bool]

    def __post_init__(self) -> None:
        self.reward = one_of("reward", self.reward, REWARDS[: 2 if self.DYNAMIC else 3])
        if self.step_on is None:
            default_on_dsm = "generation" if self.interval is None else "interval"
            self.step_on = default_on_dsm if self.DYNAMIC else "improvement"
        self.step_on = one_of("step_on", self.step_on, STEP_RULES)
        if self.interval is not None:
            self.interval = Duration.of("interval", self.interval)
        if self.max_switches is not None:
            self.max_switches = whole_number(
                "max_switches", self.max_switches, 0, limits.MAX_BUDGET
            )
        if self.observations is None:
            self.observations = [name for name in self.FEATURES if name not in self.HIDDEN]
        asked = as_list("observations", self.observations, 100)
        self.observations = [one_of("observation", name, self.FEATURES) for name in asked]

        self.problems: Sequence[Any]
        self.choices: tuple[int, ...]  # Each action component's number of values; 0 if continuous.
        self.data: Any
        self.shape: RunShape
        self.ladders: NDArray[np.float64]  # Per problem, the targets as the user counts fitness.
        self._build()
        self.names = np.array([problem.name for problem in self.problems], dtype=object)
        self.sizes = np.array([problem.n for problem in self.problems])
        self.instances = np.array([problem.instance for problem in self.problems])
        if (size := 8 * self.shape.strings[0] * self.shape.strings[1]) > limits.MAX_RUN_BYTES:
            raise InputError(
                f"μ + λ = {self.shape.mu + self.shape.lam:,} strings of {self.shape.bits:,} bits "
                f"take {size >> 20:,} MiB; one run may take {limits.MAX_RUN_BYTES >> 20} MiB."
            )

    @abc.abstractmethod
    def _build(self) -> None: ...

    @abc.abstractmethod
    def matching(self, options: Mapping[str, Any]) -> list[int]:
        """The problems that agree with the `options` of a reset."""

    def _check_config_count(self, count: int) -> None:
        if count > limits.MAX_CONFIGS:
            raise InputError(
                f"{count:,} combinations of action and problem exceed {limits.MAX_CONFIGS:,}."
            )

    def _rules(self, actions: int, stop_on_miss: bool = False) -> NDArray[Any]:
        rules = {
            "actions": actions,
            "step_on": STEP_RULES.index(str(self.step_on)),
            "reward": REWARDS.index(self.reward),
            "max_switches": episode.UNLIMITED if self.max_switches is None else self.max_switches,
            "stop_on_miss": stop_on_miss,
            "observed": self._observed(),
        }
        return records(episode.RULES, [rules])

    def _observed(self) -> int:
        return sum(1 << code for code in set(self._features().tolist()))

    def _features(self) -> NDArray[np.int64]:
        return np.array([list(self.FEATURES).index(name) for name in self.observations], np.int64)

    @classmethod
    def env_id(cls) -> str:
        return f"dacenv/{cls.__name__}-v{cls.VERSION}"

    @classmethod
    def shared_keywords(cls) -> list[str]:
        """The settings of every GA environment, or of every DSM one. The others define actions."""
        (family,) = (base for base in cls.__mro__ if Task in base.__bases__)
        return [field.name for field in fields(family)]

    @classmethod
    def create(cls, /, **settings: Any) -> "Task":
        check_keywords(cls.__name__, settings, [field.name for field in fields(cls)])
        return cls(**settings)

    @property
    def action_space(self) -> spaces.Space[Any]:
        if self.choices == (0,):
            return spaces.Box(-1, 1, (1,), np.float32)
        single = len(self.choices) == 1
        return (
            spaces.Discrete(self.choices[0]) if single else spaces.MultiDiscrete(list(self.choices))
        )

    @property
    def observation_space(self) -> spaces.Box:
        low = np.array([self.FEATURES[name] for name in self.observations], np.float32)
        return spaces.Box(low, np.ones_like(low))

    @property
    def releases_gil(self) -> bool:
        """False if a fitness function is plain Python, which threads would only slow down."""
        return not any(getattr(problem, "holds_gil", False) for problem in self.problems)

    def keywords(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def resolved_keywords(self) -> dict[str, Any]:
        """`keywords` with the problem objects, so that a user's function is not sampled again."""
        keywords = self.keywords() | {"problem": list(self.problems)}
        return keywords | dict.fromkeys(keywords.keys() & {"n", "instance"})

    def settings(self) -> dict[str, Any]:
        """The keywords as plain JSON values. Users' problem objects stand by their names."""
        settings = {key: _plain(value) for key, value in self.keywords().items()}
        return settings if self.DYNAMIC else settings | spell_problems(self.problems)

    def changed(self, kind: type["Task"] | None = None, **changes: Any) -> "Task":
        """This task with other settings, or as another environment of its family."""
        kind = kind or type(self)
        if kind.DYNAMIC != self.DYNAMIC:
            raise InputError(f"{kind.__name__} does not run {self.problems[0].name}.")
        same_problems = not changes.keys() & {"problem", "n", "instance", "minimise"}
        keywords = self.resolved_keywords() if same_problems else self.keywords()
        if kind is not type(self):
            keywords = {key: keywords[key] for key in kind.shared_keywords()}
        return kind.create(**keywords | changes)

    def observing(self, *names: str) -> "Task":
        """This task, with the observations `names` among its own."""
        if set(names) <= set(self.observations):
            return self
        return self.changed(observations=list(dict.fromkeys([*self.observations, *names])))

    def trimmed(self, inputs: Sequence[str], constant: bool) -> "Task":
        """The same runs at less cost: only `inputs` are seen, and a constant action is one step."""
        lean = object.__new__(type(self))
        vars(lean).update(vars(self))
        lean.observations = [name for name in self.observations if name in inputs]
        lean.data = self.data._replace(features=lean._features(), rules=self.data.rules.copy())
        lean.data.rules["observed"] = lean._observed()
        if constant:
            lean.data.rules["max_switches"] = 0
        return lean

    def __getstate__(self) -> dict[str, Any]:
        return self.resolved_keywords()

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        vars(self).update(keywords)
        self.__post_init__()


def _plain(value: Any) -> Any:
    if isinstance(value, Rate | Duration):
        return str(value)
    if isinstance(value, Algorithm | DSMProblem | StaticProblem):
        return value.name
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [_plain(each) for each in value] if isinstance(value, list | tuple | range) else value
