"""Recipe files, and the agents that one asks for."""

import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from dacenv.agents.learner_options import DQNOptions, LearnerOptions, PPOOptions, SACOptions
from dacenv.agents.search import SearchOptions
from dacenv.envs.registry import task_type
from dacenv.envs.seeds import check_seed
from dacenv.envs.task import Task
from dacenv.errors import InputError, one_of, show
from dacenv.problems.lookup import as_list
from dacenv.toml_files import load_toml, place

MAX_AGENTS = 10_000  # In one command.
ALGORITHMS: dict[str, type[BaseModel]] = {
    "ppo": PPOOptions,
    "dqn": DQNOptions,
    "sac": SACOptions,
    "cma": SearchOptions,
}


def checked_seeds(given: Any) -> list[int]:
    return list(dict.fromkeys(map(check_seed, as_list("seeds", given, MAX_AGENTS))))


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    algorithm: str
    env: str
    seeds: list[int] = [0]
    objective: str = "auc"
    for_each: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    settings: dict[str, Any] = {}
    ppo: PPOOptions | None = None
    dqn: DQNOptions | None = None
    sac: SACOptions | None = None
    cma: SearchOptions | None = None

    @field_validator("algorithm")
    @classmethod
    def _known_algorithm(cls, given: str) -> str:
        return one_of("algorithm", given, ALGORITHMS)

    @field_validator("env")
    @classmethod
    def _known_env(cls, given: str) -> str:
        return task_type(given).env_id()

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, given: str) -> str:
        return one_of("objective", given, ("ert", "auc"))

    @field_validator("seeds", mode="before")
    @classmethod
    def _one_or_more_seeds(cls, given: Any) -> list[int]:
        return checked_seeds(given)

    @property
    def options(self) -> Any:
        return getattr(self, self.algorithm) or ALGORITHMS[self.algorithm]()

    def shared(self) -> dict[str, Any]:
        """What all its agents have in common, with every default written out."""
        common = self.model_dump(mode="json", include={"algorithm", "env", "objective", "settings"})
        return common | {self.algorithm: self.options.model_dump(mode="json")}


@dataclass(frozen=True)
class Job:
    """One agent to train. Its `recipe` has no `for_each`."""

    recipe: Recipe
    task: Task
    seed: int
    subfolder: Path


def read_recipe(path: Path) -> Recipe:
    recipe = load_toml(path, Recipe)

    def refuse(location: tuple[str, ...], complaint: str) -> None:
        raise InputError(f"{place(path, location)}: {complaint}")

    for name in ALGORITHMS:
        if name != recipe.algorithm and getattr(recipe, name):
            refuse((name,), f"[{name}] does not apply, since the algorithm is {recipe.algorithm}.")
    for key in recipe.for_each.keys() & recipe.settings.keys():
        refuse(("settings", key), f"{key} is given in for_each too.")
    if recipe.objective == "ert" and task_type(recipe.env).DYNAMIC:
        refuse(("objective",), 'DSM runs have no ERT. Use objective = "auc".')
    return recipe


def jobs_of(recipe: Recipe, path: Path, seeds: list[int]) -> list[Job]:
    """Every agent of the recipe at `path`, checked before any is trained."""
    if (count := len(seeds) * math.prod(map(len, recipe.for_each.values()))) > MAX_AGENTS:
        raise InputError(f"{path} asks for {count:,} agents; the limit is {MAX_AGENTS:,}.")
    jobs, names = [], set()
    for values in itertools.product(*recipe.for_each.values()):
        varied = dict(zip(recipe.for_each, values, strict=True))
        name = "_".join(f"{key}-{_folder_name(value)}" for key, value in varied.items())
        if name.casefold() in names:
            raise InputError(
                f"{place(path, ('for_each',))}: two entries would share the folder {show(name)}."
            )
        names.add(name.casefold())
        own = recipe.model_copy(update={"settings": recipe.settings | varied, "for_each": {}})
        task = _task(own, path, varied)
        jobs += [Job(own, task, seed, Path(name, f"seed-{seed}")) for seed in seeds]
    return jobs


def _folder_name(value: Any) -> str:
    return "-".join(re.findall(r"[\w.+]+", str(value)))[:60]


def _task(recipe: Recipe, path: Path, varied: dict[str, Any]) -> Task:
    try:
        task = task_type(recipe.env).create(**recipe.settings)
    except InputError as error:
        key = _key_behind(str(error), recipe.settings)
        location = ("for_each" if key in varied else "settings", key)
        raise InputError(f"{place(path, location)}: {error}") from error
    if isinstance(options := recipe.options, LearnerOptions):
        try:
            options.check_suits(task)
        except InputError as error:
            raise InputError(f"{place(path, ('algorithm',))}: {error}") from error
    return task


def _key_behind(complaint: str, settings: dict[str, Any]) -> str:
    """The setting whose name or value comes first in an environment's complaint."""
    mentions = [
        (match.start(), key)
        for key, value in settings.items()
        for word in (key, *map(show, value if isinstance(value, list) else [value]))
        if (match := re.search(rf"(?<!\w){re.escape(word)}(?!\w)", complaint))
    ]
    return min(mentions, default=(0, ""))[1]
